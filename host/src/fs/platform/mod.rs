//! What differs between operating systems. `unix.rs` and `windows.rs` define the same functions.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod linux_only;

#[cfg(target_os = "linux")]
mod inotify;

#[cfg(any(windows, test))]
mod windows_names;

use cap_primitives::fs::{FileType, SystemTimeSpec};
use file_manager_policy::FileKind;

#[cfg(target_os = "linux")]
pub use self::inotify::{ChangeWatcher, WatchId};
pub use self::linux_only::*;
pub use self::system::*;

/// Both IDs are zero on Windows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Owner {
    pub user_id: u32,
    pub group_id: u32,
}

pub(super) fn to_file_kind(file_type: FileType) -> FileKind {
    if file_type.is_file() {
        FileKind::File
    } else if file_type.is_dir() {
        FileKind::Directory
    } else if file_type.is_symlink() {
        FileKind::Symlink
    } else {
        FileKind::Special
    }
}

fn to_time_spec(time: std::time::SystemTime) -> SystemTimeSpec {
    SystemTimeSpec::Absolute(cap_primitives::time::SystemTime::from_std(time))
}
