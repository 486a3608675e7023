//! Appends to the log of one segment. Only the holder of the root's lock may do so.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::time::Duration;

use serde::Serialize;

use super::format::{CallId, Marker};
use crate::fs::platform;

pub const LOG_FILE: &str = "log.jsonl";

/// A segment accepts no more calls once it is this large or this old. Every process can determine
/// that by itself.
const MAX_SEGMENT_BYTES: u64 = 256 * 1024;
const MAX_SEGMENT_AGE: Duration = Duration::from_hours(6);

const MAX_END_MARKER_BYTES: usize = 160;

pub struct SegmentLog {
    file: File,
    pub segment_id: CallId,
    length: u64,
    /// `None` if the log ends in an unfinished call.
    last_call_id: Option<CallId>,
}

impl SegmentLog {
    pub fn new(file: File, segment_id: CallId) -> io::Result<Self> {
        let length = file.metadata()?.len();
        let mut log = Self { file, segment_id, length, last_call_id: None };
        log.refresh_last_call_id()?;
        Ok(log)
    }

    /// Reads the last line again, after recovery has truncated the log.
    pub fn refresh_last_call_id(&mut self) -> io::Result<()> {
        if self.is_empty() {
            self.last_call_id = Some(self.segment_id);
            return Ok(());
        }
        let mut buffer = [0; MAX_END_MARKER_BYTES];
        let offset = self.length.saturating_sub(MAX_END_MARKER_BYTES as u64);
        let read_length = platform::read_at(&self.file, offset, &mut buffer)?;
        self.last_call_id = parse_end_marker(&buffer[..read_length]);
        Ok(())
    }

    pub fn len(&self) -> u64 {
        self.length
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn last_call_id(&self) -> Option<CallId> {
        self.last_call_id
    }

    pub fn has_unfinished_call(&self) -> bool {
        self.last_call_id.is_none()
    }

    pub fn accepts_calls(&self) -> bool {
        !self.has_unfinished_call()
            && self.length < MAX_SEGMENT_BYTES
            && self.segment_id.elapsed() < MAX_SEGMENT_AGE
    }

    pub fn read_all(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file.seek(SeekFrom::Start(0))?;
        self.file.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Appends all of `lines` or nothing.
    pub fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        if let Err(error) = platform::write_all_at(&self.file, self.length, lines) {
            _ = self.file.set_len(self.length);
            return Err(error);
        }
        self.length += lines.len() as u64;
        Ok(())
    }

    /// Succeeds on a full disk too.
    pub fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.file.set_len(length)?;
        self.length = length;
        Ok(())
    }
}

fn parse_end_marker(log_tail: &[u8]) -> Option<CallId> {
    let last_line = log_tail.strip_suffix(b"\n")?.rsplit(|&byte| byte == b'\n').next()?;
    match serde_json::from_slice(last_line).ok()? {
        Marker::End { id, .. } => Some(id),
        Marker::Begin { .. } => None,
    }
}

pub fn push_line(lines: &mut Vec<u8>, record: &impl Serialize) {
    serde_json::to_writer(&mut *lines, record).expect("a record always serializes");
    lines.push(b'\n');
}
