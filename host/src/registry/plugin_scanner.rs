//! Lists the `.wasm` files in the plugin directory.

use std::path::PathBuf;

use super::cache::compute_digest;
use crate::config::{Directories, FileStamp, Limits};

pub(super) struct PluginFile {
    pub path: PathBuf,
    /// `None` if the file's metadata is unreadable.
    stamp: Option<FileStamp>,
}

impl PluginFile {
    pub fn size(&self) -> u64 {
        self.stamp.map_or(0, |stamp| stamp.size)
    }

    /// Returns a key that changes when the file changes, or the `limits` under which it is loaded.
    pub fn compute_cache_key(&self, limits: &Limits) -> String {
        compute_digest(format!("{:?} {:?} {limits:?}", self.path, self.stamp).as_bytes())
    }
}

/// Returns the files oldest first, so that a new file cannot take the name of an existing tool.
pub(super) fn scan_plugins(directories: &Directories) -> Vec<PluginFile> {
    let to_file = |path: PathBuf| PluginFile { stamp: FileStamp::from_path(&path).ok(), path };
    let mut files: Vec<_> = directories.list_plugin_files().into_iter().map(to_file).collect();
    files.sort_by_key(|file| (file.stamp.map(|stamp| stamp.modified), file.path.clone()));
    files
}
