//! The position of a search between two pages.

use std::hash::{DefaultHasher, Hasher};
use std::time::Duration;

use file_manager_sdk::prelude::*;

use crate::format::escape_path;
use crate::fs::{self, File, Metadata};

const SAMPLE_BYTES: u64 = 4096;

/// The position at which the next page of a search resumes.
#[derive(Clone, Serialize, Deserialize)]
pub struct SearchCursor {
    pub path: String,
    /// `Some` resumes inside the file at `path`; `None` resumes after that entry.
    pub file_position: Option<FilePosition>,
}

/// The position at which the search of one file resumes.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FilePosition {
    /// The raw offset of the start of a line.
    pub offset: u64,
    /// The 1-based number of that line.
    pub line_number: u64,
    /// Lines up to and including this one were already reported. 0 if none was.
    pub last_reported_line: u64,
}

/// The `cursor` argument of a search.
#[derive(Serialize, Deserialize)]
pub(crate) struct PageCursor {
    pub position: SearchCursor,
    /// Set if `position` is inside a file, since an offset is valid only for the same content.
    file_version: Option<FileVersion>,
}

impl PageCursor {
    pub fn new(position: SearchCursor) -> Self {
        let file_version = position
            .file_position
            .and_then(|FilePosition { offset, .. }| FileVersion::read(&position.path, offset).ok());
        Self { position, file_version }
    }

    /// Fails if lines may have moved across the position. Appending to the file moves none.
    pub fn check_file_unchanged(&self) -> Result<()> {
        let SearchCursor { path, file_position } = &self.position;
        let (Some(position), Some(version)) = (file_position, &self.file_version) else {
            return Ok(());
        };
        // The search itself skips a file that is missing or unreadable.
        ensure!(
            version.is_prefix_of_file(path, position.offset).unwrap_or(true),
            "{} has changed since the previous page, so matches could be skipped or repeated. \
             Omit cursor to start again.",
            escape_path(path)
        );
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
struct FileVersion {
    size: u64,
    modified: Option<Duration>,
    sample_hash: u64,
}

impl FileVersion {
    fn read(path: &str, offset: u64) -> fs::Result<Self> {
        let Metadata { size, modified, .. } = fs::stat(path)?;
        Ok(Self { size, modified, sample_hash: hash_samples(path, offset, size)? })
    }

    fn is_prefix_of_file(&self, path: &str, offset: u64) -> fs::Result<bool> {
        let current = fs::stat(path)?;
        let is_unchanged = current.size == self.size && current.modified == self.modified;
        let has_grown = current.size > self.size;
        Ok((is_unchanged || has_grown)
            && hash_samples(path, offset, self.size)? == self.sample_hash)
    }
}

/// Hashes the bytes at `offset` and those before `end`, which any earlier insertion would shift.
fn hash_samples(path: &str, offset: u64, end: u64) -> fs::Result<u64> {
    let file = File::open(path)?;
    let mut hasher = DefaultHasher::new();
    for start in [offset, end.saturating_sub(SAMPLE_BYTES)] {
        let length = end.saturating_sub(start).min(SAMPLE_BYTES);
        hasher.write(&file.read_at(start, length as usize)?);
    }
    Ok(hasher.finish())
}
