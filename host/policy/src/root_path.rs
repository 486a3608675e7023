//! Paths inside a root.

use serde::{Deserialize, Serialize};

/// The type of a directory entry. A symlink is not followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileKind {
    File,
    Directory,
    Symlink,
    /// A FIFO, socket or device.
    Special,
}

/// A path that has an empty, `.` or `..` component, or a NUL character.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a normalized relative path")]
pub struct InvalidPath(String);

/// A normalized path inside one root.
///
/// Invariant: the path is empty, for the root itself, or consists of names joined by single
/// slashes, none of which is `.` or `..` or contains NUL. Deserialization enforces this too.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "UncheckedPath")]
pub struct RootPath {
    #[serde(rename = "root")]
    root_index: usize,
    path: String,
}

#[derive(Deserialize)]
struct UncheckedPath {
    root: usize,
    path: String,
}

impl TryFrom<UncheckedPath> for RootPath {
    type Error = InvalidPath;

    fn try_from(unchecked: UncheckedPath) -> Result<Self, InvalidPath> {
        Self::root(unchecked.root).join(&unchecked.path)
    }
}

impl RootPath {
    /// Returns the path of the root itself.
    pub fn root(root_index: usize) -> Self {
        Self { root_index, path: String::new() }
    }

    /// Appends `relative_path`, which may be empty.
    ///
    /// # Errors
    ///
    /// [`InvalidPath`] if `relative_path` is not normalized.
    pub fn join(&self, relative_path: &str) -> Result<Self, InvalidPath> {
        let is_valid_name = |name: &[u8]| !matches!(name, b"" | b"." | b"..");
        let bytes = relative_path.as_bytes();
        let is_valid = !bytes.contains(&0) && bytes.split(|&byte| byte == b'/').all(is_valid_name);
        if !relative_path.is_empty() && !is_valid {
            return Err(InvalidPath(relative_path.into()));
        }
        Ok(self.with_path(join_paths(&self.path, relative_path)))
    }

    /// Returns the index of the root in the server's list of roots.
    pub fn root_index(&self) -> usize {
        self.root_index
    }

    /// Renumbers the root, for a path that was stored by a server with another list of roots.
    pub fn set_root_index(&mut self, root_index: usize) {
        self.root_index = root_index;
    }

    /// Returns the path relative to its root.
    pub fn as_str(&self) -> &str {
        &self.path
    }

    /// Returns whether this is the root itself.
    pub fn is_root(&self) -> bool {
        self.path.is_empty()
    }

    /// Returns the last component, which is empty for the root.
    pub fn file_name(&self) -> &str {
        split_path(&self.path).1
    }

    /// Returns the containing directory, or `None` for the root.
    pub fn parent(&self) -> Option<Self> {
        if self.is_root() {
            return None;
        }
        Some(self.with_path(split_path(&self.path).0.into()))
    }

    /// Replaces the last component by `name`.
    ///
    /// # Errors
    ///
    /// [`InvalidPath`] if `name` is not normalized.
    pub fn with_file_name(&self, name: &str) -> Result<Self, InvalidPath> {
        self.with_path(split_path(&self.path).0.into()).join(name)
    }

    /// Yields this path, then each ancestor up to the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent)
    }

    /// Returns this path relative to `directory`, or `None` if it is not at or beneath it.
    pub fn strip_prefix(&self, directory: &Self) -> Option<&str> {
        if self.root_index != directory.root_index {
            return None;
        }
        strip_directory(&directory.path, &self.path)
    }

    /// Returns whether this path is `directory` or lies beneath it.
    pub fn starts_with(&self, directory: &Self) -> bool {
        self.strip_prefix(directory).is_some()
    }

    /// Returns this path after `from` is renamed to `to`, or `None` if that does not move it.
    pub fn rebase(&self, from: &Self, to: &Self) -> Option<Self> {
        Some(to.with_path(join_paths(&to.path, self.strip_prefix(from)?)))
    }

    /// Returns whether the two could be one entry on a case-insensitive filesystem.
    pub fn eq_ignore_case(&self, other: &Self) -> bool {
        self.root_index == other.root_index && self.path.to_lowercase() == other.path.to_lowercase()
    }

    fn with_path(&self, path: String) -> Self {
        Self { root_index: self.root_index, path }
    }
}

/// Splits a slash-separated path into its parent and its last component.
pub fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Joins two slash-separated paths, either of which may be empty.
pub fn join_paths(directory: &str, relative_path: &str) -> String {
    let separator = if directory.is_empty() || relative_path.is_empty() { "" } else { "/" };
    [directory, separator, relative_path].concat()
}

/// Returns `path` relative to `directory`, or `None` if it is not at or beneath it.
pub fn strip_directory<'a>(directory: &str, path: &'a str) -> Option<&'a str> {
    let suffix = path.strip_prefix(directory)?;
    if suffix.is_empty() || directory.is_empty() {
        return Some(suffix);
    }
    suffix.strip_prefix('/')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_path(path: &str) -> RootPath {
        RootPath::root(0).join(path).unwrap()
    }

    #[test]
    fn join_rejects_paths_that_are_not_normalized() {
        for path in ["..", "a/../b", ".", "a/.", "/a", "a/", "a//b", "a\0"] {
            assert_eq!(RootPath::root(0).join(path), Err(InvalidPath(path.into())));
        }
        assert_eq!(parse_path("a").join("..b/c.").unwrap().as_str(), "a/..b/c.");
    }

    #[test]
    fn rebase_matches_whole_components() {
        let from = parse_path("a");
        let to = parse_path("x/y");
        assert_eq!(parse_path("a/b").rebase(&from, &to), Some(parse_path("x/y/b")));
        assert_eq!(parse_path("a").rebase(&from, &to), Some(to.clone()));
        assert_eq!(parse_path("ab").rebase(&from, &to), None);
        assert_eq!(RootPath::root(1).join("a/b").unwrap().rebase(&from, &to), None);
    }
}
