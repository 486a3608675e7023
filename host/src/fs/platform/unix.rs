use std::fs::{DirBuilder, File, Permissions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, MetadataExt as _, PermissionsExt as _, fchown};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use cap_primitives::fs::{self as cap, MetadataExt, OpenOptionsExt, PermissionsExt};
use rustix::fs::{
    Access, AtFlags, Gid, RenameFlags, SeekFrom, StatVfsMountFlags, Timespec, Timestamps, Uid,
};
use rustix::io::Errno;
use xattr::FileExt;

use super::Owner;

const MODE_MASK: u32 = 0o7777;

/// Returns whether `name` denotes exactly one entry of a directory.
pub fn is_plain_name(_name: &str) -> bool {
    true
}

pub fn normalize_separators(path: String) -> String {
    path
}

pub fn get_mode(metadata: &cap::Metadata) -> u32 {
    metadata.mode() & MODE_MASK
}

pub fn get_owner(metadata: &cap::Metadata) -> Owner {
    Owner { user_id: metadata.uid(), group_id: metadata.gid() }
}

pub fn with_mode(_permissions: cap::Permissions, mode: u32) -> cap::Permissions {
    cap::Permissions::from_mode(mode)
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

pub fn set_creation_mode(options: &mut cap::OpenOptions, mode: u32) {
    options.mode(mode);
}

pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Gives `destination` this mode and owner, and the extended attributes of `original`. The last two
/// are best effort: only root may change a file's user, and not every filesystem has attributes.
pub fn inherit_attributes(
    original: &File,
    destination: &File,
    mode: u32,
    owner: Owner,
) -> io::Result<()> {
    let current = destination.metadata()?;
    if current.uid() != owner.user_id || current.gid() != owner.group_id {
        _ = fchown(destination, Some(owner.user_id), Some(owner.group_id))
            .or_else(|_| fchown(destination, None, Some(owner.group_id)));
    }
    for name in original.list_xattr().into_iter().flatten() {
        // A write drops a file's capabilities, as it does its set-user-ID bit.
        if name != "security.capability"
            && let Ok(Some(value)) = original.get_xattr(&name)
        {
            _ = destination.set_xattr(&name, &value);
        }
    }
    if current.mode() & MODE_MASK == mode {
        return Ok(());
    }
    set_mode(destination, mode)
}

pub fn try_set_owner(directory: &File, name: &Path, owner: Owner) {
    let user = Some(Uid::from_raw(owner.user_id));
    let group = Some(Gid::from_raw(owner.group_id));
    _ = rustix::fs::chownat(directory, name, user, group, AtFlags::SYMLINK_NOFOLLOW);
}

/// The owner of a directory can always give it write permission.
pub fn can_empty_directory(parent: &File, name: &Path, owner: Owner) -> bool {
    owner.user_id == rustix::process::geteuid().as_raw()
        || rustix::fs::accessat(parent, name, Access::WRITE_OK, AtFlags::EACCESS).is_ok()
}

pub fn is_mounted_read_only(file: &File) -> bool {
    rustix::fs::fstatvfs(file).is_ok_and(|status| status.f_flag.contains(StatVfsMountFlags::RDONLY))
}

pub fn create_symlink(
    target: &Path,
    _original: &cap::Metadata,
    directory: &File,
    name: &Path,
) -> io::Result<()> {
    cap::symlink_contents(target, directory, name)
}

/// Fails with `Unsupported` where the filesystem has no rename that refuses to replace.
pub fn rename_exclusive(
    directory: &File,
    name: &Path,
    new_directory: &File,
    new_name: &Path,
) -> io::Result<()> {
    rename_with_flags(directory, name, new_directory, new_name, RenameFlags::NOREPLACE)
}

/// Fails with `Unsupported` where the filesystem cannot swap two entries.
pub fn exchange(
    directory: &File,
    name: &Path,
    other_directory: &File,
    other_name: &Path,
) -> io::Result<()> {
    rename_with_flags(directory, name, other_directory, other_name, RenameFlags::EXCHANGE)
}

fn rename_with_flags(
    directory: &File,
    name: &Path,
    new_directory: &File,
    new_name: &Path,
    flags: RenameFlags,
) -> io::Result<()> {
    if !is_single_name(name) || !is_single_name(new_name) {
        return Err(io::ErrorKind::Unsupported.into());
    }
    match rustix::fs::renameat_with(directory, name, new_directory, new_name, flags) {
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Err(io::ErrorKind::Unsupported.into()),
        result => Ok(result?),
    }
}

/// A system call is not confined to its handle, so it gets single names only.
fn is_single_name(path: &Path) -> bool {
    path.file_name() == Some(path.as_os_str())
}

pub fn set_mtime(directory: &File, name: &Path, time: SystemTime) -> io::Result<()> {
    // cap-primitives panics on a time before 1970.
    let Err(before_epoch) = time.duration_since(UNIX_EPOCH) else {
        return cap::set_times_nofollow(directory, name, None, Some(super::to_time_spec(time)));
    };
    let magnitude =
        Timespec::try_from(before_epoch.duration()).ok().filter(|_| is_single_name(name));
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: rustix::fs::UTIME_OMIT },
        last_modification: -magnitude.ok_or(io::ErrorKind::InvalidInput)?,
    };
    Ok(rustix::fs::utimensat(directory, name, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}

/// Flushes the drive's cache too. Where the filesystem cannot, as with SMB on macOS, a plain
/// `fsync` is the strongest sync there is.
pub fn sync_file(file: &File) -> io::Result<()> {
    match file.sync_all() {
        Err(error) if Errno::from_io_error(&error).is_some_and(is_unsupported) => {
            sync_to_device(file)
        }
        result => result,
    }
}

/// Sends the file's data to the drive, if the filesystem has any way to.
pub fn sync_to_device(file: &File) -> io::Result<()> {
    match rustix::fs::fsync(file) {
        Err(errno) if is_unsupported(errno) => Ok(()),
        result => Ok(result?),
    }
}

pub(super) fn is_unsupported(errno: Errno) -> bool {
    [Errno::INVAL, Errno::NOSYS, Errno::NOTSUP, Errno::OPNOTSUPP, Errno::NOTTY].contains(&errno)
}

pub fn get_allocated_bytes(metadata: &cap::Metadata) -> u64 {
    const BLOCK_BYTES: u64 = 512;
    metadata.blocks() * BLOCK_BYTES
}

/// Returns the first range of data at or after `offset`, which starts at `u64::MAX` if there is none.
pub fn find_data(file: &File, offset: u64) -> Range<u64> {
    match rustix::fs::seek(file, SeekFrom::Data(offset)) {
        Ok(start) => start..rustix::fs::seek(file, SeekFrom::Hole(start)).unwrap_or(u64::MAX),
        Err(Errno::NXIO) => u64::MAX..u64::MAX,
        Err(_) => offset..u64::MAX,
    }
}

/// Performs one read, and returns its length.
pub fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    std::os::unix::fs::FileExt::read_at(file, buffer, offset)
}

pub fn write_all_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, offset)
}
