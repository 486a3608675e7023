//! The on-disk cache of extracted text, metadata and failures, which all servers share.
//!
//! An entry is the content, a JSON [`Trailer`], the trailer's length and a checksum. Its name
//! identifies the file and its trailer the version, so a changed file replaces its own entry.

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};
use std::{cmp, fs};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use xxhash_rust::xxh3::Xxh3;

use super::complete::CompleteOutput;
use super::formats::AvailableExtractor;
use super::job::Input;
use crate::config::Limits;
use crate::fs::platform::create_private_directory;
use crate::fs::{ContentVersion, File, compute_checksum, read_checksummed};
use crate::runtime::bindings::extractor_types::{Request, Summary};

const MAX_ENTRY_AGE: Duration = Duration::from_hours(30 * 24);
const DISK_BLOCK_BYTES: u64 = 4096;

/// What this process may still write before it prunes. It is 0 at first, so the first write does.
static BYTES_UNTIL_PRUNING: AtomicU64 = AtomicU64::new(0);

#[derive(Clone)]
pub struct DocumentCache {
    pub directory: PathBuf,
    pub max_bytes: u64,
}

pub(super) struct CacheKey {
    entry_name: String,
    version: ContentVersion,
    version_text: String,
}

#[derive(Serialize, Deserialize)]
struct Trailer {
    version: String,
    result: Result<Summary, String>,
}

impl CacheKey {
    /// Covers everything that the extractor can observe.
    pub fn new(
        extractor: &AvailableExtractor,
        input: &Input,
        request: Request,
        limits: &Limits,
    ) -> io::Result<Self> {
        let version = input.version;
        let identity = format!(
            "{} {:?} {request:?} {} {}",
            extractor.digest, version.id, limits.max_memory_bytes, input.name
        );
        let mut version_text = format!("{version:?}");
        // Without a ctime, a program that restores the mtime would hide its change.
        if cfg!(not(unix)) {
            version_text += &hash_content(&input.file, version.size)?.to_string();
        }
        Ok(Self { entry_name: hex::encode(Sha256::digest(identity)), version, version_text })
    }

    /// Returns whether every change of `file` from now on results in a different version. One
    /// within the resolution of the timestamps may not, nor one through an existing memory map.
    pub fn is_settled(&self, file: &File) -> bool {
        self.version.is_settled_at(SystemTime::now()) && !file.has_writers()
    }
}

fn hash_content(file: &File, size: u64) -> io::Result<u128> {
    let mut hasher = Xxh3::new();
    file.read_chunks(size, |chunk| {
        hasher.update(&chunk);
        Ok(())
    })?;
    Ok(hasher.digest128())
}

impl DocumentCache {
    pub(super) fn is_enabled(&self) -> bool {
        self.max_bytes > 0
    }

    pub(super) fn get(&self, key: &CacheKey) -> Option<Result<CompleteOutput, String>> {
        let mut content = read_checksummed(&self.directory.join(&key.entry_name))?;
        let (rest, trailer_length) = content.split_last_chunk()?;
        let content_length = rest.len().checked_sub(u32::from_le_bytes(*trailer_length) as usize)?;
        let trailer: Trailer = serde_json::from_slice(&rest[content_length..]).ok()?;
        if trailer.version != key.version_text {
            return None;
        }
        content.truncate(content_length);
        Some(trailer.result.map(|summary| CompleteOutput { content, summary }))
    }

    /// Does nothing if the entry is too large, or if the directory is not writable.
    pub(super) fn put(&self, key: &CacheKey, result: Result<&CompleteOutput, String>) {
        let content = result.as_ref().map_or(&[][..], |output| &output.content);
        let result = result.map(|output| output.summary.clone());
        let trailer = Trailer { version: key.version_text.clone(), result };
        let trailer = serde_json::to_vec(&trailer).expect("a trailer is serializable");
        let parts = [content, &trailer, &(trailer.len() as u32).to_le_bytes()];
        let checksum = compute_checksum(&parts);
        if self.reserve_space((content.len() + trailer.len()) as u64) {
            _ = self.write_entry(key, &[&parts[..], &[&checksum]].concat());
        }
    }

    /// Does not sync, because the checksum detects an incomplete entry.
    fn write_entry(&self, key: &CacheKey, parts: &[&[u8]]) -> io::Result<()> {
        create_private_directory(&self.directory)?;
        let mut temp_file = tempfile::NamedTempFile::new_in(&self.directory)?;
        for part in parts {
            temp_file.write_all(part)?;
        }
        temp_file.persist(self.directory.join(&key.entry_name))?;
        Ok(())
    }

    /// Pruning frees a quarter of the capacity, which the entries until the next pruning may fill.
    /// Returns false if an entry of `size` bytes is larger than that.
    fn reserve_space(&self, size: u64) -> bool {
        let disk_bytes = round_to_blocks(size);
        let headroom_bytes = self.max_bytes / 4;
        if disk_bytes > headroom_bytes {
            return false;
        }
        let subtract = |bytes: u64| bytes.min(headroom_bytes).checked_sub(disk_bytes);
        if BYTES_UNTIL_PRUNING.try_update(Ordering::Relaxed, Ordering::Relaxed, subtract).is_err() {
            BYTES_UNTIL_PRUNING.store(headroom_bytes - disk_bytes, Ordering::Relaxed);
            self.prune(self.max_bytes - headroom_bytes);
        }
        true
    }

    /// Keeps the newest entries that fit in `max_bytes` and have not expired.
    fn prune(&self, max_bytes: u64) {
        let mut entries = Vec::new();
        for entry in fs::read_dir(&self.directory).into_iter().flatten().flatten() {
            if let Ok(metadata) = entry.metadata()
                && let Ok(modified) = metadata.modified()
            {
                entries.push((modified, metadata.len(), entry.file_name()));
            }
        }
        entries.sort_unstable_by_key(|(modified, ..)| cmp::Reverse(*modified));
        let mut total_bytes = 0;
        for (modified, size, name) in entries {
            total_bytes += round_to_blocks(size);
            if total_bytes > max_bytes || modified.elapsed().is_ok_and(|age| age > MAX_ENTRY_AGE) {
                _ = fs::remove_file(self.directory.join(name));
            }
        }
    }

    /// Removes the entries of all roots.
    pub fn purge(&self) -> io::Result<()> {
        match fs::read_dir(&self.directory) {
            Ok(entries) => entries
                .flatten()
                .try_for_each(|entry| fs::remove_file(entry.path()).or_else(ignore_missing)),
            Err(error) => ignore_missing(error),
        }
    }
}

fn round_to_blocks(size: u64) -> u64 {
    size.next_multiple_of(DISK_BLOCK_BYTES)
}

fn ignore_missing(error: io::Error) -> io::Result<()> {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(()),
        _ => Err(error),
    }
}
