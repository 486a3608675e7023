//! Maps a sandbox path to the preopened directory that contains it.

use std::sync::OnceLock;

use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{Descriptor, ErrorCode};

use super::{Error, ErrorKind, Result};
use crate::path::{self, ROOT};

/// Starts the name of the temporary directory's preopen, which is not a root.
const RESERVED_PREFIX: &str = "/.file-manager-staged-";

/// The host preopens a single root as `/`, and each of several roots as `/NAME`.
fn get_preopens() -> &'static [(Descriptor, String)] {
    static PREOPENS: OnceLock<Vec<(Descriptor, String)>> = OnceLock::new();
    PREOPENS.get_or_init(|| {
        let mut preopens = get_directories();
        preopens.retain(|(_, mount_point)| !mount_point.starts_with(RESERVED_PREFIX));
        preopens
    })
}

pub(super) fn get_root_names() -> impl Iterator<Item = &'static str> {
    get_preopens().iter().map(|(_, mount_point)| &mount_point[1..])
}

/// Whether `path` is `.` with several roots, where it is no real directory and only lists them.
pub fn is_virtual_root(path: &str) -> bool {
    path == ROOT && get_preopens().iter().any(|(_, mount_point)| mount_point != "/")
}

/// Whether `path` is the sandbox itself or one of its roots.
pub fn is_root(path: &str) -> bool {
    path == ROOT || resolve_preopen(path).is_ok_and(|(_, relative_path)| relative_path == ROOT)
}

/// Returns the preopen that contains `path`, and `path` relative to it.
pub(super) fn resolve_preopen(path: &str) -> Result<(&'static Descriptor, &str)> {
    for (descriptor, mount_point) in get_preopens() {
        let root_name = &mount_point[1..];
        if root_name.is_empty() {
            return Ok((descriptor, path));
        }
        if root_name == path {
            return Ok((descriptor, ROOT));
        }
        if let Some(relative_path) = path::strip_prefix(path, root_name) {
            return Ok((descriptor, relative_path));
        }
    }
    Err(Error::new(path, ErrorKind::UnknownRoot))
}

/// Calls a WASI `*_at` function with the preopen and relative path of `path`.
pub(super) fn call_at<T>(
    path: &str,
    operation: impl FnOnce(&Descriptor, &str) -> Result<T, ErrorCode>,
) -> Result<T> {
    let (root, relative_path) = resolve_preopen(path)?;
    operation(root, relative_path).map_err(|code| Error::new(path, code))
}
