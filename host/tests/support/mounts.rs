//! Filesystems other than that of the temporary directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{TestEnv, create_symlink, report_skipped, run_command};

/// Unmounted on drop.
pub struct Mount(PathBuf);

impl Mount {
    /// Runs `mount` with `arguments`. Reports the test as skipped if that fails, as it does for
    /// any user but root.
    pub fn new(arguments: &[&str], mount_point: &Path) -> Option<Self> {
        fs::create_dir_all(mount_point).unwrap();
        let output = run_command(Command::new("mount").args(arguments).arg(mount_point));
        if output.code != Some(0) {
            report_skipped(&format!(
                "cannot mount: {}",
                output.stderr.lines().next().unwrap_or("")
            ));
            return None;
        }
        Some(Self(mount_point.into()))
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        run_command(Command::new("umount").arg("--lazy").arg(&self.0));
    }
}

impl TestEnv {
    /// Puts the history on another filesystem than the root, until the result is dropped.
    pub fn move_history_to_tmpfs(&self) -> TempDir {
        let directory = tempfile::tempdir_in("/dev/shm").unwrap();
        create_symlink(directory.path(), self.home.join("history"));
        directory
    }
}
