//! Moves content between a root and its history directory, which may be on another filesystem.
//!
//! Content always leaves its name by an atomic rename on the root's own filesystem: straight into
//! the store if that is possible, and otherwise to a hidden sibling, where it is *parked*. Only then
//! is it copied, so no write of another program can fall between a check and a removal.
//!
//! Invariant: a backup in the store or in the parked position is complete. A copy has the suffix
//! `.partial` until it is.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{LazyLock, OnceLock};

use file_manager_policy::{FileKind, STAGED_PREFIX, split_path};

use super::log::format::{Backup, BackupId, CallId};
use crate::fs::{Directory, DirectoryCache, Entry, Interrupt, OpenWriters};

impl BackupId {
    /// Returns an ID that no process has used.
    pub(super) fn generate(segment_id: CallId) -> Self {
        static COUNTER: LazyLock<AtomicU64> =
            LazyLock::new(|| getrandom::u64().expect("the OS provides randomness").into());
        Self(format!("{segment_id}/{:016x}", COUNTER.fetch_add(1, Ordering::Relaxed)))
    }

    /// Returns the hidden name that this content has in a root while it is staged or parked.
    pub(super) fn to_staged_name(&self) -> String {
        [STAGED_PREFIX, split_path(&self.0).1].concat()
    }
}

/// Where content went when it left its name.
#[derive(Clone)]
pub struct DisplacedEntry {
    pub entry: Entry,
    pub is_parked: bool,
}

#[derive(Default)]
pub struct BackupStore {
    directory: PathBuf,
    /// Opened on first use, since many calls make no backup.
    handles: OnceLock<DirectoryCache>,
}

