//! Queries the type, size, timestamps and identity of a file.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasip2::filesystem::types::{Datetime, DescriptorStat, DescriptorType, PathFlags};

use super::preopens::{call_at, is_virtual_root};
use super::{ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileKind {
    File,
    Directory,
    Symlink,
    /// A FIFO, socket or device.
    Special,
}

/// Timestamps are durations since the Unix epoch.
#[derive(Clone, Copy)]
pub struct Metadata {
    pub kind: FileKind,
    pub size: u64,
    pub modified: Option<Duration>,
    pub accessed: Option<Duration>,
    pub created: Option<Duration>,
}

impl Metadata {
    const VIRTUAL_ROOT: Self =
        Self { kind: FileKind::Directory, size: 0, modified: None, accessed: None, created: None };
}

impl From<DescriptorStat> for Metadata {
    fn from(stat: DescriptorStat) -> Self {
        let to_duration = |time: Datetime| Duration::new(time.seconds, time.nanoseconds);
        Self {
            kind: match stat.type_ {
                DescriptorType::RegularFile => FileKind::File,
                DescriptorType::Directory => FileKind::Directory,
                DescriptorType::SymbolicLink => FileKind::Symlink,
                _ => FileKind::Special,
            },
            size: stat.size,
            modified: stat.data_modification_timestamp.map(to_duration),
            accessed: stat.data_access_timestamp.map(to_duration),
            // wasmtime reports the creation time in this field.
            created: stat.status_change_timestamp.map(to_duration),
        }
    }
}

/// Returns the metadata of `path`, following a final symlink.
pub fn stat(path: &str) -> Result<Metadata> {
    stat_with_flags(path, PathFlags::SYMLINK_FOLLOW)
}

/// Returns the metadata of `path` without following a final symlink.
pub fn lstat(path: &str) -> Result<Metadata> {
    stat_with_flags(path, PathFlags::empty())
}

fn stat_with_flags(path: &str, flags: PathFlags) -> Result<Metadata> {
    if is_virtual_root(path) {
        return Ok(Metadata::VIRTUAL_ROOT);
    }
    call_at(path, |root, relative_path| root.stat_at(flags, relative_path)).map(Metadata::from)
}

/// Returns the kind of the entry at `path`, or `None` if there is none. Follows no final symlink.
pub fn get_entry_kind(path: &str) -> Result<Option<FileKind>> {
    match lstat(path) {
        Ok(metadata) => Ok(Some(metadata.kind)),
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Whether `path` is a directory or a symlink to one.
pub fn is_directory(path: &str) -> bool {
    stat(path).is_ok_and(|metadata| metadata.kind == FileKind::Directory)
}

/// Equal for all paths of one file, like a device and inode number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileId(u64, u64);

/// Identifies the entry at `path`, even if it is a symlink. Returns `None` on any error.
pub fn get_entry_id(path: &str) -> Option<FileId> {
    get_file_id(path, PathFlags::empty())
}

/// Identifies the file that `path` resolves to. Returns `None` on any error.
pub fn get_target_id(path: &str) -> Option<FileId> {
    get_file_id(path, PathFlags::SYMLINK_FOLLOW)
}

fn get_file_id(path: &str, flags: PathFlags) -> Option<FileId> {
    let hash = call_at(path, |root, relative_path| root.metadata_hash_at(flags, relative_path));
    hash.ok().map(|hash| FileId(hash.lower, hash.upper))
}

/// Whether both paths name one existing entry, as case variants do on macOS and Windows.
pub fn is_same_entry(first_path: &str, second_path: &str) -> bool {
    if first_path.to_lowercase() != second_path.to_lowercase() {
        return false;
    }
    let first_id = get_entry_id(first_path);
    first_id.is_some() && first_id == get_entry_id(second_path)
}
