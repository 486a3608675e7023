//! Detects that the directory at a root's path is another than the one that the ruleset allows.
//!
//! The event loop checks before each call, using only what the kernel has cached, since any path can
//! be covered by a mount that does not respond. Where that does not suffice, the call itself checks.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::fs::{Access, AtFlags, CWD, Mode, OFlags, ResolveFlags, StatxFlags};
use rustix::io::Errno;

use crate::fs::platform;
use crate::roots::{Root, Roots};

/// `STATX_MNT_ID_UNIQUE`, of Linux 6.8.
const UNIQUE_MOUNT_ID: StatxFlags = StatxFlags::from_bits_retain(0x4000);

static WATCHED_ROOTS: OnceLock<Vec<WatchedRoot>> = OnceLock::new();
static IS_OUTDATED: AtomicBool = AtomicBool::new(false);

struct WatchedRoot {
    path: PathBuf,
    configured_path: PathBuf,
    /// At startup. For a missing root, that of its nearest ancestor. `None` unless that is local.
    identity: Option<Identity>,
    needs_blocking_check: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
struct Identity {
    device: (u32, u32),
    inode: u64,
    mount_id: Option<u64>,
}

pub fn watch_roots(roots: &Roots) {
    let watch = |root: &Root| WatchedRoot {
        path: root.path.clone(),
        configured_path: root.configured_path.clone(),
        identity: (root.path.ancestors().find(|path| path.exists()))
            .filter(|path| platform::is_on_local_disk(path))
            .and_then(get_cached_identity),
        needs_blocking_check: AtomicBool::new(true),
    };
    _ = WATCHED_ROOTS.set(roots.iter().map(watch).collect());
}

/// Returns whether a root needs a new ruleset. Never blocks, and never changes back to false.
pub fn is_outdated() -> bool {
    let mut roots = WATCHED_ROOTS.get().into_iter().flatten();
    IS_OUTDATED.load(Ordering::Relaxed) || roots.any(WatchedRoot::check_without_blocking)
}

/// Returns whether the root at `path` was replaced, if [`is_outdated`] could not tell. May block.
pub fn is_root_replaced(path: &Path) -> bool {
    let mut roots = WATCHED_ROOTS.get().into_iter().flatten();
    let root = roots.find(|root| root.path == path);
    root.is_some_and(|root| root.needs_blocking_check.load(Ordering::Relaxed) && root.check())
}

impl WatchedRoot {
    fn check_without_blocking(&self) -> bool {
        let Some(original) = self.identity else { return false };
        let current =
            get_cached_identity(&self.path).filter(|current| current.device == original.device);
        self.needs_blocking_check.store(current.is_none(), Ordering::Relaxed);
        // The rule keeps its inode in use, so only a new mount can have the same number again.
        current.is_some_and(|current| {
            (current != original || current.mount_id.is_none()) && self.check()
        })
    }

    fn check(&self) -> bool {
        let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
        // Landlock restricts `open`, but not `access`. A new ruleset would not allow a root that
        // has become a symlink either.
        let is_replaced = rustix::fs::open(&self.path, flags, Mode::empty()).err()
            == Some(Errno::ACCESS)
            && rustix::fs::access(&self.path, Access::READ_OK).is_ok()
            && self.configured_path.canonicalize().is_ok_and(|path| path == self.path);
        if is_replaced {
            IS_OUTDATED.store(true, Ordering::Relaxed);
        }
        is_replaced
    }
}

fn get_cached_identity(path: &Path) -> Option<Identity> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let handle = rustix::fs::openat2(CWD, path, flags, Mode::empty(), ResolveFlags::CACHED).ok()?;
    let flags = AtFlags::EMPTY_PATH | AtFlags::STATX_DONT_SYNC;
    let status = rustix::fs::statx(handle, c"", flags, StatxFlags::INO | UNIQUE_MOUNT_ID).ok()?;
    let has_mount_id = status.stx_mask & UNIQUE_MOUNT_ID.bits() != 0;
    Some(Identity {
        device: (status.stx_dev_major, status.stx_dev_minor),
        inode: status.stx_ino,
        mount_id: has_mount_id.then_some(status.stx_mnt_id),
    })
}
