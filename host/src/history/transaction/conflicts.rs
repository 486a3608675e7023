//! What a call has read and created, in order to detect the changes of other programs.

use std::collections::HashSet;

use file_manager_policy::RootPath;

use crate::fs::{FileId, Metadata};
use crate::history::path_map::{PathMap, remove_beneath, rename_beneath};

#[derive(Default)]
pub struct Observations {
    /// The version of each file that the tool's changes may be based on.
    versions: PathMap<Metadata>,
    /// The entries that the call created where nothing existed.
    pub created_ids: HashSet<FileId>,
}

impl Observations {
    /// Keeps the earliest version, since the tool may still hold what it read then.
    pub fn record_read(&mut self, path: &RootPath, metadata: Metadata) {
        self.versions.entry(path.clone()).or_insert(metadata);
    }

    pub fn record_write(&mut self, path: &RootPath, metadata: Metadata) {
        self.versions.insert(path.clone(), metadata);
    }

    /// Records a change in place, unless another program had changed the file before it. Such a
    /// file can still be appended to, but no longer replaced.
    pub fn record_update(&mut self, path: &RootPath, before: &Metadata, after: Metadata) {
        if let Some(version) = self.versions.get_mut(path)
            && version.is_same_version(before)
        {
            *version = after;
        }
    }

    pub fn record_removal(&mut self, path: &RootPath, metadata: &Metadata) {
        self.created_ids.remove(&metadata.id);
        remove_beneath(&mut self.versions, path);
    }

    pub fn record_rename(&mut self, from: &RootPath, to: &RootPath) {
        rename_beneath(&mut self.versions, from, to);
    }

    /// Returns whether `path`, now in the state `current`, differs from what the call last saw.
    pub fn has_conflict(&self, path: &RootPath, current: Option<&Metadata>) -> bool {
        let Some(version) = self.versions.get(path) else { return false };
        current.is_none_or(|current| !version.is_same_version(current))
    }
}
