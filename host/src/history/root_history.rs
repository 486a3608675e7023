//! One root's history directory: two lock files, and segments that each hold a log and its backups.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::log::format::CallId;
use super::log::reader::{LoggedCall, read_calls, truncate_before};
use super::log::segment::{LOG_FILE, SegmentLog};
use crate::fs::{Directory, Entry, open_or_create};

const DIGEST_PREFIX_BYTES: usize = 12;

/// Returns the name under which the state of the directory at `path` is stored.
pub fn hash_path(path: &Path) -> String {
    hex::encode(&Sha256::digest(path.as_os_str().as_encoded_bytes())[..DIGEST_PREFIX_BYTES])
}

pub struct RootHistory {
    pub directory: PathBuf,
    /// Avoids listing the segments for every call.
    cached_segment_id: Mutex<Option<CallId>>,
}

impl RootHistory {
    pub fn for_root(history_directory: &Path, root_path: &Path) -> Self {
        Self::at(history_directory.join(hash_path(root_path)))
    }

    pub fn at(directory: PathBuf) -> Self {
        Self { directory, cached_segment_id: Mutex::default() }
    }

    /// Oldest first.
    pub fn list_segments(&self) -> Vec<CallId> {
        let entries = fs::read_dir(&self.directory).into_iter().flatten().flatten();
        let mut segment_ids: Vec<_> =
            entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        segment_ids.sort_unstable();
        segment_ids
    }

    pub fn get_segment_path(&self, segment_id: CallId) -> PathBuf {
        self.directory.join(segment_id.to_string())
    }

    pub fn get_segment_entry(&self, segment_id: CallId) -> io::Result<Entry> {
        Ok(Entry::new(&Directory::preopen(&self.directory, true)?, segment_id.to_string()))
    }

    pub fn get_log_path(&self, segment_id: CallId) -> PathBuf {
        self.get_segment_path(segment_id).join(LOG_FILE)
    }

    pub fn open_newest_log(&self) -> io::Result<SegmentLog> {
        self.open_log(self.list_segments().pop().unwrap_or_else(CallId::now))
    }

    pub fn open_next_log(&self, full_log: &SegmentLog) -> io::Result<SegmentLog> {
        self.open_log(full_log.last_call_id().unwrap_or(full_log.segment_id).next())
    }

    /// Returns the log that was opened last, if it still accepts calls and so is the newest.
    pub fn reopen_cached_log(&self) -> Option<SegmentLog> {
        let segment_id = (*self.cached_segment_id.lock())?;
        let file =
            File::options().read(true).write(true).open(self.get_log_path(segment_id)).ok()?;
        SegmentLog::new(file, segment_id).ok().filter(SegmentLog::accepts_calls)
    }

    fn open_log(&self, segment_id: CallId) -> io::Result<SegmentLog> {
        *self.cached_segment_id.lock() = Some(segment_id);
        SegmentLog::new(open_or_create(&self.get_log_path(segment_id))?, segment_id)
    }

    /// Yields the calls that are older than `before`, or all, newest first.
    pub fn read_calls(&self, before: Option<CallId>) -> impl Iterator<Item = LoggedCall> + use<'_> {
        let is_older = move |id: &CallId| before.is_none_or(|before| *id < before);
        let segment_ids = self.list_segments().into_iter().rev().filter(is_older);
        let calls = segment_ids.flat_map(move |segment_id| {
            let mut log = fs::read(self.get_log_path(segment_id)).unwrap_or_default();
            if let Some(before) = before {
                truncate_before(&mut log, before);
            }
            read_calls(log)
        });
        calls.filter(move |call| is_older(&call.id))
    }

    /// Removes every segment that it can, and returns the first error.
    pub fn purge(&self) -> io::Result<()> {
        let mut result = Ok(());
        for segment_id in self.list_segments() {
            result = result.and(self.remove_segment(segment_id));
        }
        result
    }

    /// Removes the log first, so that no call is ever listed without its backups.
    pub fn remove_segment(&self, segment_id: CallId) -> io::Result<()> {
        let segment = self.get_segment_entry(segment_id)?;
        Entry::new(&segment.open_directory()?, LOG_FILE).remove_tree()?;
        segment.remove_tree().map_err(|error| {
            let path = self.get_segment_path(segment_id);
            io::Error::other(format!("some of {} cannot be removed: {error}", path.display()))
        })
    }
}
