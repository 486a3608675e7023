//! The history of all of a server's roots: locking, recovery and purging.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::error::{Error, Result};
use super::lock::{HeldLocks, LockSet};
use super::log::segment::SegmentLog;
use super::ownership::{DirectoryIdentity, claim_history, list_orphans, list_root_paths};
use super::retention::{self, Retention};
use super::rollback::recover_log;
use super::root_history::RootHistory;
use crate::roots::Roots;

/// Beside the history directory.
const LOCK_DIRECTORY: &str = "locks";

/// The stored calls of a server's roots.
pub struct History {
    pub(super) roots: Arc<Roots>,
    /// By root index.
    pub(super) root_histories: Vec<RootHistory>,
    pub(super) retention: Retention,
    directory: PathBuf,
    write_locks: LockSet,
    /// By root index: the directory for which the history was last claimed.
    claimed_identities: Mutex<Vec<Option<DirectoryIdentity>>>,
}

/// The exclusive right, among all processes, to write in the writable roots.
pub struct WriteLock {
    pub(super) history: Arc<History>,
    /// By root index: the newest log of each writable root that exists.
    pub(super) logs: Vec<Option<SegmentLog>>,
    _held_locks: HeldLocks,
}

impl History {
    /// Refers to the history of `roots` under `directory`, without accessing it.
    pub fn new(directory: PathBuf, roots: Arc<Roots>, retention: Retention) -> Arc<Self> {
        let root_histories: Vec<_> =
            roots.iter().map(|root| RootHistory::for_root(&directory, &root.path)).collect();
        let write_locks =
            build_lock_set(&directory, &roots, &root_histories, |index| roots[index].is_writable);
        let claimed_identities = Mutex::new(vec![None; roots.len()]);
        Arc::new(Self {
            roots,
            root_histories,
            retention,
            directory,
            write_locks,
            claimed_identities,
        })
    }

    /// Waits for the other writers, and rolls back any call that one of them left unfinished.
    ///
    /// # Errors
    ///
    /// [`Error::LogWriteFailed`] if a lock file or a log cannot be opened.
    pub async fn acquire_write_lock(self: &Arc<Self>) -> Result<WriteLock> {
        let held_locks = self.write_locks.acquire().await.map_err(Error::from_log_error)?;
        let logs = (0..self.roots.len()).map(|root_index| self.open_current_log(root_index));
        let logs = logs.collect::<io::Result<_>>().map_err(Error::from_log_error)?;
        Ok(WriteLock { history: self.clone(), logs, _held_locks: held_locks })
    }

    /// Rolls back the calls that dead processes left unfinished. A locked root is skipped, since
    /// the lock's holder has done that. An error is logged, and the next write retries.
    pub fn recover(&self) {
        self.recover_roots(|root_index| self.root_histories[root_index].directory.exists());
    }

    /// As [`Self::recover`], and also finds the history of a root that was renamed. A write does
    /// that by itself.
    pub fn follow_renamed_roots(&self) {
        self.recover_roots(|_| self.directory.exists());
    }

    /// Deletes every stored call of the roots, and of earlier directories at their paths.
    ///
    /// # Errors
    ///
    /// The first failure to lock the roots or to remove something. All else is still removed.
    pub async fn purge(&self) -> io::Result<()> {
        let locks = build_lock_set(&self.directory, &self.roots, &self.root_histories, |_| true);
        let _held_locks = locks.acquire().await?;
        let mut result = Ok(());
        for (root, root_history) in self.roots.iter().zip(&self.root_histories) {
            // This collects what the directory stored under an earlier path.
            _ = claim_history(root_history, &root.path);
            result = result.and(root_history.purge());
            for orphan in list_orphans(root_history) {
                result = result.and(orphan.purge());
            }
        }
        result
    }

    /// Applies the retention limits to the history of every root, on another thread.
    pub fn prune_in_background(&self) {
        retention::prune_in_background(&self.directory, self.retention);
    }

    fn recover_roots(&self, should_recover: impl Fn(usize) -> bool) {
        for root_index in 0..self.roots.len() {
            if !self.roots[root_index].is_writable || !should_recover(root_index) {
                continue;
            }
            let locks =
                build_lock_set(&self.directory, &self.roots, &self.root_histories, |index| {
                    index == root_index
                });
            let result = locks.try_acquire().and_then(|held_locks| match held_locks {
                Some(_held_locks) => self.open_current_log(root_index).map(drop),
                None => Ok(()),
            });
            if let Err(error) = result {
                tracing::warn!("cannot check the history for an unfinished call: {error}");
            }
        }
    }

    /// Returns `None` for a root that is read-only or missing. The caller holds the root's lock.
    fn open_current_log(&self, root_index: usize) -> io::Result<Option<SegmentLog>> {
        let root = &self.roots[root_index];
        let Some(identity) =
            DirectoryIdentity::from_path(&root.path).ok().filter(|_| root.is_writable)
        else {
            return Ok(None);
        };
        let root_history = &self.root_histories[root_index];
        // Had another directory claimed the history in between, the cached segment would be gone.
        if self.claimed_identities.lock()[root_index] == Some(identity)
            && let Some(log) = root_history.reopen_cached_log()
        {
            return Ok(Some(log));
        }
        claim_history(root_history, &root.path)?;
        self.claimed_identities.lock()[root_index] = Some(identity);

        let mut log = root_history.open_newest_log()?;
        if log.has_unfinished_call() {
            let earlier_paths = list_root_paths(root_history, &root.path).unwrap_or_default();
            let locate_root = |path: &Path| {
                earlier_paths.iter().any(|earlier| earlier == path).then_some(&*root.path)
            };
            recover_log(&mut log, &root_history.directory, locate_root)?;
        }
        if !log.accepts_calls() {
            log = root_history.open_next_log(&log)?;
            self.prune_in_background();
        }
        Ok(Some(log))
    }
}

fn build_lock_set(
    history_directory: &Path,
    roots: &Roots,
    root_histories: &[RootHistory],
    is_included: impl Fn(usize) -> bool,
) -> LockSet {
    let indices = (0..roots.len()).filter(|&index| is_included(index));
    let directories = indices.map(|index| (&*roots[index].path, &*root_histories[index].directory));
    LockSet::new(&directories.collect(), &history_directory.with_file_name(LOCK_DIRECTORY))
}
