//! Decides whether a file is still the version that a step recorded.

use std::io;

use file_manager_policy::FileKind;
use xxhash_rust::xxh3::Xxh3Default;

use super::log::format::{ContentDigest, FileFingerprint};
use crate::fs::{Entry, File, Metadata, OpenMode};

/// Hashes the first `size` bytes of `file`.
fn hash_file(file: &File, size: u64) -> io::Result<ContentDigest> {
    let mut hasher = Xxh3Default::new();
    file.read_chunks(size, |chunk| {
        hasher.update(&chunk);
        Ok(())
    })?;
    Ok(ContentDigest(hasher.digest128().to_be_bytes()))
}

/// Returns the fingerprint of `entry`, with a digest if it is a file that can be read.
pub fn take_fingerprint(entry: &Entry, metadata: &Metadata) -> FileFingerprint {
    let mut fingerprint = FileFingerprint::from(metadata);
    if metadata.kind == FileKind::File {
        fingerprint.digest =
            entry.open_file(OpenMode::Read).and_then(|file| hash_file(&file, metadata.size)).ok();
    }
    fingerprint
}

/// Compares by content where `expected` has a digest. An mtime can differ after `touch` or an
/// identical save, and be equal after a real change on a filesystem with coarse timestamps.
pub fn matches_fingerprint(entry: &Entry, metadata: &Metadata, expected: &FileFingerprint) -> bool {
    let current = FileFingerprint::from(metadata);
    if current.kind != expected.kind || current.size != expected.size {
        return false;
    }
    match expected.digest.and_then(|_| take_fingerprint(entry, metadata).digest) {
        Some(digest) => expected.digest == Some(digest),
        None => current.modified == expected.modified,
    }
}

/// The digest of a file that is written in order from its start, which saves reading it back.
/// The default is that of a file with unknown content.
#[derive(Default)]
pub struct RunningDigest {
    hasher: Option<Box<Xxh3Default>>,
    length: u64,
}

impl RunningDigest {
    /// Starts with an empty file.
    pub fn start() -> Self {
        Self { hasher: Some(Box::default()), length: 0 }
    }

    pub fn record_write(&mut self, offset: u64, bytes: &[u8]) {
        if offset != self.length {
            self.hasher = None;
        }
        if let Some(hasher) = &mut self.hasher {
            hasher.update(bytes);
            self.length += bytes.len() as u64;
        }
    }

    /// Returns the digest of `file`, which received the recorded writes.
    pub fn finish(&self, file: &File) -> io::Result<ContentDigest> {
        match &self.hasher {
            Some(hasher) => Ok(ContentDigest(hasher.digest128().to_be_bytes())),
            None => hash_file(file, file.get_metadata()?.size),
        }
    }
}
