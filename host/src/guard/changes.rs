//! The net change over past calls, as far as a tool may see it.

use std::io;
use std::sync::Arc;

use file_manager_policy::{Operation, RootPath, Target};

use super::state::Guard;
use crate::fs::Interrupt;
use crate::history::{ContentReader, FileChange, History, NetChanges, Selection};

/// The changes whose files a tool may read.
pub struct ReadableChanges {
    net_changes: Arc<NetChanges>,
    reader: ContentReader,
    indices: Vec<usize>,
    /// The number of changes beneath the requested directory that the tool may not read.
    pub omitted_count: u32,
}

impl ReadableChanges {
    /// Yields the changes, sorted by path.
    pub fn iter(&self) -> impl Iterator<Item = &FileChange> {
        self.indices.iter().map(|&index| &self.net_changes.changes[index])
    }
}

impl Guard {
    /// Compares the roots with what they were before `selection`. The result is not yet filtered.
    ///
    /// # Errors
    ///
    /// If the tool has no preopens, a directory cannot be listed, or `interrupt` ends the work.
    pub fn compute_net_changes(
        &self,
        history: &History,
        selection: &Selection,
        interrupt: &Interrupt,
    ) -> io::Result<NetChanges> {
        if self.preopens.is_empty() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let reader = ContentReader::new(history, selection.get_root_index(), self.preopens.clone());
        NetChanges::compute(selection, &reader, interrupt)
    }

    /// Keeps the changes at or beneath the sandbox path `directory` for which the tool has `read` on
    /// every path that the content has or had.
    pub fn filter_readable_changes(
        &self,
        history: &History,
        net_changes: Arc<NetChanges>,
        directory: &str,
    ) -> ReadableChanges {
        let directory = directory.trim_end_matches('/');
        let is_in_scope = |path: &RootPath| {
            matches!(directory, "" | ".")
                || file_manager_policy::strip_directory(
                    directory,
                    &self.context.roots.format_path(path),
                )
                .is_some()
        };
        let mut indices = Vec::new();
        let mut omitted_count = 0;
        for (index, change) in net_changes.changes.iter().enumerate() {
            if !change.versions().any(|version| is_in_scope(&version.path)) {
                continue;
            }
            if self.allows_on_change(Operation::Read, change) {
                indices.push(index);
            } else {
                omitted_count += 1;
            }
        }
        let reader = ContentReader::new(history, net_changes.root_index, self.preopens.clone());
        ReadableChanges { net_changes, reader, indices, omitted_count }
    }

    /// Returns the old and the new content of the change at `index`. An absent version is empty.
    ///
    /// # Errors
    ///
    /// If `index` is out of range, or a version is too large, was pruned or cannot be read.
    pub fn read_change(
        &self,
        changes: &ReadableChanges,
        index: usize,
    ) -> io::Result<(Vec<u8>, Vec<u8>)> {
        let index = changes.indices.get(index).ok_or(io::ErrorKind::InvalidInput)?;
        let change = &changes.net_changes.changes[*index];
        self.context.access_log.lock().record_read(change.path(), change.path());
        let old = change.old.as_ref().map(|version| version.read(&changes.reader)).transpose()?;
        let new = change.new.as_ref().map(|version| version.read(&changes.reader)).transpose()?;
        Ok((old.unwrap_or_default(), new.unwrap_or_default()))
    }

    pub(super) fn allows_on_change(&self, operation: Operation, change: &FileChange) -> bool {
        change.versions().all(|version| {
            version
                .list_paths()
                .all(|path| self.authorize(operation, Target::existing(path, version.kind)).is_ok())
        })
    }
}
