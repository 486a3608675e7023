//! Detects that a config file or a plugin has changed, without reading its content.

use std::path::Path;
use std::time::SystemTime;
use std::{fs, io};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileStamp {
    pub size: u64,
    pub modified: SystemTime,
    created: Option<SystemTime>,
}

impl FileStamp {
    /// Follows symlinks, and fails unless `path` is a regular file.
    pub fn from_path(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        Ok(Self {
            size: metadata.len(),
            modified: metadata.modified()?,
            created: metadata.created().ok(),
        })
    }
}
