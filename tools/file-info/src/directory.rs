//! Counts the entries and bytes below a directory.

use file_manager_common::fs::{self, FileKind};
use file_manager_common::search::Deadline;
use file_manager_common::walk::{WalkOptions, Walker};
use file_manager_sdk::host::progress;
use file_manager_sdk::prelude::*;

const ENTRIES_PER_DEADLINE_CHECK: u64 = 256;

#[derive(Default)]
pub struct DirectoryTotals {
    /// Includes symlinks and special files.
    pub file_count: u64,
    pub directory_count: u64,
    /// The size of the regular files.
    pub total_bytes: u64,
    /// The reasons that the totals are incomplete, if any.
    pub remarks: Vec<String>,
}

pub fn measure_directory(directory: &str, deadline: &Deadline) -> Result<DirectoryTotals> {
    let mut totals = DirectoryTotals::default();
    let mut walker = Walker::new(WalkOptions::new(directory));
    walker.start()?;
    while let Some(entry) = walker.next_entry() {
        if entry.kind == FileKind::Directory {
            totals.directory_count += 1;
        } else {
            totals.file_count += 1;
        }
        if entry.kind == FileKind::File
            && let Ok(metadata) = fs::lstat(entry.path)
        {
            totals.total_bytes += metadata.size;
        }
        if (totals.file_count + totals.directory_count).is_multiple_of(ENTRIES_PER_DEADLINE_CHECK) {
            progress::report(totals.file_count, None, "files measured");
            if deadline.is_expired() {
                totals.remarks.push("The scan timed out, so the totals are lower bounds.".into());
                break;
            }
        }
    }
    totals.remarks.extend(walker.take_skipped().format_remark());
    Ok(totals)
}
