//! The private directory of one call. It is created on first use, outside every root.
//!
//! Each directory has a lock file beside it, so that another process can remove what a dead one left.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use bytes::Bytes;
use parking_lot::Mutex;

use super::{Directory, Entry, File, OpenMode, open_or_create, platform};

const LOCK_EXTENSION: &str = "lock";

/// Charged for each file and directory, which bounds their number.
const ENTRY_BYTES: u64 = 4096;

pub struct TemporaryDirectory {
    parent: PathBuf,
    quota: Arc<Quota>,
    storage: Mutex<Storage>,
    /// By the identity of each entry that has a name.
    charges: Mutex<HashMap<(u64, u64), Arc<Charge>>>,
}

enum Storage {
    NotCreated,
    Created { top: Directory, lock_path: PathBuf, _lock: std::fs::File },
    Removed,
}

struct Quota {
    max_bytes: u64,
    used_bytes: AtomicU64,
    was_exceeded: AtomicBool,
}

/// The share of the quota that one entry holds, until it has neither a name nor an open handle.
struct Charge {
    quota: Arc<Quota>,
    content_bytes: Mutex<u64>,
}

#[derive(Clone)]
pub struct TemporaryFile {
    file: File,
    charge: Arc<Charge>,
}

impl TemporaryDirectory {
    /// Performs no I/O.
    pub fn new(parent: PathBuf, max_bytes: u64) -> Arc<Self> {
        let quota = Quota { max_bytes, used_bytes: 0.into(), was_exceeded: false.into() }.into();
        let storage = Mutex::new(Storage::NotCreated);
        Arc::new(Self { parent, quota, storage, charges: Mutex::default() })
    }

    /// Returns the top directory, which the first call creates.
    pub fn open(&self) -> io::Result<Directory> {
        let mut storage = self.storage.lock();
        if matches!(*storage, Storage::NotCreated) {
            *storage = create_storage(&self.parent)?;
        }
        match &*storage {
            Storage::Created { top, .. } => Ok(top.clone()),
            _ => Err(ErrorKind::NotFound.into()),
        }
    }

    /// Removes the directory for good. After a failure, [`remove_abandoned_directories`] retries.
    pub fn remove(&self) {
        let storage = std::mem::replace(&mut *self.storage.lock(), Storage::Removed);
        if let Storage::Created { top, lock_path, _lock } = storage {
            // Windows cannot remove an open directory.
            drop(top);
            _ = remove_storage(&lock_path);
        }
    }

    /// Returns whether an operation has failed because of `max_bytes`.
    pub fn was_quota_exceeded(&self) -> bool {
        self.quota.was_exceeded.load(Ordering::Relaxed)
    }

    pub fn create_directory(&self, entry: &Entry) -> io::Result<()> {
        let charge = Charge::new(&self.quota)?;
        entry.create_directory()?;
        self.charges.lock().insert(identify(entry)?, charge);
        Ok(())
    }

    pub fn create_file(&self, entry: &Entry) -> io::Result<TemporaryFile> {
        let charge = Charge::new(&self.quota)?;
        let file = entry.open_file(OpenMode::CreateNew)?;
        self.charges.lock().insert(identify(entry)?, charge.clone());
        Ok(TemporaryFile { file, charge })
    }

    pub fn open_file(&self, entry: &Entry) -> io::Result<TemporaryFile> {
        let file = entry.open_file(OpenMode::Write)?;
        let charge = self.charges.lock().get(&identify(entry)?).cloned();
        Ok(TemporaryFile { file, charge: charge.ok_or(ErrorKind::NotFound)? })
    }

    /// Runs `operation`, and releases the charge of `entry` if that has removed or replaced it.
    pub fn displace(
        &self,
        entry: &Entry,
        operation: impl FnOnce(&Entry) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut charges = self.charges.lock();
        let previous = identify(entry).ok();
        operation(entry)?;
        if let Some(previous) = previous
            && identify(entry).ok() != Some(previous)
        {
            charges.remove(&previous);
        }
        Ok(())
    }
}

