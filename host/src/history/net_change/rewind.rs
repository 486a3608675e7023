//! Reconstructs the tree as it was before some steps, as overrides on the present tree.

use std::collections::{HashMap, HashSet};

use file_manager_policy::{FileKind, RootPath};

use super::content::{Content, ContentReader, Location};
use crate::history::content::matches_fingerprint;
use crate::history::log::format::{AppendedRange, Backup, BackupId, FileFingerprint, Step};
use crate::history::path_map::{PathMap, remove_beneath};

/// What was at a path. The default is nothing.
#[derive(Clone, Default)]
pub struct Node {
    pub content: Option<Content>,
    /// The path of the same file now, after every edit and rename. `None` if it was deleted.
    pub current_path: Option<RootPath>,
    pub mode: Option<u32>,
}

impl Node {
    /// Returns the node of an entry inside this directory.
    pub fn descend(&self, relative_path: &str) -> Self {
        if relative_path.is_empty() {
            return self.clone();
        }
        Self {
            content: self
                .content
                .as_ref()
                .map(|content| Content::new(content.base.join(relative_path))),
            current_path: self.current_path.as_ref().and_then(|path| path.join(relative_path).ok()),
            mode: None,
        }
    }
}

/// A node, and the overrides beneath it by relative path.
#[derive(Default)]
struct Subtree {
    top: Node,
    overrides: Vec<(String, Node)>,
}

pub struct PastTree<'a> {
    reader: &'a ContentReader,
    /// A path that has no override at or above it is as it is now.
    pub overrides: PathMap<Node>,
    /// The backups that a later step moved out of the history.
    restored_backups: HashMap<BackupId, Subtree>,
    /// The files, by current path, that were not as a step had left them.
    pub external_paths: HashSet<RootPath>,
}

impl<'a> PastTree<'a> {
    pub fn new(reader: &'a ContentReader) -> Self {
        Self {
            reader,
            overrides: PathMap::new(),
            restored_backups: HashMap::new(),
            external_paths: HashSet::new(),
        }
    }

    /// Turns the tree into what it was before `step`.
    pub fn rewind(&mut self, step: &Step) {
        match step {
            Step::Replace { path, old, new } => {
                self.rewind_replace(path, old.as_ref(), new.as_ref())
            }
            Step::Rename { from, to, fingerprint } => {
                let moved = self.take(to);
                self.check_size(&moved.top, fingerprint.size);
                self.put(to, Subtree::default());
                self.put(from, moved);
            }
            Step::Append(AppendedRange { path, offset, backup_id, .. }) => {
                if let Some((_, appended)) = self.reader.find(&Location::Backup(backup_id.clone()))
                {
                    self.check_size(&self.look_up(path), offset + appended.size);
                }
                self.update_content(path, |content| content.truncate(*offset));
            }
            Step::Truncate(AppendedRange { path, offset, backup_id, .. }) => {
                self.update_content(path, |content| {
                    content.append_at(*offset, Location::Backup(backup_id.clone()))
                });
            }
            Step::SetMode { path, from, .. } => {
                let node = Node { mode: Some(*from), ..self.look_up(path) };
                self.overrides.insert(path.clone(), node);
            }
            // Only files are compared, and not their times.
            Step::Stage { .. }
            | Step::CreateDirectory { .. }
            | Step::RemoveDirectory { .. }
            | Step::SetTime { .. } => {}
        }
    }

    fn rewind_replace(&mut self, path: &RootPath, old: Option<&Backup>, new: Option<&Backup>) {
        let after = self.take(path);
        self.check_version(&after.top, new.map(|new| &new.fingerprint));
        let mut before = old.map_or_default(|old| {
            self.restored_backups.remove(&old.id).unwrap_or_else(|| {
                let content = Some(Content::new(Location::Backup(old.id.clone())));
                Subtree { top: Node { content, ..Node::default() }, overrides: Vec::new() }
            })
        });
        if let Some(new) = new {
            if old.is_some() && before.top.current_path.is_none() {
                before.top.current_path.clone_from(&after.top.current_path);
            }
            self.restored_backups.insert(new.id.clone(), after);
        }
        self.put(path, before);
    }

    fn look_up(&self, path: &RootPath) -> Node {
        for ancestor in path.ancestors() {
            if let Some(node) = self.overrides.get(&ancestor) {
                return node.descend(path.strip_prefix(&ancestor).expect("it is an ancestor"));
            }
        }
        Node {
            content: Some(Content::new(Location::Root(path.clone()))),
            current_path: Some(path.clone()),
            mode: None,
        }
    }

    fn take(&mut self, path: &RootPath) -> Subtree {
        let top = self.look_up(path);
        let mut overrides = Vec::new();
        for (descendant, node) in remove_beneath(&mut self.overrides, path) {
            let relative_path = descendant.strip_prefix(path).expect("it is a descendant");
            if !relative_path.is_empty() {
                overrides.push((relative_path.to_owned(), node));
            }
        }
        Subtree { top, overrides }
    }

    fn put(&mut self, path: &RootPath, subtree: Subtree) {
        remove_beneath(&mut self.overrides, path);
        self.overrides.insert(path.clone(), subtree.top);
        for (relative_path, node) in subtree.overrides {
            self.overrides.insert(path.join(&relative_path).expect("it is normalized"), node);
        }
    }

    fn update_content(&mut self, path: &RootPath, update: impl FnOnce(&mut Content)) {
        let mut node = self.look_up(path);
        if let Some(content) = &mut node.content {
            update(content);
        }
        self.overrides.insert(path.clone(), node);
    }

    /// Marks the file as changed externally unless it is what a step left: `expected`, or nothing.
    fn check_version(&mut self, node: &Node, expected: Option<&FileFingerprint>) {
        let Some(content) = &node.content else { return };
        let is_expected = match (self.reader.find(&content.base), expected) {
            (Some((_, metadata)), Some(expected)) if !content.is_whole_file() => {
                self.reader.get_size(content, metadata.size) == expected.size
            }
            (Some((entry, metadata)), Some(expected)) => {
                let has_same_metadata =
                    FileFingerprint { digest: expected.digest, ..(&metadata).into() } == *expected;
                has_same_metadata || matches_fingerprint(&entry, &metadata, expected)
            }
            (Some((_, metadata)), None) => metadata.kind == FileKind::Directory,
            (None, expected) => expected.is_none(),
        };
        if !is_expected {
            self.external_paths.extend(node.current_path.clone());
        }
    }

    fn check_size(&mut self, node: &Node, expected_size: u64) {
        if let Some(content) = &node.content
            && let Some((_, metadata)) = self.reader.find(&content.base)
            && metadata.kind == FileKind::File
            && self.reader.get_size(content, metadata.size) != expected_size
        {
            self.external_paths.extend(node.current_path.clone());
        }
    }
}
