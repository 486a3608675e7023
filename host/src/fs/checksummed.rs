//! The files of the server's caches. Each ends in a CRC-32, and a corrupt one counts as missing.

use std::fs;
use std::path::Path;

/// Returns the bytes that must follow the concatenation of `parts`.
pub fn compute_checksum(parts: &[&[u8]]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    for part in parts {
        hasher.update(part);
    }
    hasher.finalize().to_le_bytes()
}

/// Returns the content of the file at `path`, without its checksum.
pub fn read_checksummed(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = fs::read(path).ok()?;
    let (content, checksum) = bytes.split_last_chunk()?;
    if compute_checksum(&[content]) != *checksum {
        return None;
    }
    bytes.truncate(content.len());
    Some(bytes)
}