impl Drop for TemporaryDirectory {
    fn drop(&mut self) {
        self.remove();
    }
}

impl Quota {
    fn reserve(&self, bytes: u64) -> io::Result<()> {
        let add = |used: u64| used.checked_add(bytes).filter(|total| *total <= self.max_bytes);
        if self.used_bytes.try_update(Ordering::Relaxed, Ordering::Relaxed, add).is_err() {
            self.was_exceeded.store(true, Ordering::Relaxed);
            return Err(ErrorKind::StorageFull.into());
        }
        Ok(())
    }

    fn release(&self, bytes: u64) {
        self.used_bytes.fetch_sub(bytes, Ordering::Relaxed);
    }
}

impl Charge {
    fn new(quota: &Arc<Quota>) -> io::Result<Arc<Self>> {
        quota.reserve(ENTRY_BYTES)?;
        Ok(Arc::new(Self { quota: quota.clone(), content_bytes: Mutex::new(0) }))
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.quota.release(ENTRY_BYTES + *self.content_bytes.get_mut());
    }
}

impl TemporaryFile {
    /// Returns the file, for reading only: a write through it would not be charged.
    pub fn as_file(&self) -> &File {
        &self.file
    }

    /// Writes `bytes` at `offset`, or at the end if that is `None`.
    pub fn write(&self, offset: Option<u64>, bytes: Bytes) -> io::Result<()> {
        let mut size = self.charge.content_bytes.lock();
        let offset = offset.unwrap_or(*size);
        let new_size = offset.saturating_add(bytes.len() as u64).max(*size);
        self.charge.quota.reserve(new_size - *size)?;
        *size = new_size;
        self.file.write_at(offset, bytes)
    }

    pub fn set_size(&self, new_size: u64) -> io::Result<()> {
        let mut size = self.charge.content_bytes.lock();
        self.charge.quota.reserve(new_size.saturating_sub(*size))?;
        *size = new_size.max(*size);
        self.file.set_size(new_size)?;
        self.charge.quota.release(*size - new_size);
        *size = new_size;
        Ok(())
    }
}

/// Removes the temporary directories in `parent` whose process has died.
pub fn remove_abandoned_directories(parent: &Path) {
    for entry in std::fs::read_dir(parent).into_iter().flatten().flatten() {
        let lock_path = entry.path();
        if lock_path.extension().is_some_and(|extension| extension == LOCK_EXTENSION)
            && let Ok(lock) = std::fs::File::options().write(true).open(&lock_path)
            && lock.try_lock().is_ok()
        {
            _ = remove_storage(&lock_path);
        }
    }
}

fn create_storage(parent: &Path) -> io::Result<Storage> {
    remove_abandoned_directories(parent);
    let path = parent.join(format!("{:016x}", getrandom::u64().map_err(io::Error::other)?));
    let lock_path = path.with_extension(LOCK_EXTENSION);
    let lock = loop {
        let lock = open_or_create(&lock_path)?;
        lock.lock()?;
        // Until it was locked, another process could take the file for an abandoned one.
        if lock_path.exists() {
            break lock;
        }
    };
    platform::create_private_directory(&path)?;
    Ok(Storage::Created { top: Directory::preopen(&path, true)?, lock_path, _lock: lock })
}

fn remove_storage(lock_path: &Path) -> io::Result<()> {
    let (parent, name) =
        lock_path.parent().zip(lock_path.file_stem()).ok_or(ErrorKind::InvalidInput)?;
    Entry::new(&Directory::preopen(parent, true)?, name).remove_tree()?;
    std::fs::remove_file(lock_path)
}

fn identify(entry: &Entry) -> io::Result<(u64, u64)> {
    entry.hash_metadata().map(|hash| (hash.lower, hash.upper))
}
