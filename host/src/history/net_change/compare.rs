//! Pairs the files of the past tree with those in the roots.

use std::io;

use file_manager_policy::{FileKind, RootPath, STAGED_PREFIX};

use super::content::{Content, ContentReader, Location};
use super::rewind::{Node, PastTree};
use crate::fs::{Interrupt, Metadata};
use crate::history::path_map::PathMap;
use crate::history::selection::Selection;
use crate::text::format_size;

/// A larger version is neither compared nor read.
const MAX_CONTENT_BYTES: u64 = 16 << 20;
const OWNER_EXECUTE: u32 = 0o100;

/// A file or symlink, before or after the calls.
pub struct FileVersion {
    pub path: RootPath,
    pub kind: FileKind,
    pub size: u64,
    pub is_executable: bool,
    content: Content,
    current_path: Option<RootPath>,
}

/// Invariant: at least one version is present.
pub struct FileChange {
    pub old: Option<FileVersion>,
    pub new: Option<FileVersion>,
    pub has_same_content: bool,
    /// Whether something other than the selected calls has also changed the file.
    pub is_external: bool,
}

/// The net change over a selection of calls.
#[derive(Default)]
pub struct NetChanges {
    /// Sorted by [`FileChange::path`].
    pub changes: Vec<FileChange>,
    /// The root that [`ContentReader::new`] needs.
    pub root_index: usize,
}

impl FileVersion {
    /// Returns the content, or the target of a symlink.
    ///
    /// # Errors
    ///
    /// If it is too large, if its backup was pruned, or if it cannot be read.
    pub fn read(&self, reader: &ContentReader) -> io::Result<Vec<u8>> {
        if self.size > MAX_CONTENT_BYTES {
            return Err(io::Error::other(format!(
                "it is larger than {}",
                format_size(MAX_CONTENT_BYTES)
            )));
        }
        reader.read(&self.content, self.kind, self.size).map_err(|error| match self.content.base {
            Location::Backup(_) if error.kind() == io::ErrorKind::NotFound => {
                io::Error::other("its backup was pruned from the history")
            }
            _ => error,
        })
    }

    /// Yields every path in the roots under which this content is or was known.
    pub fn list_paths(&self) -> impl Iterator<Item = &RootPath> {
        let stored_path = match &self.content.base {
            Location::Root(path) => Some(path),
            Location::Backup(_) => None,
        };
        [Some(&self.path), self.current_path.as_ref(), stored_path].into_iter().flatten()
    }
}

impl FileChange {
    /// Returns the new path, or the old one for a deletion.
    pub fn path(&self) -> &RootPath {
        &self.new.as_ref().or(self.old.as_ref()).expect("one version is present").path
    }

    /// Yields the old and the new version, where present.
    pub fn versions(&self) -> impl Iterator<Item = &FileVersion> {
        self.old.iter().chain(&self.new)
    }
}

impl NetChanges {
    /// Compares the roots as they are now with what they were before `selection`.
    ///
    /// # Errors
    ///
    /// If a directory cannot be listed, or `interrupt` ends the comparison.
    pub fn compute(
        selection: &Selection,
        reader: &ContentReader,
        interrupt: &Interrupt,
    ) -> io::Result<Self> {
        let mut past = PastTree::new(reader);
        for step in selection.entries.iter().flat_map(|entry| entry.call.steps.iter().rev()) {
            interrupt.check()?;
            past.rewind(step);
        }
        let mut old_files = PathMap::new();
        let mut new_files = PathMap::new();
        for (path, node) in &past.overrides {
            let collector = FileCollector { reader, interrupt, excluded: &past.overrides };
            collector.collect(path, node, &mut old_files)?;
            let present = Node {
                content: Some(Content::new(Location::Root(path.clone()))),
                ..Node::default()
            };
            collector.collect(path, &present, &mut new_files)?;
        }

        let mut pairs = Vec::new();
        let mut removed_files = Vec::new();
        for (path, old) in old_files {
            match new_files.remove(&path) {
                Some(new) => pairs.push((Some(old), Some(new))),
                None => removed_files.push(old),
            }
        }
        // Only a file that has left its path for a free one counts as renamed.
        for old in removed_files {
            let new = old.current_path.as_ref().and_then(|path| new_files.remove(path));
            pairs.push((Some(old), new));
        }
        pairs.extend(new_files.into_values().map(|new| (None, Some(new))));

        let mut changes = Vec::new();
        for (old, new) in pairs {
            interrupt.check()?;
            let mut change = FileChange { old, new, has_same_content: false, is_external: false };
            if let (Some(old), Some(new)) = (&change.old, &change.new) {
                change.has_same_content = has_same_content(old, new, reader);
                if change.has_same_content
                    && old.path == new.path
                    && old.is_executable == new.is_executable
                {
                    continue;
                }
            }
            change.is_external = past.external_paths.contains(change.path());
            changes.push(change);
        }
        changes.sort_by(|left, right| left.path().cmp(right.path()));
        Ok(Self { changes, root_index: selection.get_root_index() })
    }
}

fn has_same_content(old: &FileVersion, new: &FileVersion, reader: &ContentReader) -> bool {
    if old.kind != new.kind || old.size != new.size {
        return false;
    }
    old.content == new.content
        || matches!((old.read(reader), new.read(reader)), (Ok(old), Ok(new)) if old == new)
}

#[derive(Clone, Copy)]
struct FileCollector<'a> {
    reader: &'a ContentReader,
    interrupt: &'a Interrupt,
    /// These paths are collected separately.
    excluded: &'a PathMap<Node>,
}

impl FileCollector<'_> {
    /// Adds the files and symlinks of `top`, which is or was at `top_path`, to `files`.
    fn collect(
        &self,
        top_path: &RootPath,
        top: &Node,
        files: &mut PathMap<FileVersion>,
    ) -> io::Result<()> {
        let mut stack = vec![(top_path.clone(), top.clone())];
        while let Some((path, node)) = stack.pop() {
            self.interrupt.check()?;
            let Some(content) = &node.content else { continue };
            match self.reader.find(&content.base) {
                Some((entry, metadata)) if metadata.kind == FileKind::Directory => {
                    entry.list(|name, _kind| {
                        if let Some(name) =
                            name.to_str().filter(|name| !name.starts_with(STAGED_PREFIX))
                            && let Ok(child_path) = path.join(name)
                            && !self.excluded.contains_key(&child_path)
                        {
                            stack.push((child_path, node.descend(name)));
                        }
                    })?;
                }
                Some((_, metadata)) if metadata.kind == FileKind::Special => {}
                Some((_, metadata)) => {
                    _ = files.insert(path.clone(), self.build_version(path, &node, Some(&metadata)))
                }
                // A pruned backup is listed, so that its change is not passed over silently.
                None if matches!(&content.base, Location::Backup(id) if id.is_whole_backup()) => {
                    files.insert(path.clone(), self.build_version(path, &node, None));
                }
                None => {}
            }
        }
        Ok(())
    }

    fn build_version(
        &self,
        path: RootPath,
        node: &Node,
        metadata: Option<&Metadata>,
    ) -> FileVersion {
        let content = node.content.clone().expect("it exists");
        let kind = metadata.map_or(FileKind::File, |metadata| metadata.kind);
        let mode = node.mode.or(metadata.map(|metadata| metadata.mode)).unwrap_or(0);
        FileVersion {
            path,
            kind,
            size: self.reader.get_size(&content, metadata.map_or(0, |metadata| metadata.size)),
            is_executable: kind == FileKind::File && mode & OWNER_EXECUTE != 0,
            content,
            current_path: node.current_path.clone(),
        }
    }
}
