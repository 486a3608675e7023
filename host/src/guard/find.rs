//! Lookups for the host's suggestions. They reveal only what the tool could `stat` itself.

use std::collections::VecDeque;
use std::io::ErrorKind;

use file_manager_policy::{FileKind, Operation, RootPath, Target};

use super::state::Guard;

// These bound the cost of a search by name.
const MAX_SEARCHED_DIRECTORY_COUNT: usize = 500;
const MAX_SEARCHED_ENTRY_COUNT: usize = 20_000;

impl Guard {
    /// Returns whether `path` exists, passes through no symlink, and is visible to the tool.
    pub fn is_visible(&self, path: &RootPath) -> bool {
        self.get_kind(path).is_some_and(|kind| self.can_stat(path, kind))
    }

    /// Returns whether `path` does not exist, and the tool is allowed to know that.
    pub fn is_visibly_missing(&self, path: &RootPath) -> bool {
        if !self.can_stat(path, FileKind::File) && !self.can_stat(path, FileKind::Directory) {
            return false;
        }
        match self.get_root(path).get_entry(path.as_str()).and_then(|entry| entry.stat()) {
            Ok(metadata) => metadata.is_none(),
            Err(error) => error.kind() == ErrorKind::NotFound,
        }
    }

    /// Returns up to `max_count` visible entries named `name`, searching breadth-first from each of
    /// `directories`. Enters no symlink, and no directory whose name starts with a dot.
    pub fn find_by_name(
        &self,
        name: &str,
        directories: impl IntoIterator<Item = RootPath>,
        max_count: usize,
    ) -> Vec<RootPath> {
        let mut pending = VecDeque::from_iter(directories);
        let mut searched = Vec::new();
        let mut matches = Vec::new();
        let mut entry_count = 0;
        while let Some(directory) = pending.pop_front()
            && matches.len() < max_count
            && searched.len() < MAX_SEARCHED_DIRECTORY_COUNT
            && entry_count < MAX_SEARCHED_ENTRY_COUNT
        {
            if searched.contains(&directory) || !self.is_visible(&directory) {
                continue;
            }
            let Ok(entry) = self.get_root(&directory).get_entry(directory.as_str()) else {
                continue;
            };
            let mut subdirectories = Vec::new();
            _ = entry.list(|child_name, kind| {
                entry_count += 1;
                let Some(child_name) = child_name.to_str() else { return };
                if child_name == name {
                    let path = directory.join(child_name).ok();
                    matches.extend(path.filter(|path| self.can_stat(path, kind)));
                }
                let is_searched = kind == FileKind::Directory && !child_name.starts_with('.');
                if is_searched && entry_count < MAX_SEARCHED_ENTRY_COUNT {
                    subdirectories.extend(directory.join(child_name));
                }
            });
            subdirectories.sort_by(|left, right| left.as_str().cmp(right.as_str()));
            pending.extend(subdirectories);
            searched.push(directory);
        }
        matches
    }

    fn can_stat(&self, path: &RootPath, kind: FileKind) -> bool {
        path.root_index() < self.preopens.len()
            && self.context.is_root_available(path.root_index())
            && self.authorize(Operation::Stat, Target::existing(path, kind)).is_ok()
    }
}
