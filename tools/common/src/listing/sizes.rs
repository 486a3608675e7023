//! Computes the total size of the regular files below a directory, whatever the ignore rules.

use std::collections::BTreeMap;
use std::fmt;

use file_manager_sdk::prelude::*;

use crate::fs::{self, FileKind};
use crate::path;
use crate::search::Deadline;
use crate::walk::{SkipReason, WalkOptions, Walker};

const ENTRIES_PER_DEADLINE_CHECK: u64 = 256;
/// A subdirectory that does not fit in the cache is measured again when it is listed.
const MAX_CACHE_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct DirectorySize {
    pub bytes: u64,
    /// Set if `bytes` is only a lower bound.
    pub incomplete_reason: Option<SkipReason>,
}

impl DirectorySize {
    const UNREADABLE: Self =
        Self { bytes: 0, incomplete_reason: Some(SkipReason::TotalUnreadable) };
    const TIMED_OUT: Self = Self { bytes: 0, incomplete_reason: Some(SkipReason::TotalTimedOut) };

    fn add(&mut self, other: Self) {
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.incomplete_reason = other.incomplete_reason.or(self.incomplete_reason);
    }
}

impl fmt::Display for DirectorySize {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let plus = if self.incomplete_reason.is_some() { "+" } else { "" };
        write!(formatter, "{}{plus}", self.bytes)
    }
}

/// A directory whose descendants are still being visited.
struct OpenDirectory {
    path: String,
    size: DirectorySize,
}

/// Measures directories that are requested in walk order, and visits each entry only once.
#[derive(Default)]
pub(super) struct DirectorySizes {
    /// The subdirectories of the directory that was walked last.
    cache: BTreeMap<String, DirectorySize>,
    cache_bytes: usize,
    /// Created on first use, so that a listing without totals makes no host call for it.
    deadline: Option<Deadline>,
    has_timed_out: bool,
}

impl DirectorySizes {
    pub fn has_timed_out(&self) -> bool {
        self.has_timed_out
    }

    /// Follows no symlink.
    pub fn measure_directory(&mut self, directory: &str) -> DirectorySize {
        if let Some(size) = self.cache.get(directory) {
            return *size;
        }
        if self.has_timed_out {
            return DirectorySize::TIMED_OUT;
        }
        self.cache.clear();
        self.cache_bytes = 0;
        self.walk_directory(directory)
    }

    fn walk_directory(&mut self, directory: &str) -> DirectorySize {
        let mut walker = Walker::new(WalkOptions::new(directory));
        if walker.start().is_err() {
            return DirectorySize::UNREADABLE;
        }
        // The ancestors of the current entry. `directory` is never popped.
        let mut stack =
            vec![OpenDirectory { path: directory.into(), size: DirectorySize::default() }];
        let mut has_listed_directory = true;
        for entry_count in 0_u64.. {
            if has_listed_directory && walker.take_skipped().get_total_count() > 0 {
                add_to_innermost(&mut stack, DirectorySize::UNREADABLE);
            }
            let Some(entry) = walker.next_entry() else { break };
            self.close_directories(&mut stack, path::parent(entry.path));
            if entry_count.is_multiple_of(ENTRIES_PER_DEADLINE_CHECK) && self.check_deadline() {
                add_to_innermost(&mut stack, DirectorySize::TIMED_OUT);
                break;
            }
            has_listed_directory = entry.kind == FileKind::Directory;
            match entry.kind {
                FileKind::File => add_to_innermost(&mut stack, measure_file(entry.path)),
                FileKind::Directory => {
                    let size = DirectorySize::default();
                    stack.push(OpenDirectory { path: entry.path.into(), size });
                }
                FileKind::Symlink | FileKind::Special => {}
            }
        }
        self.close_directories(&mut stack, directory);
        stack[0].size
    }

    /// Returns whether the deadline has expired.
    fn check_deadline(&mut self) -> bool {
        self.has_timed_out = self.deadline.get_or_insert_with(Deadline::for_subtask).is_expired();
        self.has_timed_out
    }

    /// Pops the directories below `ancestor`, and adds the total of each to its parent.
    fn close_directories(&mut self, stack: &mut Vec<OpenDirectory>, ancestor: &str) {
        while let Some(closed) = stack.pop_if(|open| open.path.len() > ancestor.len()) {
            add_to_innermost(stack, closed.size);
            self.cache_bytes += size_of::<OpenDirectory>() + closed.path.len();
            if self.cache_bytes <= MAX_CACHE_BYTES {
                self.cache.insert(closed.path, closed.size);
            }
        }
    }
}

fn add_to_innermost(stack: &mut [OpenDirectory], size: DirectorySize) {
    if let Some(innermost) = stack.last_mut() {
        innermost.size.add(size);
    }
}

fn measure_file(path: &str) -> DirectorySize {
    match fs::lstat(path) {
        Ok(metadata) => DirectorySize { bytes: metadata.size, incomplete_reason: None },
        Err(_) => DirectorySize::UNREADABLE,
    }
}
