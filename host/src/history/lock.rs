//! The locks that serialize writers across processes, wherever their roots overlap.
//!
//! For each root a writer takes `gate` and then `lock` in the root's history directory, and releases
//! `gate`, so that a process that re-locks in a loop cannot starve a waiter. It then takes a lock for
//! the root's path exclusively, and one for each ancestor shared. A writer in `box` and one in
//! `box/child` therefore conflict on the lock of `box`. Every process locks in the same order.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::root_history::hash_path;
use crate::fs::{Metadata, open_or_create};

const LOCK_FILE: &str = "lock";
const GATE_FILE: &str = "gate";
const POLL_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq, Eq)]
enum LockKind {
    /// Exclusive, and released as soon as the next lock is held.
    Gate,
    Exclusive,
    Shared,
}

/// The locks that a writer needs, in order.
pub struct LockSet {
    locks: Vec<(PathBuf, LockKind)>,
    /// The unlocked files of the previous holder, which saves opening them for each call.
    idle_files: Arc<Mutex<Vec<File>>>,
}

/// Released when it is dropped, or when the process dies.
pub struct HeldLocks {
    files: Vec<File>,
    idle_files: Arc<Mutex<Vec<File>>>,
}

impl LockSet {
    /// `roots` maps the path of each root to its history directory.
    pub fn new(roots: &BTreeMap<&Path, &Path>, lock_directory: &Path) -> Self {
        let mut locks = Vec::new();
        let mut path_locks = BTreeMap::new();
        for (&root_path, history_directory) in roots {
            locks.push((history_directory.join(GATE_FILE), LockKind::Gate));
            locks.push((history_directory.join(LOCK_FILE), LockKind::Exclusive));
            path_locks.extend(root_path.ancestors().map(|ancestor| (ancestor, LockKind::Shared)));
        }
        path_locks.extend(roots.keys().map(|&root_path| (root_path, LockKind::Exclusive)));
        for (path, kind) in path_locks {
            locks.push((lock_directory.join(hash_path(path)), kind));
        }
        Self { locks, idle_files: Arc::default() }
    }

    /// Waits for every lock. Dropping the future releases those that it holds.
    pub async fn acquire(&self) -> io::Result<HeldLocks> {
        let held = self.open_files()?;
        for index in 0..self.locks.len() {
            while !self.try_lock(&held, index)? {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
        Ok(held)
    }

    /// Returns `None` if another process holds one of the locks.
    pub fn try_acquire(&self) -> io::Result<Option<HeldLocks>> {
        let held = self.open_files()?;
        for index in 0..self.locks.len() {
            if !self.try_lock(&held, index)? {
                return Ok(None);
            }
        }
        Ok(Some(held))
    }

    fn open_files(&self) -> io::Result<HeldLocks> {
        let mut files = std::mem::take(&mut *self.idle_files.lock());
        // A lock on a file that the user has deleted would exclude nobody. Each directory of lock
        // files holds an exclusive one.
        let is_linked =
            |file| Metadata::from_file(file).is_ok_and(|metadata| metadata.link_count > 0);
        let is_stale = |(file, (_, kind)): (_, &(PathBuf, LockKind))| {
            *kind == LockKind::Exclusive && !is_linked(file)
        };
        if files.is_empty() || files.iter().zip(&self.locks).any(is_stale) {
            files = self
                .locks
                .iter()
                .map(|(path, _)| open_or_create(path))
                .collect::<io::Result<_>>()?;
        }
        Ok(HeldLocks { files, idle_files: self.idle_files.clone() })
    }

    fn try_lock(&self, held: &HeldLocks, index: usize) -> io::Result<bool> {
        let file = &held.files[index];
        let is_shared = self.locks[index].1 == LockKind::Shared;
        match if is_shared { file.try_lock_shared() } else { file.try_lock() } {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(false),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        if index > 0 && self.locks[index - 1].1 == LockKind::Gate {
            held.files[index - 1].unlock()?;
        }
        Ok(true)
    }
}

impl Drop for HeldLocks {
    fn drop(&mut self) {
        // Windows fails to unlock a file that is not locked. Closing the files releases them too.
        if self.files.iter().rev().all(|file| file.unlock().is_ok()) {
            *self.idle_files.lock() = std::mem::take(&mut self.files);
        }
    }
}

/// Locks one history directory alone, for maintenance. Returns `None` if a writer holds it.
pub fn try_lock_history(history_directory: &Path) -> Option<File> {
    let file = open_or_create(&history_directory.join(LOCK_FILE)).ok()?;
    file.try_lock().ok()?;
    Some(file)
}

pub fn is_unlocked(history_directory: &Path) -> bool {
    try_lock_history(history_directory).is_some()
}
