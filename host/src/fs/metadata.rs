//! What `stat` reports: the part that WASI defines, and the whole of it.

use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cap_fs_ext::MetadataExt;
use file_manager_policy::FileKind;
use serde::{Deserialize, Serialize};
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Datetime, DescriptorStat, DescriptorType, MetadataHashValue, NewTimestamp,
};

use super::platform::{self, Owner};

/// What a tool sees in place of a device and an inode.
pub type FileIdentity = MetadataHashValue;

/// The metadata that a tool can see.
#[derive(Clone, Copy)]
pub struct Stat {
    pub kind: FileKind,
    pub size: u64,
    pub link_count: u64,
    pub accessed: Option<Datetime>,
    pub modified: Option<Datetime>,
    pub created: Option<Datetime>,
}

impl From<DescriptorStat> for Stat {
    fn from(stat: DescriptorStat) -> Self {
        let kind = match stat.type_ {
            DescriptorType::RegularFile => FileKind::File,
            DescriptorType::Directory => FileKind::Directory,
            DescriptorType::SymbolicLink => FileKind::Symlink,
            _ => FileKind::Special,
        };
        Self {
            kind,
            size: stat.size,
            link_count: stat.link_count,
            accessed: stat.data_access_timestamp,
            modified: stat.data_modification_timestamp,
            // wasmtime-wasi puts the creation time in this field.
            created: stat.status_change_timestamp,
        }
    }
}

impl From<Metadata> for Stat {
    fn from(metadata: Metadata) -> Self {
        let convert = |time: UnixNanoseconds| to_datetime(time.try_into().ok()?);
        Self {
            kind: metadata.kind,
            size: metadata.size,
            link_count: metadata.link_count,
            accessed: metadata.accessed.and_then(convert),
            modified: convert(metadata.modified),
            created: metadata.created.and_then(convert),
        }
    }
}

/// Returns `None` for a time before 1970.
fn to_datetime(time: SystemTime) -> Option<Datetime> {
    let duration = time.duration_since(UNIX_EPOCH).ok()?;
    Some(Datetime { seconds: duration.as_secs(), nanoseconds: duration.subsec_nanos() })
}

pub(super) fn to_wasi_timestamp(time: Option<SystemTime>) -> io::Result<NewTimestamp> {
    let Some(time) = time else { return Ok(NewTimestamp::NoChange) };
    Ok(NewTimestamp::Timestamp(to_datetime(time).ok_or(io::ErrorKind::InvalidInput)?))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

/// Nanoseconds since 1970, negative before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnixNanoseconds(pub(super) i128);

impl From<SystemTime> for UnixNanoseconds {
    fn from(time: SystemTime) -> Self {
        match time.duration_since(UNIX_EPOCH) {
            Ok(after_epoch) => Self(after_epoch.as_nanos() as i128),
            Err(before_epoch) => Self(-(before_epoch.duration().as_nanos() as i128)),
        }
    }
}

impl TryFrom<UnixNanoseconds> for SystemTime {
    type Error = io::Error;

    fn try_from(UnixNanoseconds(nanoseconds): UnixNanoseconds) -> io::Result<Self> {
        let magnitude = nanoseconds.unsigned_abs().min(Duration::MAX.as_nanos());
        let duration = Duration::from_nanos_u128(magnitude);
        let time = if nanoseconds < 0 {
            UNIX_EPOCH.checked_sub(duration)
        } else {
            UNIX_EPOCH.checked_add(duration)
        };
        time.ok_or_else(|| io::ErrorKind::InvalidInput.into())
    }
}

/// The metadata that the history needs in order to detect a change and to restore a file.
#[derive(Clone, Copy, Debug)]
pub struct Metadata {
    pub kind: FileKind,
    pub id: FileId,
    pub size: u64,
    /// Less than `size` for a sparse or compressed file.
    pub allocated_bytes: u64,
    pub link_count: u64,
    pub accessed: Option<UnixNanoseconds>,
    pub modified: UnixNanoseconds,
    pub created: Option<UnixNanoseconds>,
    /// Unix permission bits. On Windows they reflect the read-only attribute.
    pub mode: u32,
    pub owner: Owner,
}

impl Metadata {
    pub fn from_file(file: &std::fs::File) -> io::Result<Self> {
        cap_primitives::fs::Metadata::from_file(file).map(Self::from)
    }

    /// Returns whether the file was neither written nor replaced between `self` and `later`.
    pub fn is_same_version(&self, later: &Self) -> bool {
        self.id == later.id && self.size == later.size && self.modified == later.modified
    }

    /// Decided by the mode, so that it also holds for the root user.
    pub fn is_read_only_file(&self) -> bool {
        self.kind == FileKind::File && self.mode & 0o222 == 0
    }
}

impl From<cap_primitives::fs::Metadata> for Metadata {
    fn from(metadata: cap_primitives::fs::Metadata) -> Self {
        let convert = |time: cap_primitives::time::SystemTime| time.into_std().into();
        Self {
            kind: platform::to_file_kind(metadata.file_type()),
            id: FileId { device: metadata.dev(), inode: metadata.ino() },
            size: metadata.len(),
            allocated_bytes: platform::get_allocated_bytes(&metadata),
            link_count: metadata.nlink(),
            accessed: metadata.accessed().ok().map(convert),
            modified: metadata.modified().map_or_default(convert),
            created: metadata.created().ok().map(convert),
            mode: platform::get_mode(&metadata),
            owner: platform::get_owner(&metadata),
        }
    }
}
