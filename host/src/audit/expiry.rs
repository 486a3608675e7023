//! Removes the records that are older than `[audit] days`.
//!
//! A record is overwritten with spaces, because replacing its file could lose a line that another
//! process appends meanwhile. The archive drops the blank lines.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::entry::{AuditEntry, EventKind};
use super::log::{AuditLog, find_last_record};
use crate::config::AuditConfig;

/// A record has the time at which its call started, so the lines are ordered only to within this.
const MAX_DISORDER: SignedDuration = SignedDuration::from_hours(24);

#[derive(Deserialize)]
struct RecordTime {
    time: Timestamp,
}

impl AuditLog {
    /// Removes the expired records, and records how many there were. An error is logged.
    pub fn expire_records(&self, config: AuditConfig) {
        let Some(days) = config.days.filter(|_| self.directory.exists()) else { return };
        let max_age = SignedDuration::from_hours(24 * i64::from(days.get()));
        match self.erase_records_before(Timestamp::now() - max_age) {
            Ok(0) => {}
            Ok(count) => {
                let detail = format!("removed {count} record(s) older than {days} day(s)");
                let entry = AuditEntry::for_event(EventKind::Expire, "audit log", &detail);
                self.append_or_log_error(entry, config);
            }
            Err(error) => self.log_error(&error),
        }
    }

    fn erase_records_before(&self, cutoff: Timestamp) -> io::Result<u64> {
        let _lock = self.lock_rotation()?;
        let files = self.list_files().into_iter().filter(|path| path.exists());
        files.map(|path| erase_in_file(&path, cutoff)).sum()
    }
}

fn erase_in_file(path: &Path, cutoff: Timestamp) -> io::Result<u64> {
    let mut output = File::options().write(true).open(path)?;
    let mut next_offset = 0;
    let mut erased_count = 0;
    for line in BufReader::new(File::open(path)?).split(b'\n') {
        let mut line = line?;
        let offset = next_offset;
        next_offset += line.len() as u64 + 1;
        let record = &line[find_last_record(&line)..];
        let Ok(RecordTime { time }) = serde_json::from_slice(record) else { continue };
        if time > cutoff + MAX_DISORDER {
            break;
        }
        if time < cutoff {
            line.fill(b' ');
            output.seek(SeekFrom::Start(offset))?;
            output.write_all(&line)?;
            erased_count += 1;
        }
    }
    Ok(erased_count)
}
