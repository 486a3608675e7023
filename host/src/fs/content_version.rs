//! Detects whether the content of a file, or the entries of a directory, have changed.

use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cap_primitives::fs::{self as cap, FollowSymlinks};

use super::entry::Entry;
use super::file::File;
use super::metadata::{FileId, Metadata, UnixNanoseconds};

/// Exceeds one tick of the clock that the kernel stamps files with.
const FINE_TIMESTAMP_MARGIN: Duration = Duration::from_millis(30);
/// Exceeds the two-second resolution of FAT.
const COARSE_TIMESTAMP_MARGIN: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContentVersion {
    pub id: FileId,
    pub size: u64,
    modified: SystemTime,
    /// The ctime, which unlike the mtime cannot be set back.
    changed: SystemTime,
}

impl ContentVersion {
    fn from_metadata(metadata: cap::Metadata) -> io::Result<Self> {
        let modified = metadata.modified()?.into_std();
        let changed = get_change_time(&metadata).unwrap_or(modified);
        let Metadata { id, size, .. } = metadata.into();
        Ok(Self { id, size, modified, changed })
    }

    /// Omits the device, whose number can change at a reboot.
    pub fn to_bytes(&self) -> [[u8; 16]; 4] {
        let [modified, changed] =
            [self.modified, self.changed].map(|time| UnixNanoseconds::from(time).0);
        [self.id.inode.into(), self.size.into(), modified, changed].map(i128::to_le_bytes)
    }

    /// Returns whether every change at or after `time` results in a different version.
    pub fn is_settled_at(&self, time: SystemTime) -> bool {
        let is_coarse =
            self.changed.duration_since(UNIX_EPOCH).unwrap_or_default().subsec_nanos() == 0;
        let margin = if is_coarse { COARSE_TIMESTAMP_MARGIN } else { FINE_TIMESTAMP_MARGIN };
        time.duration_since(self.changed).is_ok_and(|age| age > margin)
    }
}

impl Entry {
    pub fn get_version(&self) -> io::Result<ContentVersion> {
        let metadata = cap::stat(self.directory.get_handle(), &self.path, FollowSymlinks::No)?;
        ContentVersion::from_metadata(metadata)
    }
}

impl File {
    pub fn get_version(&self) -> io::Result<ContentVersion> {
        ContentVersion::from_metadata(cap::Metadata::from_file(self.get_handle())?)
    }
}

#[cfg(unix)]
fn get_change_time(metadata: &cap::Metadata) -> Option<SystemTime> {
    use cap::MetadataExt;

    let seconds = metadata.ctime().try_into().ok()?;
    UNIX_EPOCH.checked_add(Duration::new(seconds, metadata.ctime_nsec().try_into().ok()?))
}

#[cfg(not(unix))]
fn get_change_time(_metadata: &cap::Metadata) -> Option<SystemTime> {
    None
}
