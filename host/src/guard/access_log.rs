//! The bounded record of what one call read, walked and was denied.

use std::collections::BTreeSet;

use file_manager_policy::{Remedy, RootPath};

use crate::audit::DenialRecord;
use crate::text;

const MAX_READ_PATH_BYTES: usize = 4 << 20;
/// `read_paths` has the first reads of a call even if they belong to a walk.
const MIN_READ_PATH_COUNT: usize = 5;
const MAX_WALK_COUNT: usize = 100;
const MAX_WALK_PATH_COUNT: usize = 100;
const MAX_DENIAL_COUNT: usize = 1000;
const MAX_DENIED_PATH_BYTES: usize = 500;

/// The lists are truncated, so that a tool cannot fill the host's memory. The counts are exact.
#[derive(Default)]
pub struct AccessLog {
    /// The files that were read by name: those that an argument names, and all outside the walks.
    pub read_paths: BTreeSet<RootPath>,
    read_path_bytes: usize,
    /// Includes the reads of the walks. A file in `read_paths` counts once.
    pub read_count: u64,
    /// Invariant: no walk's directory is beneath that of another.
    pub walks: Vec<Walk>,
    /// Sorted.
    argument_paths: Vec<RootPath>,
    pub denials: Vec<DenialRecord>,
    pub denial_count: u64,
    /// The path of the last lookup that failed with "not found".
    pub last_missing_path: Option<RootPath>,
    /// The tool walks directories with the `listings` import, and reports skipped files itself.
    pub is_traversal: bool,
    /// Names the last dangling symlink that a lookup followed, and its target.
    pub dangling_symlink_note: Option<String>,
    /// What lifts the first denial that a deny rule caused.
    pub remedy: Option<Remedy>,
}

/// The listings at or beneath one directory, and the reads that followed there.
pub struct Walk {
    pub directory: RootPath,
    pub directory_count: u64,
    pub read_count: u64,
    /// The first files that were read.
    pub read_paths: Vec<RootPath>,
}

impl AccessLog {
    /// Makes a read of any of `paths` count as a read by name, even during a walk.
    pub fn set_argument_paths(&mut self, paths: &[RootPath]) {
        self.argument_paths = paths.to_vec();
        self.argument_paths.sort_unstable();
    }

    /// Records that the tool was told what is in `directory`. Later reads beneath it belong to the walk.
    pub fn record_walk(&mut self, directory: &RootPath) {
        self.get_or_start_walk(directory).directory_count += 1;
    }

    /// As [`Self::record_walk`], for a further part of a listing that may have been counted.
    pub(super) fn record_continued_walk(&mut self, directory: &RootPath) {
        let walk = self.get_or_start_walk(directory);
        walk.directory_count = walk.directory_count.max(1);
    }

    fn get_or_start_walk(&mut self, directory: &RootPath) -> &mut Walk {
        if let Some(index) = self.find_walk(directory) {
            return &mut self.walks[index];
        }
        let is_full = self.walks.len() >= MAX_WALK_COUNT;
        let directory =
            if is_full { RootPath::root(directory.root_index()) } else { directory.clone() };
        let mut walk =
            Walk { directory, directory_count: 0, read_count: 0, read_paths: Vec::new() };
        for inner in self.walks.extract_if(.., |inner| inner.directory.starts_with(&walk.directory))
        {
            walk.directory_count += inner.directory_count;
            walk.read_count += inner.read_count;
            walk.read_paths.extend(inner.read_paths);
        }
        walk.read_paths.truncate(MAX_WALK_PATH_COUNT);
        self.walks.push_mut(walk)
    }

    fn find_walk(&self, path: &RootPath) -> Option<usize> {
        self.walks.iter().position(|walk| path.starts_with(&walk.directory))
    }

    /// Records a read of the real `path`, which the tool requested as `requested_path`.
    pub(super) fn record_read(&mut self, path: &RootPath, requested_path: &RootPath) {
        if self.read_paths.contains(path) {
            return;
        }
        if let Some(index) = self.find_walk(path)
            && self.argument_paths.binary_search(requested_path).is_err()
        {
            let walk = &mut self.walks[index];
            walk.read_count += 1;
            if walk.read_paths.len() < MAX_WALK_PATH_COUNT {
                walk.read_paths.push(path.clone());
            }
            if self.read_paths.len() >= MIN_READ_PATH_COUNT {
                self.read_count += 1;
                return;
            }
        }
        self.read_count += 1;
        if self.read_path_bytes < MAX_READ_PATH_BYTES {
            self.read_path_bytes += size_of::<RootPath>() + path.as_str().len();
            self.read_paths.insert(path.clone());
        }
    }

    /// Adds `record`, unless it repeats the previous one.
    pub fn record_denial(&mut self, mut record: DenialRecord) {
        record.path = text::truncate(&record.path, MAX_DENIED_PATH_BYTES).into();
        if self.denials.last() == Some(&record) {
            return;
        }
        self.denial_count += 1;
        if self.denials.len() < MAX_DENIAL_COUNT {
            self.denials.push(record);
        }
    }
}
