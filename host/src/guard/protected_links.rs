//! Finds where the protected symlinks directly in a root lead, such as `.env -> config/production`.
//!
//! A link may leave its root and enter it or another root again, so this reads links by host path.
//! It opens no file, and its result only narrows what a tool may do.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use file_manager_policy::{Policy, ProtectedLink, RootPath};

use super::context::CallContext;
use super::resolve::MAX_SYMLINK_COUNT;
use crate::roots::Roots;

/// Resolves the links anew, since a change in a subdirectory can redirect them.
pub(super) fn list_protected_links(
    context: &CallContext,
    policy: &Policy,
) -> io::Result<Vec<ProtectedLink>> {
    let roots = &context.roots;
    let mut links = Vec::new();
    for (root_index, root) in roots.iter().enumerate() {
        if !context.is_root_available(root_index) {
            continue;
        }
        for name in root.symlink_cache.list_symlinks(&root.path)? {
            let Ok(path) = RootPath::root(root_index).join(&name) else { continue };
            if policy.protects_link(&path) {
                let host_paths = trace_symlink(&root.path, &name)?;
                let targets = host_paths.iter().filter_map(|path| to_root_path(roots, path));
                links.push(ProtectedLink { path, targets: targets.collect() });
            }
        }
    }
    Ok(links)
}

/// Returns the path that `name` denotes each time a symlink is about to be followed, and at the end.
fn trace_symlink(directory: &Path, name: &str) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    let mut current = directory.to_owned();
    let mut remainder = PathBuf::from(name);
    while paths.len() <= MAX_SYMLINK_COUNT {
        let mut components = remainder.components();
        let Some(component) = components.next() else { break };
        let mut next_remainder = components.as_path().to_owned();
        push_lexically(&mut current, component);
        if let Some(target) = read_link_if_any(&current)? {
            let mut alias = current.clone();
            components.for_each(|component| push_lexically(&mut alias, component));
            if !alias.starts_with(&current) {
                // `..` follows the link, and the trace still depends on the link.
                paths.push(current.clone());
            }
            paths.push(alias);
            current.pop();
            next_remainder = dunce::simplified(&target).join(next_remainder);
        }
        remainder = next_remainder;
    }
    // Gives the spelling on disk, where the target exists.
    paths.push(dunce::canonicalize(&current).unwrap_or(current));
    Ok(paths)
}

fn push_lexically(path: &mut PathBuf, component: Component) {
    match component {
        Component::CurDir => {}
        Component::ParentDir => _ = path.pop(),
        _ => path.push(component),
    }
}

/// What the server cannot look up, no tool can reach either.
fn read_link_if_any(path: &Path) -> io::Result<Option<PathBuf>> {
    use ErrorKind::{InvalidFilename, NotADirectory, NotFound, PermissionDenied};

    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_symlink() => fs::read_link(path).map(Some),
        Ok(_) => Ok(None),
        Err(error) => match error.kind() {
            NotFound | NotADirectory | PermissionDenied | InvalidFilename => Ok(None),
            _ => Err(error),
        },
    }
}

fn to_root_path(roots: &Roots, host_path: &Path) -> Option<RootPath> {
    roots.iter().enumerate().find_map(|(root_index, root)| {
        RootPath::root(root_index).join(&root.to_relative_path(host_path)?).ok()
    })
}
