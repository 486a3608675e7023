//! The server's own files inside a root. No setting makes them accessible.

use crate::FoldedPath;
use crate::path_aliases::may_be_short_name;

/// The name of every staged file starts with this. No tool can see or create such a name.
pub const STAGED_PREFIX: &str = ".file-manager-staged-";

#[derive(Clone, PartialEq)]
pub(crate) struct ReservedPaths(Vec<FoldedPath<'static>>);

impl ReservedPaths {
    pub(crate) fn new(paths: &[String]) -> Self {
        Self(paths.iter().map(|path| FoldedPath::new(path).into_owned()).collect())
    }

    /// Returns whether `path` is a staged file, or is at or beneath a reserved path.
    pub(crate) fn contains(&self, path: &FoldedPath) -> bool {
        let has_prefix =
            |reserved| has_common_prefix(path, reserved, reserved.components().count());
        is_staged(path.as_str()) || self.0.iter().any(has_prefix)
    }

    /// Returns whether a reserved path is at or beneath `directory`.
    pub(crate) fn has_any_beneath(&self, directory: &FoldedPath) -> bool {
        let component_count = directory.components().count();
        self.0.iter().any(|reserved| has_common_prefix(directory, reserved, component_count))
    }
}

fn is_staged(path: &str) -> bool {
    let is_short_alias = |name| may_be_short_name(name, STAGED_PREFIX);
    path.contains(STAGED_PREFIX) || (path.contains('~') && path.split('/').any(is_short_alias))
}

/// Returns whether the first `component_count` components of some alias of `path` are those of
/// `reserved`.
fn has_common_prefix(path: &FoldedPath, reserved: &FoldedPath, component_count: usize) -> bool {
    path.windows_aliases().any(|alias| {
        let pairs = alias.split('/').zip(reserved.as_str().split('/'));
        let matching =
            pairs.take_while(|&(name, long)| name == long || may_be_short_name(name, long));
        matching.count() >= component_count
    })
}
