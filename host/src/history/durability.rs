//! Syncs committed calls to disk shortly after their replies, so that no reply waits for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{LazyLock, mpsc};
use std::thread::{self, Thread};
use std::time::Duration;
use std::{io, mem};

use file_manager_policy::{FileKind, RootPath};
use parking_lot::Mutex;

use super::log::format::Step;
use super::log::segment::LOG_FILE;
use crate::fs::{Directory, DirectoryCache, OpenMode, SyncBatch, platform};
use crate::roots::Roots;

/// Gathers a burst of calls into one sync.
const SYNC_DELAY: Duration = Duration::from_millis(300);

const EXIT_SYNC_TIMEOUT: Duration = Duration::from_secs(5);

/// Beyond this many paths, syncing their whole filesystem is cheaper where the OS can do that.
const MAX_PATH_COUNT: usize = 16;

/// The paths that are not yet durable, by the root or segment directory that they are relative to.
static PENDING: Mutex<BTreeMap<PathBuf, BTreeSet<String>>> = Mutex::new(BTreeMap::new());

/// Held during a sync, so that an exit waits for one that has begun.
static SYNCING: Mutex<()> = Mutex::new(());

pub fn schedule_sync<'a>(
    segment_path: PathBuf,
    roots: &Roots,
    steps: impl Iterator<Item = &'a Step>,
) {
    static SYNC_THREAD: LazyLock<Thread> =
        LazyLock::new(|| thread::spawn(run_sync_loop).thread().clone());
    let mut pending = PENDING.lock();
    let was_idle = pending.is_empty();
    pending.entry(segment_path).or_insert_with(|| [String::new(), LOG_FILE.into()].into());
    for path in steps.flat_map(Step::changed_paths) {
        let paths = pending.entry(roots[path.root_index()].path.clone()).or_default();
        if !needs_filesystem_sync(paths) {
            paths.insert(path.as_str().into());
            paths.extend(path.parent().as_ref().map(RootPath::as_str).map(String::from));
        }
    }
    if was_idle {
        SYNC_THREAD.unpark();
    }
}

/// Makes every committed call durable, or logs why it cannot. Gives up after a few seconds, so that a
/// stalled mount does not keep the process from exiting.
pub fn sync_before_exit() {
    if PENDING.lock().is_empty() && !SYNCING.is_locked() {
        return;
    }
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        sync_pending_changes();
        _ = sender.send(());
    });
    _ = receiver.recv_timeout(EXIT_SYNC_TIMEOUT);
}

fn sync_pending_changes() {
    let _guard = SYNCING.lock();
    let pending = mem::take(&mut *PENDING.lock());
    for (directory, paths) in pending {
        let result = Directory::preopen(&directory, true)
            .and_then(|base| sync_paths(&DirectoryCache::new(base), &paths));
        if let Err(error) = result
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!("cannot sync {}: {error}", directory.display());
        }
    }
}

fn run_sync_loop() {
    loop {
        thread::park();
        thread::sleep(SYNC_DELAY);
        sync_pending_changes();
    }
}

fn needs_filesystem_sync(paths: &BTreeSet<String>) -> bool {
    platform::CAN_SYNC_FILESYSTEM && paths.len() > MAX_PATH_COUNT
}

/// A path that a later call has removed, or that the user cannot open, is skipped.
fn sync_paths(base: &DirectoryCache, paths: &BTreeSet<String>) -> io::Result<()> {
    let mut files = SyncBatch::default();
    let mut synced_devices = BTreeSet::new();
    for path in paths.iter().map(String::as_str).chain([""]) {
        let Ok(entry) = base.get_entry(path) else { continue };
        let Ok(metadata) = entry.require_metadata() else { continue };
        if metadata.kind == FileKind::Directory {
            let Ok(directory) = entry.open_directory() else { continue };
            if !needs_filesystem_sync(paths) {
                // Windows cannot sync a directory, and NTFS journals its entries.
                _ = directory.sync();
            } else if synced_devices.insert(metadata.id.device) {
                directory.sync_filesystem()?;
            }
        } else if metadata.kind == FileKind::File && !needs_filesystem_sync(paths) {
            // Windows syncs only a handle that can write. Elsewhere one would alert file watchers.
            let mode = if cfg!(windows) { OpenMode::Write } else { OpenMode::Read };
            if let Ok(file) = entry.open_file(mode) {
                files.add(file)?;
            }
        }
    }
    files.finish()
}
