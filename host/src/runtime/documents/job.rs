//! One request to one extractor, for one file.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::error::ExtractionError;
use super::formats::AvailableExtractor;
use crate::config::Limits;
use crate::deadline::Deadline;
use crate::fs::{ContentVersion, File};
use crate::runtime::bindings::extractor_types::Request;
use crate::runtime::component::LinkedExtractor;

/// A file that the guard has opened for reading.
#[derive(Clone)]
pub struct Input {
    /// Without its directory.
    pub name: String,
    pub file: File,
    /// At the time it was opened.
    pub version: ContentVersion,
}

impl Input {
    /// Returns fewer bytes than `length` and [`File::MAX_READ_BYTES`] only at the end of the file.
    pub fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let remaining_bytes = self.version.size.saturating_sub(offset);
        let length = remaining_bytes.min(length.min(File::MAX_READ_BYTES) as u64);
        let mut bytes = Vec::new();
        // A network filesystem may return a short read in the middle of a file.
        while (bytes.len() as u64) < length {
            let read_bytes = bytes.len() as u64;
            let chunk = self.file.read_at(offset + read_bytes, length - read_bytes)?;
            if chunk.is_empty() {
                return Err(io::Error::other("the file was truncated while it was read"));
            }
            if bytes.is_empty() { bytes = chunk } else { bytes.extend(chunk) }
        }
        Ok(bytes)
    }
}

pub struct Job {
    pub extractor: Arc<AvailableExtractor>,
    pub input: Input,
    pub request: Request,
    /// Those of the calling tool.
    pub limits: Limits,
    /// That of the call.
    pub deadline: Deadline,
}

impl Job {
    /// The time that this takes, which may include compiling, does not count against the call.
    pub(super) async fn load_extractor(&self) -> Result<Arc<LinkedExtractor>, ExtractionError> {
        let _pause = self.deadline.pause();
        let result = (self.extractor.load)().await;
        result
            .map_err(|message| ExtractionError::Load { name: self.extractor.name.clone(), message })
    }

    /// Returns how long the tool may wait for this file, so that it has time left for other files
    /// and for its reply.
    pub(super) fn get_timeout(&self) -> Duration {
        (self.limits.timeout() / 2).min(self.deadline.get_remaining_time() * 3 / 4)
    }
}
