use std::mem;

use file_manager_sdk::prelude::*;
use memchr::memchr_iter;

use super::ignore::IgnoreFiles;
use crate::fs::{self, FileKind};

/// The approximate size of a split chunk. Splitting lets several workers share a large directory.
const SPLIT_BYTES: usize = 8 * 1024;

/// Consecutive entries of one directory, with all the state that a worker needs to traverse them.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct DirectoryChunk {
    pub(super) directory: String,
    /// In the packed form of [`crate::fs::list_directory`].
    pub(super) entries: String,
    /// The offset in `entries` of the next entry to visit.
    pub(super) offset: usize,
    /// The depth of the entries: 1 for the children of the walk's root.
    pub(super) depth: u32,
    pub(super) ignore_files: IgnoreFiles,
    /// The name at which the listing continues after `entries`, unless another chunk covers that.
    pub(super) next_start: Option<String>,
    /// The sorted names in `entries` that the host's ignore rules match. Fetched on first use.
    #[serde(skip)]
    pub(super) host_ignored_names: Option<Vec<String>>,
}

impl DirectoryChunk {
    pub(super) fn new(directory: String, entries: String, depth: u32) -> Self {
        Self {
            directory,
            entries,
            offset: 0,
            depth,
            ignore_files: IgnoreFiles::default(),
            next_start: None,
            host_ignored_names: None,
        }
    }

    pub(super) fn remaining_entries(&self) -> &str {
        &self.entries[self.offset..]
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.offset >= self.entries.len()
    }

    pub(crate) fn count_subdirectories(&self) -> usize {
        let entries = fs::parse_entries(self.remaining_entries());
        entries.filter(|(kind, _)| *kind == FileKind::Directory).count()
    }

    /// Removes and returns the later half of the unvisited entries.
    pub(crate) fn split_off_half(&mut self) -> Self {
        let entry_ends = Vec::from_iter(memchr_iter(b'/', self.remaining_entries().as_bytes()));
        let last_kept_end = entry_ends[..entry_ends.len() / 2].last();
        let entries = self.entries.split_off(self.offset + last_kept_end.map_or(0, |end| end + 1));
        let next_start = self.next_start.take();
        Self { entries, offset: 0, next_start, ..self.clone() }
    }

    /// Splits the unvisited entries into chunks of about [`SPLIT_BYTES`], in walk order.
    pub(crate) fn split(mut self) -> Vec<Self> {
        // Taken first, so that cloning `self` does not copy the entries.
        let entries = mem::take(&mut self.entries);
        let next_start = self.next_start.take();
        self.host_ignored_names = None;
        let mut remaining = &entries[self.offset..];
        let mut chunks = Vec::new();
        while !remaining.is_empty() {
            let slash_distance = remaining.bytes().skip(SPLIT_BYTES).position(|byte| byte == b'/');
            let end = slash_distance.map_or(remaining.len(), |distance| SPLIT_BYTES + distance + 1);
            chunks.push(Self { entries: remaining[..end].into(), offset: 0, ..self.clone() });
            remaining = &remaining[end..];
        }
        if next_start.is_some() {
            chunks.push(Self { offset: 0, next_start, ..self });
        }
        chunks
    }
}
