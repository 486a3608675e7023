//! What only Linux offers. `portable.rs` has the substitutes for other systems.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cap_primitives::fs::{Metadata, MetadataExt};
use file_manager_policy::{FileKind, STAGED_PREFIX};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::fs::{AtFlags, FileType, Mode, RawDir, Timespec, Timestamps};
use rustix::io::Errno;

pub const CAN_SYNC_FILESYSTEM: bool = true;

pub fn sync_filesystem(file: &File) -> io::Result<()> {
    match rustix::fs::syncfs(file) {
        Err(errno) if super::system::is_unsupported(errno) => Ok(()),
        result => Ok(result?),
    }
}

/// Passes names straight from the kernel's buffer. `directory` must be newly opened.
pub fn list_directory(
    directory: &File,
    mut visit: impl FnMut(&OsStr, Option<FileKind>),
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(32 * 1024);
    let mut entries = RawDir::new(directory, buffer.spare_capacity_mut());
    while let Some(entry) = entries.next().transpose()? {
        let kind = match entry.file_type() {
            FileType::RegularFile => Some(FileKind::File),
            FileType::Directory => Some(FileKind::Directory),
            FileType::Symlink => Some(FileKind::Symlink),
            _ => None,
        };
        match entry.file_name().to_bytes() {
            b"." | b".." => {}
            name => visit(OsStr::from_bytes(name), kind),
        }
    }
    Ok(())
}

pub fn create_special_file(original: &Metadata, directory: &File, name: &Path) -> io::Result<()> {
    let mode = Mode::from_raw_mode(original.mode());
    rustix::fs::mknodat(
        directory,
        name,
        FileType::from_raw_mode(original.mode()),
        mode,
        original.rdev(),
    )?;
    // `mknodat` applies the umask.
    Ok(rustix::fs::chmodat(directory, name, mode, AtFlags::empty())?)
}

/// The kernel refuses a read lease exactly while some handle can write to the file.
pub fn has_writers(file: &File) -> bool {
    match set_lease(file, libc::F_RDLCK) {
        Ok(()) => {
            _ = set_lease(file, libc::F_UNLCK);
            false
        }
        Err(error) => error.kind() == io::ErrorKind::WouldBlock && is_local_filesystem(file),
    }
}

pub fn try_exclude_others(file: &File) -> bool {
    set_lease(file, libc::F_WRLCK).is_ok()
}

#[expect(unsafe_code, reason = "leases have no safe wrapper")]
fn set_lease(file: &File, lease_type: libc::c_int) -> io::Result<()> {
    const F_SETSIG: libc::c_int = 10;
    let fd = file.as_raw_fd();
    // The default signal for a broken lease, SIGIO, would end the process. SIGURG is ignored.
    // SAFETY: `fd` is open while `file` is borrowed, and neither command takes a pointer.
    let is_set = unsafe {
        libc::fcntl(fd, F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(fd, libc::F_SETLEASE, lease_type) == 0
    };
    if is_set { Ok(()) } else { Err(io::Error::last_os_error()) }
}

// Filesystem types, as `statfs` reports them.
const NFS: u32 = 0x6969;
const CIFS: u32 = 0xff53_4d42;
const SMB2: u32 = 0xfe53_4d42;
const FAT: u32 = 0x4d44;
const EXFAT: u32 = 0x2011_bab0;
const FUSE: u32 = 0x6573_5546;
const PLAN_9: u32 = 0x0102_1997;
const OVERLAY: u32 = 0x794c_7630;
const EXT4: u32 = 0xef53;
const XFS: u32 = 0x5846_5342;
const BTRFS: u32 = 0x9123_683e;
const F2FS: u32 = 0xf2f5_2010;
const ZFS: u32 = 0x2fc1_2fc1;
const TMPFS: u32 = 0x0102_1994;
const LOCAL_TYPES: [u32; 9] = [EXT4, XFS, BTRFS, F2FS, ZFS, TMPFS, OVERLAY, FAT, EXFAT];

/// Returns whether every change to a file in `directory` sets its ctime and causes an event. A
/// network filesystem caches the ctime, and FAT and many FUSE filesystems copy it from the mtime.
pub fn reports_all_changes(directory: &File) -> bool {
    let types = [EXT4, XFS, BTRFS, F2FS, ZFS, TMPFS, OVERLAY];
    rustix::fs::fstatfs(directory).is_ok_and(|status| types.contains(&(status.f_type as u32)))
}

/// A network filesystem also refuses a lease that its server has not delegated.
fn is_local_filesystem(file: &File) -> bool {
    rustix::fs::fstatfs(file)
        .is_ok_and(|status| ![NFS, CIFS, SMB2].contains(&(status.f_type as u32)))
}

/// Returns whether a directory there keeps its inode number when it is mounted again.
pub fn has_stable_inodes(path: &Path) -> bool {
    let unstable_types = [CIFS, SMB2, FAT, EXFAT, FUSE, PLAN_9, OVERLAY];
    rustix::fs::statfs(path).is_ok_and(|status| !unstable_types.contains(&(status.f_type as u32)))
}

/// Returns whether `path` is on a filesystem that never waits for a remote server or a process.
pub fn is_on_local_disk(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|status| LOCAL_TYPES.contains(&(status.f_type as u32)))
}

