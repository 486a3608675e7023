//! Ties a stored history to a directory rather than to its path.
//!
//! A history is stored under the hash of its root's path, beside an `owner.json` that identifies the
//! directory. When another directory appears at that path, the segments are moved aside. When a
//! directory appears at a new path, its segments follow it.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::lock::is_unlocked;
use super::root_history::RootHistory;
use crate::fs::{Directory, Entry, UnixNanoseconds, platform, write_atomically};

const OWNER_FILE: &str = "owner.json";
const VERSION: u32 = 1;

/// What distinguishes a directory from a later one at its path. Device numbers are omitted because
/// they change between boots.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct DirectoryIdentity {
    /// `None` where the filesystem assigns new numbers at each mount.
    inode: Option<u64>,
    created: Option<UnixNanoseconds>,
}

impl DirectoryIdentity {
    pub fn from_path(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        #[cfg(unix)]
        let inode = Some(std::os::unix::fs::MetadataExt::ino(&metadata));
        #[cfg(not(unix))]
        let inode = None;
        Ok(Self { inode, created: metadata.created().ok().map(UnixNanoseconds::from) })
    }

    fn to_stable(self, path: &Path) -> Self {
        const VOLUME_ROOT_INODE: u64 = 1;
        if platform::has_stable_inodes(path) {
            return self;
        }
        // exFAT stores no times for its top directory, and reports the time of the mount.
        Self {
            inode: None,
            created: self.created.filter(|_| self.inode != Some(VOLUME_ROOT_INODE)),
        }
    }

    /// An inode number alone is reused, and repeats across filesystems.
    fn is_unique(&self) -> bool {
        self.created.is_some_and(|created| created != SystemTime::UNIX_EPOCH.into())
    }
}

#[derive(Serialize, Deserialize)]
struct Owner {
    version: u32,
    identity: DirectoryIdentity,
    /// Every path at which the directory was served, the latest last.
    paths: Vec<PathBuf>,
}

/// Returns the paths under which the calls in `history` name their root, or `None` if `history`
/// belongs to another directory than the one at `root_path`.
pub fn list_root_paths(history: &RootHistory, root_path: &Path) -> Option<Vec<PathBuf>> {
    match read_owner(history) {
        Some(owner) => is_owned_by(&owner, root_path).then_some(owner.paths),
        None => Some(vec![root_path.to_owned()]),
    }
}

/// Makes `history` that of the directory that is at `root_path` now. The caller holds its lock.
/// Segments without an owner, as version 0.1.0 left them, are adopted.
pub fn claim_history(history: &RootHistory, root_path: &Path) -> io::Result<()> {
    let current_owner = read_owner(history);
    if current_owner.as_ref().is_some_and(|owner| is_owned_by(owner, root_path)) {
        return Ok(());
    }
    platform::copy_up_overlay_directory(root_path);
    let identity = DirectoryIdentity::from_path(root_path)?.to_stable(root_path);
    if let Some(owner) = current_owner {
        let suffix = format!("{:08x}", getrandom::u32().map_err(io::Error::other)?);
        let orphan = RootHistory::at(history.directory.with_added_extension(suffix));
        write_owner(&orphan, &owner)?;
        move_segments(history, &orphan)?;
    }
    let mut paths = Vec::new();
    if let Some((previous, owner)) = find_moved_history(history, identity) {
        paths = owner.paths;
        paths.retain(|path| path != root_path);
        move_segments(&previous, history)?;
        fs::remove_file(previous.directory.join(OWNER_FILE))?;
    }
    paths.push(root_path.to_owned());
    write_owner(history, &Owner { version: VERSION, identity, paths })
}

/// Returns the histories of the directories that were at the path of `history` before.
pub fn list_orphans(history: &RootHistory) -> impl Iterator<Item = RootHistory> {
    list_siblings(history)
        .filter(|sibling| sibling.directory.file_stem() == history.directory.file_name())
}

fn list_siblings(history: &RootHistory) -> impl Iterator<Item = RootHistory> {
    let entries = history.directory.parent().and_then(|parent| fs::read_dir(parent).ok());
    let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| *path != history.directory).map(RootHistory::at)
}

/// A filesystem snapshot has the identity of its original, which is then still at its own path.
fn find_moved_history(
    history: &RootHistory,
    identity: DirectoryIdentity,
) -> Option<(RootHistory, Owner)> {
    if !identity.is_unique() {
        return None;
    }
    list_siblings(history).find_map(|sibling| {
        let owner = read_owner(&sibling).filter(|owner| owner.identity == identity)?;
        let is_orphan = sibling.directory.extension().is_some();
        let has_moved = is_orphan || !is_owned_by(&owner, owner.paths.last()?);
        (has_moved && is_unlocked(&sibling.directory)).then_some((sibling, owner))
    })
}

fn is_owned_by(owner: &Owner, path: &Path) -> bool {
    DirectoryIdentity::from_path(path)
        .is_ok_and(|identity| identity.to_stable(path) == owner.identity)
}

fn read_owner(history: &RootHistory) -> Option<Owner> {
    let bytes = fs::read(history.directory.join(OWNER_FILE)).ok()?;
    serde_json::from_slice(&bytes).ok().filter(|owner: &Owner| owner.version == VERSION)
}

fn write_owner(history: &RootHistory, owner: &Owner) -> io::Result<()> {
    write_atomically(&history.directory.join(OWNER_FILE), &[&serde_json::to_vec(owner)?])
}

fn move_segments(from: &RootHistory, to: &RootHistory) -> io::Result<()> {
    let destination = Directory::preopen(&to.directory, true)?;
    for segment_id in from.list_segments() {
        from.get_segment_entry(segment_id)?
            .rename(&Entry::new(&destination, segment_id.to_string()))?;
    }
    Ok(())
}
