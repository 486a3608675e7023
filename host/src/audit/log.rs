//! Appends to the files of the log, and reads them.
//!
//! All processes append to one file, which is rotated before it reaches a quarter of the size
//! limit. The previous rotated file, to which no process still writes, then joins the `archive`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::thread;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;

use super::archive::merge_into_archive;
use super::entry::{AuditEntry, CallStatus};
use crate::config::AuditConfig;
use crate::fs::{Metadata, platform};

const CURRENT_FILE: &str = "audit.jsonl";
const ROTATED_FILE: &str = "audit.1.jsonl";
const ARCHIVE_FILE: &str = "audit.2.jsonl";
const LOCK_FILE: &str = "lock";

const EXPIRY_INTERVAL: SignedDuration = SignedDuration::from_hours(1);

/// How every line starts. It cannot occur inside one, where a string has its quotes escaped.
const LINE_PREFIX: &[u8] = br#"{"version":"#;

/// The division of the size limit.
#[derive(Clone, Copy)]
struct SizeLimits {
    max_line_bytes: u64,
    rotation_bytes: u64,
    max_archive_bytes: u64,
}

impl SizeLimits {
    fn new(max_log_bytes: u64) -> Self {
        let max_line_bytes = max_log_bytes / 16;
        Self {
            max_line_bytes,
            rotation_bytes: max_log_bytes / 4 - max_line_bytes,
            max_archive_bytes: max_log_bytes / 2,
        }
    }
}

pub struct AuditLog {
    pub(super) directory: PathBuf,
    file: Mutex<Option<File>>,
    last_expiry_time: Mutex<Timestamp>,
}

/// An event that has been recorded, and whose change is yet to be made.
pub struct AnnouncedEvent<'a> {
    log: &'a AuditLog,
    entry: AuditEntry,
    config: AuditConfig,
}

impl AnnouncedEvent<'_> {
    /// Returns the `result` of the change unchanged. On `Err`, records the event again, as failed.
    pub fn conclude<T>(self, result: Result<T>) -> Result<T> {
        if result.is_err() {
            let entry =
                AuditEntry { time: Timestamp::now(), status: CallStatus::Error, ..self.entry };
            self.log.append_or_log_error(entry, self.config);
        }
        result
    }
}

impl AuditLog {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, file: Mutex::default(), last_expiry_time: Timestamp::now().into() }
    }

    /// Appends `entry` if the log is enabled, keeping all files together within the size limit.
    pub fn append_entry(&self, entry: AuditEntry, config: AuditConfig) -> io::Result<()> {
        if !config.enabled {
            return Ok(());
        }
        if config.days.is_some() {
            self.schedule_expiry(entry.time, config);
        }
        let limits = SizeLimits::new(config.max_bytes());
        let line = entry.into_line(limits.max_line_bytes);
        let mut cached_file = self.file.lock();
        let file = match &mut *cached_file {
            Some(file) if is_appendable(file, limits.rotation_bytes) => file,
            stale => stale.insert(self.open_or_rotate(limits)?),
        };
        // The next entry reopens the file, which may have been replaced by one that works.
        file.write_all(&line).inspect_err(|_| *cached_file = None)
    }

    /// Appends a record of something that cannot be prevented any more.
    pub fn append_or_log_error(&self, entry: AuditEntry, config: AuditConfig) {
        if let Err(error) = self.append_entry(entry, config) {
            self.log_error(&error);
        }
    }

    /// Records a change before it is made. On `Err`, the caller must not make it.
    pub fn announce_event(
        &self,
        entry: AuditEntry,
        config: AuditConfig,
    ) -> Result<AnnouncedEvent<'_>> {
        self.append_entry(entry.clone(), config).with_context(|| self.describe_refusal())?;
        Ok(AnnouncedEvent { log: self, entry, config })
    }

    pub(super) fn describe_refusal(&self) -> String {
        let directory = self.directory.display();
        format!("nothing was changed, because the audit log in {directory} cannot be written")
    }

    /// Logs only the first error of a process.
    pub(super) fn log_error(&self, error: &io::Error) {
        static LOG_ERROR: Once = Once::new();
        let directory = self.directory.display();
        LOG_ERROR
            .call_once(|| tracing::error!("cannot write the audit log in {directory}: {error}"));
    }

    fn schedule_expiry(&self, now: Timestamp, config: AuditConfig) {
        let mut last_time = self.last_expiry_time.lock();
        if now.duration_since(*last_time) > EXPIRY_INTERVAL {
            *last_time = now;
            let log = Self::new(self.directory.clone());
            thread::spawn(move || log.expire_records(config));
        }
    }

    /// Excludes other processes until the result is dropped. Appending does not take a lock.
    pub(super) fn acquire_lock(&self, file_name: &str) -> io::Result<File> {
        platform::create_private_directory(&self.directory)?;
        let lock = File::create(self.directory.join(file_name))?;
        lock.lock()?;
        Ok(lock)
    }

    /// Keeps the files from being renamed or replaced.
    pub(super) fn lock_rotation(&self) -> io::Result<File> {
        self.acquire_lock(LOCK_FILE)
    }

    fn open_or_rotate(&self, limits: SizeLimits) -> io::Result<File> {
        let _lock = self.lock_rotation()?;
        let [archive_path, rotated_path, path] = self.list_files();
        let open_current = || File::options().read(true).append(true).create(true).open(&path);
        let file = open_current()?;
        if is_appendable(&file, limits.rotation_bytes) {
            return Ok(file);
        }
        if rotated_path.exists() {
            merge_into_archive(&archive_path, &rotated_path, limits.max_archive_bytes)?;
        }
        fs::rename(&path, rotated_path)?;
        open_current()
    }

    /// Oldest first. They need not exist.
    pub(super) fn list_files(&self) -> [PathBuf; 3] {
        [ARCHIVE_FILE, ROTATED_FILE, CURRENT_FILE].map(|name| self.directory.join(name))
    }

    /// Returns the lines of all files: each is an [`AuditEntry`], oldest first, or a [`super::Gap`].
    pub fn read_lines(&self) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>>> {
        let [archive, rotated, current] = self.list_files();
        Ok(read_lines(&archive)?.chain(read_lines(&rotated)?).chain(read_lines(&current)?))
    }
}

/// Skips the lines that have expired. Yields nothing if `path` does not exist.
pub(super) fn read_lines(
    path: &Path,
) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>> + use<>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        result => Some(result?),
    };
    let lines = file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    let split_line = |line: io::Result<Vec<u8>>| match line {
        Ok(mut line) => {
            let record = line.split_off(find_last_record(&line));
            [Some(Ok(line)), Some(Ok(record))]
        }
        Err(error) => [Some(Err(error)), None],
    };
    let parts = lines.flat_map(split_line).flatten();
    Ok(parts.filter(|part| !part.as_ref().is_ok_and(|part| part.trim_ascii().is_empty())))
}

/// Returns the offset of the last record in `line`. It is not 0 if the record follows one that a
/// full disk cut short.
pub(super) fn find_last_record(line: &[u8]) -> usize {
    memchr::memmem::rfind(line, LINE_PREFIX).unwrap_or(0)
}

/// Returns false if `file` has been deleted or is due for rotation.
fn is_appendable(file: &File, rotation_bytes: u64) -> bool {
    Metadata::from_file(file)
        .is_ok_and(|metadata| metadata.link_count > 0 && metadata.size < rotation_bytes)
}