/// Returns whether the kernel creates a new inode for a directory there whenever it is not in use,
/// as for the Windows drives of WSL.
pub fn has_transient_inodes(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|status| status.f_type as u32 == PLAN_9)
}

/// The first write to a directory of a container's image gives it a new creation time. Touching it
/// has that happen now.
pub fn copy_up_overlay_directory(path: &Path) {
    if rustix::fs::statfs(path).is_ok_and(|status| status.f_type as u32 == OVERLAY) {
        let now = Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_NOW };
        let times = Timestamps { last_access: now, last_modification: now };
        _ = rustix::fs::utimensat(rustix::fs::CWD, path, &times, AtFlags::empty());
    }
}

/// Returns a mount point beneath `directory`, relative to it, without walking the directory.
pub fn find_mount_beneath(directory: &Path) -> Option<PathBuf> {
    const MOUNT_POINT_FIELD: usize = 4;
    let table = std::fs::read("/proc/self/mountinfo").ok()?;
    String::from_utf8_lossy(&table).lines().find_map(|line| {
        let mut mount_point = line.split(' ').nth(MOUNT_POINT_FIELD)?.to_owned();
        for (escape, character) in
            [(r"\040", " "), (r"\011", "\t"), (r"\012", "\n"), (r"\134", "\\")]
        {
            mount_point = mount_point.replace(escape, character);
        }
        Some(Path::new(&mount_point).strip_prefix(directory).ok()?.to_owned())
    })
}

/// Reports the names that appear in or disappear from one directory. The kernel queues an event
/// before the change returns, so no completed change is missed.
pub struct DirectoryWatch(OwnedFd);

impl DirectoryWatch {
    /// Reuses the descriptor of `previous`, since closing one is slow.
    pub fn start(directory: &Path, previous: Option<Self>) -> io::Result<Self> {
        let watch = match previous {
            Some(watch) => watch,
            None => Self(inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?),
        };
        let flags =
            WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MOVE_SELF;
        inotify::add_watch(&watch.0, directory, flags)?;
        Ok(watch)
    }

    /// Returns the UTF-8 names that changed since the last call, other than those of staged files.
    /// Fails if events were lost, or if the directory itself was moved or removed.
    pub fn drain_changed_names(&self) -> io::Result<Vec<String>> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.0, &mut buffer);
        let mut names = Vec::new();
        loop {
            let event = match events.next() {
                Err(Errno::AGAIN) => return Ok(names),
                result => result?,
            };
            let name = event.file_name().ok_or(io::ErrorKind::InvalidData)?;
            if let Ok(name) = name.to_str()
                && !name.starts_with(STAGED_PREFIX)
            {
                names.push(name.into());
            }
        }
    }
}
