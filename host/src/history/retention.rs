//! Keeps the history of every root within its configured age and size.
//!
//! A segment is removed whole when it is too old. Over the size limit, single backups are removed,
//! largest first. Those of the last 24 hours are neither removed nor counted, so a large recent
//! backup never evicts a small one.

use std::cmp::Reverse;
use std::path::Path;
use std::time::Duration;
use std::{fmt, fs, io, thread};

use file_manager_policy::FileKind;

use super::backup_store::retire_backup;
use super::lock::try_lock_history;
use super::log::format::{CallId, Step};
use super::log::segment::LOG_FILE;
use super::root_history::RootHistory;
use crate::fs::{Entry, Interrupt};
use crate::text::format_size;

const PRUNE_INTERVAL: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);

/// A segment that was used more recently is never pruned.
const MIN_IDLE_TIME: Duration = DAY;

/// Displacing at least this much is worth a notice.
const MIN_NOTICE_BYTES: u64 = 64 << 20;

/// Its mtime is the time of the last pruning.
const MARKER_FILE: &str = "pruned";

/// The limits on one root's history.
#[derive(Clone, Copy)]
pub struct Retention {
    pub max_age: Duration,
    pub max_bytes: u64,
}

/// Tells the user how long the backups of a call are kept.
pub struct RetentionNotice {
    retention: Retention,
    /// Of the files only: a directory is moved without being measured.
    known_bytes: u64,
}

impl fmt::Display for RetentionNotice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let max_size = format_size(self.retention.max_bytes);
        let day_count = (self.retention.max_age.as_secs() / DAY.as_secs()).max(1);
        write!(formatter, "The history keeps the old content for ")?;
        if self.known_bytes > self.retention.max_bytes {
            write!(formatter, "24 hours, as it is over {max_size}")?;
        } else {
            write!(
                formatter,
                "{day_count} days (24 hours if it is among the largest beyond {max_size})"
            )?;
        }
        write!(
            formatter,
            ". No space is freed until then, or until the user runs `history --purge`."
        )
    }
}

/// Returns a notice if `steps` leave a directory or much data in the history.
pub fn describe_retention<'a>(
    retention: Retention,
    steps: impl Iterator<Item = &'a Step>,
) -> Option<RetentionNotice> {
    let mut backups = Vec::new();
    for step in steps {
        // A move to another filesystem takes its own backup out again.
        if let Step::Replace { new: Some(new), .. } = step {
            backups.pop_if(|(id, _)| *id == &new.id);
        }
        backups.extend(step.displaced_backup().map(|backup| (&backup.id, backup.fingerprint)));
    }
    let known_bytes = backups.iter().map(|(_, fingerprint)| fingerprint.size).sum();
    let has_directory =
        backups.iter().any(|(_, fingerprint)| fingerprint.kind == FileKind::Directory);
    let is_large = known_bytes >= MIN_NOTICE_BYTES || known_bytes > retention.max_bytes;
    (has_directory || is_large).then_some(RetentionNotice { retention, known_bytes })
}

/// Prunes at most once per [`PRUNE_INTERVAL`] across all processes.
pub fn prune_in_background(history_directory: &Path, retention: Retention) {
    let marker = history_directory.join(MARKER_FILE);
    let is_recent = get_age(&marker).is_some_and(|age| age < PRUNE_INTERVAL);
    if is_recent || fs::write(&marker, "\n").is_err() {
        return;
    }
    let history_directory = history_directory.to_owned();
    thread::spawn(move || {
        for entry in fs::read_dir(history_directory).into_iter().flatten().flatten() {
            if let Err(error) = prune_root(&RootHistory::at(entry.path()), retention) {
                tracing::warn!("cannot prune {}: {error}", entry.path().display());
            }
        }
    });
}

fn get_age(path: &Path) -> Option<Duration> {
    Some(fs::metadata(path).ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

struct OldBackup {
    segment_id: CallId,
    name: std::ffi::OsString,
    size: u64,
}

fn prune_root(history: &RootHistory, retention: Retention) -> io::Result<()> {
    let mut backups = Vec::new();
    let mut expired_ids = Vec::new();
    let mut result = Ok(());
    for segment_id in history.list_segments() {
        // An undo stores its backups in the segment of the call that it reverts.
        let paths = [history.get_log_path(segment_id), history.get_segment_path(segment_id)];
        let idle_time = paths.iter().filter_map(|path| get_age(path)).min().unwrap_or_default();
        if idle_time <= MIN_IDLE_TIME {
            continue;
        }
        if idle_time > retention.max_age {
            expired_ids.push(segment_id);
        } else {
            result = result.and(measure_backups(history, segment_id, &mut backups));
        }
    }
    // The sort is stable, so among equal sizes the oldest goes first.
    backups.sort_by_key(|backup| Reverse(backup.size));
    let mut total_bytes: u64 = backups.iter().map(|backup| backup.size).sum();
    for backup in backups {
        if total_bytes <= retention.max_bytes {
            break;
        }
        total_bytes -= backup.size;
        result = result.and(remove_backup(history, &backup));
    }
    for segment_id in expired_ids.into_iter().rev() {
        result = result.and(history.remove_segment(segment_id));
    }
    result
}

fn measure_backups(
    history: &RootHistory,
    segment_id: CallId,
    backups: &mut Vec<OldBackup>,
) -> io::Result<()> {
    for (entry, _kind) in history.get_segment_entry(segment_id)?.list_children()? {
        if entry.name() != LOG_FILE {
            let size = entry.measure_tree(u64::MAX, &Interrupt::default()).unwrap_or(0);
            backups.push(OldBackup { segment_id, name: entry.name().into(), size });
        }
    }
    Ok(())
}

fn remove_backup(history: &RootHistory, backup: &OldBackup) -> io::Result<()> {
    // An undo may be restoring it. The next pruning retries.
    let Some(lock) = try_lock_history(&history.directory) else { return Ok(()) };
    let segment = history.get_segment_entry(backup.segment_id)?;
    let segment_mtime = segment.require_metadata()?.modified;
    let retired = retire_backup(&Entry::new(&segment.open_directory()?, &backup.name))?;
    drop(lock);
    retired.remove_tree()?;
    // The segment's mtime measures its idle time.
    segment.restore_mtime(segment_mtime)
}
