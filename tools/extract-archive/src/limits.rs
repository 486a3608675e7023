//! Refuses a decompression bomb by the sizes in its headers, before that content is written.

use file_manager_common::{documents, fs};
use file_manager_sdk::host::budget;
use file_manager_sdk::prelude::*;

/// Up to this total, any compression ratio is accepted.
const MAX_UNCHECKED_BYTES: u64 = 128 << 20;
/// Logs reach about 50, and a run of one byte about 1000 with deflate.
const MAX_COMPRESSION_RATIO: u64 = 200;
/// An empty file or a directory also occupies the disk.
const MIN_ENTRY_BYTES: u64 = 4096;

pub struct SizeLimit {
    archive_bytes: u64,
    total_bytes: u64,
}

impl SizeLimit {
    /// Fails at once if the archive at `path` states its total size, and that is too large.
    pub fn for_archive(path: &str) -> Result<Self> {
        let limit = Self { archive_bytes: fs::stat(path)?.size, total_bytes: 0 };
        // An archive extractor need not have metadata, and reports damage with its entries.
        for (key, value) in documents::read_metadata(path).unwrap_or_default() {
            if key == "content-bytes" {
                limit.check_ratio(value.parse()?)?;
            }
        }
        Ok(limit)
    }

    /// Accounts for an entry of `size` bytes that is about to be written.
    pub fn reserve_entry(&mut self, size: u64) -> Result<()> {
        self.total_bytes = self.total_bytes.saturating_add(size.max(MIN_ENTRY_BYTES));
        self.check_ratio(self.total_bytes)?;
        let remaining_bytes = budget::bytes_left();
        ensure!(
            size <= remaining_bytes,
            "it has {size} bytes, and this call may write only {remaining_bytes} more. Use exclude \
             to extract the archive in parts."
        );
        Ok(())
    }

    fn check_ratio(&self, content_bytes: u64) -> Result<()> {
        let Self { archive_bytes, .. } = *self;
        ensure!(
            content_bytes <= MAX_UNCHECKED_BYTES.max(archive_bytes * MAX_COMPRESSION_RATIO),
            "The archive has {archive_bytes} bytes and expands to at least {content_bytes}, which \
             is over {MAX_COMPRESSION_RATIO} times as much. It is refused as a decompression bomb."
        );
        Ok(())
    }
}
