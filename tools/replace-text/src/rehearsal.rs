//! Makes a dry run fail where the real call would be refused.

use file_manager_common::fs::File;
use file_manager_sdk::host::budget;
use file_manager_sdk::prelude::*;

#[derive(Default)]
pub struct WriteRehearsal {
    total_bytes: u64,
}

impl WriteRehearsal {
    /// Checks the rights and permissions of `path`, and the call's write limit. Changes nothing.
    pub fn check_write(&mut self, path: &str, size: u64) -> Result<()> {
        File::check_writable(path).context("The real call would fail")?;
        self.total_bytes += size;
        let max_bytes = budget::bytes_left();
        ensure!(
            self.total_bytes <= max_bytes,
            "The real call would fail: a call may write at most {} MiB. Narrow directory or glob.",
            max_bytes >> 20
        );
        Ok(())
    }
}
