use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::{NamedTempFile, TempDir};

use super::{SnapshotEntry, create_symlink, take_snapshot};

fn build_git_command(directory: &Path) -> Command {
    let mut command = Command::new("git");
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    command.args(["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]);
    // A checkout in a container often belongs to another user.
    command.args(["-c", "safe.directory=*"]).current_dir(directory);
    command
}

/// Runs git in `directory` without the user's configuration, and returns its stdout.
#[track_caller]
pub fn run_git(directory: &Path, arguments: &[&str]) -> String {
    super::run_command(build_git_command(directory).args(arguments)).expect_success()
}

/// Copies `root`, and runs `git apply --reverse` on the copy.
#[track_caller]
pub fn reverse_patch_in_copy(root: &Path, patch: &str) -> TempDir {
    let copy = TempDir::new().unwrap();
    for (path, entry) in take_snapshot(root) {
        let path = copy.path().join(path);
        match entry {
            SnapshotEntry::File(bytes, permissions) => {
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(&path, bytes).unwrap();
                fs::set_permissions(path, permissions).unwrap();
            }
            SnapshotEntry::Symlink(target) => {
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                create_symlink(target, path);
            }
            // git does not track empty directories.
            SnapshotEntry::Directory(_) | SnapshotEntry::Special => {}
        }
    }
    let patch_file = NamedTempFile::new().unwrap();
    fs::write(&patch_file, patch).unwrap();
    let mut command = build_git_command(copy.path());
    let output = super::run_command(command.args(["apply", "--reverse"]).arg(patch_file.path()));
    assert_eq!(output.code, Some(0), "{}{patch:.4000}", output.stderr);
    copy
}
