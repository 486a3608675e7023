//! Syncs many files for about the cost of one.

use std::io;

use super::file::File;
use super::platform;

/// From this many files on, syncing their whole filesystem is cheaper where the OS can do that.
const MAX_FILE_COUNT: usize = 16;

/// Files that must reach the disk before they replace anything.
#[derive(Default)]
pub struct SyncBatch {
    files: Vec<File>,
    /// If set, each of `files` represents its whole filesystem.
    syncs_filesystems: bool,
}

impl SyncBatch {
    pub fn add(&mut self, file: File) -> io::Result<()> {
        self.files.push(file);
        if self.files.len() < MAX_FILE_COUNT {
            return Ok(());
        }
        if !platform::CAN_SYNC_FILESYSTEM {
            return self.finish();
        }
        self.syncs_filesystems = true;
        self.keep_one_file_per_device();
        Ok(())
    }

    /// Syncs every file that was added, and empties the batch.
    pub fn finish(&mut self) -> io::Result<()> {
        let mut batch = std::mem::take(self);
        if batch.syncs_filesystems {
            batch.keep_one_file_per_device();
            return batch
                .files
                .iter()
                .try_for_each(|file| platform::sync_filesystem(file.get_handle()));
        }
        let Some((last_file, other_files)) = batch.files.split_last() else { return Ok(()) };
        for file in other_files {
            platform::sync_to_device(file.get_handle())?;
        }
        // On macOS only this flushes the drive's cache, and once is enough.
        last_file.sync()
    }

    fn keep_one_file_per_device(&mut self) {
        self.files.dedup_by_key(|file| file.get_metadata().map(|metadata| metadata.id.device).ok());
    }
}
