//! The substitutes for `linux.rs` on every other system.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use file_manager_policy::FileKind;

pub const CAN_SYNC_FILESYSTEM: bool = false;

pub fn sync_filesystem(_file: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The kind is `None` where the listing does not report it.
pub fn list_directory(
    directory: &File,
    mut visit: impl FnMut(&OsStr, Option<FileKind>),
) -> io::Result<()> {
    for entry in cap_primitives::fs::read_base_dir(directory)? {
        let entry = entry?;
        let kind = entry.file_type().ok().map(super::to_file_kind);
        visit(&entry.file_name(), kind.filter(|&kind| kind != FileKind::Special));
    }
    Ok(())
}

pub fn create_special_file(
    _original: &cap_primitives::fs::Metadata,
    _directory: &File,
    name: &Path,
) -> io::Result<()> {
    let message = format!("{} is a FIFO, socket or device", name.display());
    Err(io::Error::new(io::ErrorKind::Unsupported, message))
}

/// The OS cannot tell.
pub fn has_writers(_file: &File) -> bool {
    false
}

pub fn try_exclude_others(_file: &File) -> bool {
    false
}

/// The creation time alone then identifies a directory.
pub fn has_stable_inodes(_path: &Path) -> bool {
    false
}

/// Without a mount table, only a copy to another filesystem notices a mount point.
pub fn find_mount_beneath(_directory: &Path) -> Option<PathBuf> {
    None
}

pub fn copy_up_overlay_directory(_path: &Path) {}

/// Has no value, because no watch here is known to report a change before that change returns.
pub enum DirectoryWatch {}

impl DirectoryWatch {
    pub fn start(_directory: &Path, _previous: Option<Self>) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn drain_changed_names(&self) -> io::Result<Vec<String>> {
        match *self {}
    }
}

/// Returns whether every change to a file in `directory` sets a ctime that a `stat` reports.
#[cfg(target_os = "macos")]
pub fn reports_all_changes(directory: &File) -> bool {
    let Ok(status) = rustix::fs::fstatfs(directory) else { return false };
    status.f_fstypename.map(i8::cast_unsigned).starts_with(b"apfs\0")
}

#[cfg(not(target_os = "macos"))]
pub fn reports_all_changes(_directory: &File) -> bool {
    false
}

pub type WatchId = i32;

/// Has no value, for the same reason as [`DirectoryWatch`].
pub enum ChangeWatcher {}

impl ChangeWatcher {
    pub fn new() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn get_watch_limit() -> usize {
        0
    }

    pub fn add_watch(&self, _directory: &File, _name: Option<&str>) -> io::Result<WatchId> {
        match *self {}
    }

    pub fn drain_events(&self) -> io::Result<Vec<WatchId>> {
        match *self {}
    }
}
