//! The names of the symlinks directly in a directory, kept current without listing it at each use.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use super::platform::DirectoryWatch;

/// On FAT, two changes within this interval can leave the same mtime.
const MTIME_GRANULARITY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct SymlinkCache(Mutex<Option<Snapshot>>);

struct Snapshot {
    names: BTreeSet<String>,
    stamp: DirectoryStamp,
    /// Whether any later change is certain to change `stamp`.
    is_stamp_reliable: bool,
    watch: Option<DirectoryWatch>,
}

#[derive(Clone, Copy, PartialEq)]
struct DirectoryStamp {
    modified: SystemTime,
    /// Differs if the directory was replaced.
    created: Option<SystemTime>,
}

impl SymlinkCache {
    /// Returns the UTF-8 names of the symlinks that are in `directory` now. `directory` must be the
    /// same at each call. A missing directory has none.
    ///
    /// # Errors
    ///
    /// If `directory` cannot be listed.
    pub fn list_symlinks(&self, directory: &Path) -> io::Result<Vec<String>> {
        let metadata = match fs::metadata(directory) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            result => result?,
        };
        let stamp =
            DirectoryStamp { modified: metadata.modified()?, created: metadata.created().ok() };
        let mut cached = self.0.lock();
        if let Some(snapshot) = &mut *cached
            && snapshot.try_update(directory, stamp)
        {
            return Ok(snapshot.names.iter().cloned().collect());
        }
        // Closing a watch takes milliseconds, so a process that makes one call opens none.
        let watch =
            cached.take().and_then(|stale| DirectoryWatch::start(directory, stale.watch).ok());
        let snapshot = cached.insert(Snapshot::read(directory, stamp, watch)?);
        Ok(snapshot.names.iter().cloned().collect())
    }
}

impl Snapshot {
    fn read(
        directory: &Path,
        stamp: DirectoryStamp,
        watch: Option<DirectoryWatch>,
    ) -> io::Result<Self> {
        let is_stamp_reliable = stamp.modified.elapsed().is_ok_and(|age| age > MTIME_GRANULARITY);
        let mut names = BTreeSet::new();
        for entry in fs::read_dir(directory)? {
            let entry = entry?;
            if entry.file_type().is_ok_and(|file_type| file_type.is_symlink()) {
                names.extend(entry.file_name().into_string());
            }
        }
        Ok(Self { names, stamp, is_stamp_reliable, watch })
    }

    /// Returns false if the directory has to be listed again.
    fn try_update(&mut self, directory: &Path, stamp: DirectoryStamp) -> bool {
        let Some(watch) = &self.watch else { return self.is_stamp_reliable && stamp == self.stamp };
        let Ok(changed_names) = watch.drain_changed_names() else { return false };
        // A watch misses the changes that another machine makes to a network filesystem.
        let has_unreported_change = changed_names.is_empty() && stamp != self.stamp;
        if has_unreported_change || stamp.created != self.stamp.created {
            return false;
        }
        for name in changed_names {
            if directory.join(&name).is_symlink() {
                self.names.insert(name);
            } else {
                self.names.remove(&name);
            }
        }
        self.stamp = stamp;
        true
    }
}