/// In each function, `entry` is the name in the root that the backup belongs to.
impl BackupStore {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, handles: OnceLock::new() }
    }

    pub fn get_entry(&self, id: &BackupId) -> io::Result<Entry> {
        let open = || Directory::preopen(&self.directory, true).map(DirectoryCache::new);
        let handles = match self.handles.get() {
            Some(handles) => handles,
            None => open().map(|handles| self.handles.get_or_init(|| handles))?,
        };
        handles.get_entry(&id.0)
    }

    /// Returns where the backup is, preferring a parked one. It may have been pruned.
    pub fn locate(&self, id: &BackupId, entry: &Entry) -> Option<DisplacedEntry> {
        let parked = entry.with_name(id.to_staged_name());
        if exists(&parked) {
            return Some(DisplacedEntry { entry: parked, is_parked: true });
        }
        let stored = self.get_entry(id).ok().filter(exists)?;
        Some(DisplacedEntry { entry: stored, is_parked: false })
    }

    /// Renames `source` into the store, or parks it beside `entry`.
    pub fn displace(
        &self,
        source: &Entry,
        entry: &Entry,
        id: &BackupId,
    ) -> io::Result<DisplacedEntry> {
        self.place_backup(entry, id, |backup| source.rename(backup))
    }

    /// Atomically replaces `entry` by `source`, and makes the replaced content the backup `id`.
    pub fn swap(&self, source: &Entry, entry: &Entry, id: &BackupId) -> io::Result<DisplacedEntry> {
        match source.exchange(entry) {
            Ok(()) => self.displace(source, entry, id).inspect_err(|_| _ = source.exchange(entry)),
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                self.rename_over(source, entry, id)
            }
            Err(error) => Err(error),
        }
    }

    /// As [`Self::swap`], but the replaced content never appears under the name of `source`.
    pub fn rename_over(
        &self,
        source: &Entry,
        entry: &Entry,
        id: &BackupId,
    ) -> io::Result<DisplacedEntry> {
        let is_directory = source.require_metadata()?.kind == FileKind::Directory;
        if !is_directory
            && let Ok(link) = self.place_backup(entry, id, |backup| entry.hard_link(backup))
        {
            source.rename_replacing(entry).inspect_err(|_| _ = link.entry.remove_file())?;
            return Ok(link);
        }
        // Without hard links the name is vacant for a moment.
        let displaced = self.displace(entry, entry, id)?;
        source.rename(entry).inspect_err(|_| _ = displaced.entry.rename(entry))?;
        Ok(displaced)
    }

    /// Copies a parked backup into the store, and then removes it from the root. After an error it
    /// is still parked.
    pub fn evacuate(
        &self,
        parked: &Entry,
        id: &BackupId,
        interrupt: &Interrupt,
        open_writers: OpenWriters,
    ) -> io::Result<()> {
        let stored = self.get_entry(id)?;
        if !exists(&stored) {
            parked.check_removable(interrupt)?;
            copy_atomically(parked, &stored, interrupt, open_writers)?;
        }
        // The backup is complete, so the change stands. What is left here is hidden and unused.
        if let Err(error) = parked.drain_into(&stored) {
            tracing::warn!("cannot remove all of {}: {error}", parked.name().display());
            _ = parked.rename(&parked.with_name(format!("{}.undrained", id.to_staged_name())));
        }
        Ok(())
    }

    /// Calls `publish` with the content of `backup` on the filesystem of `entry`, copying it there
    /// if `publish` fails with `CrossesDevices`. On success the store no longer holds it.
    pub fn restore<T>(
        &self,
        backup: &Backup,
        entry: &Entry,
        interrupt: &Interrupt,
        publish: impl Fn(&Entry) -> io::Result<T>,
    ) -> io::Result<T> {
        let source = self.locate(&backup.id, entry).ok_or(ErrorKind::NotFound)?.entry;
        match publish(&source) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {}
            result => return result,
        }
        let staged = entry.with_name(backup.id.to_staged_name());
        let is_unchanged = source.require_metadata()?.size == backup.fingerprint.size;
        copy_atomically(&source, &staged, interrupt, OpenWriters::Ignore)?;
        if backup.fingerprint.kind == FileKind::File && is_unchanged {
            // The filesystem of the history may store coarser times.
            _ = staged.restore_mtime(backup.fingerprint.modified);
        }
        let published = publish(&staged).inspect_err(|_| _ = remove_atomically(&staged))?;
        _ = remove_atomically(&source);
        Ok(published)
    }

    /// Removes the incomplete copies that a crash may have left.
    pub fn remove_partial_copies(&self, id: &BackupId, entry: &Entry) -> io::Result<()> {
        if let Ok(stored) = self.get_entry(id) {
            get_partial_entry(&stored).remove_tree()?;
        }
        get_partial_entry(&entry.with_name(id.to_staged_name())).remove_tree()
    }

    /// Has `create` make the backup in the store, or else in the parked position.
    fn place_backup(
        &self,
        entry: &Entry,
        id: &BackupId,
        create: impl Fn(&Entry) -> io::Result<()>,
    ) -> io::Result<DisplacedEntry> {
        if let Ok(stored) = self.get_entry(id)
            && create(&stored).is_ok()
        {
            return Ok(DisplacedEntry { entry: stored, is_parked: false });
        }
        let parked = entry.with_name(id.to_staged_name());
        create(&parked)?;
        Ok(DisplacedEntry { entry: parked, is_parked: true })
    }
}

fn exists(entry: &Entry) -> bool {
    entry.require_metadata().is_ok()
}

fn get_partial_entry(entry: &Entry) -> Entry {
    entry.with_name(format!("{}.partial", entry.name().display()))
}

fn copy_atomically(
    source: &Entry,
    destination: &Entry,
    interrupt: &Interrupt,
    open_writers: OpenWriters,
) -> io::Result<()> {
    let partial = get_partial_entry(destination);
    partial.remove_tree()?;
    source.copy_tree(&partial, interrupt, open_writers)?;
    partial.rename(destination).inspect_err(|_| _ = partial.remove_tree())
}

/// Renames a backup out of use, and returns what remains to be removed.
pub fn retire_backup(entry: &Entry) -> io::Result<Entry> {
    let partial = get_partial_entry(entry);
    partial.remove_tree()?;
    entry.rename(&partial)?;
    Ok(partial)
}

pub fn remove_atomically(entry: &Entry) -> io::Result<()> {
    retire_backup(entry)?.remove_tree()
}
