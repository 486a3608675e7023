use std::fs::File;
use std::io;
use std::path::Path;

use cap_primitives::fs::{self as cap, MetadataExt};

use super::Owner;

const FILE_ATTRIBUTE_DIRECTORY: u32 = 0x10;
const WRITE_BITS: u32 = 0o222;

/// Returns whether `name` denotes exactly one entry of a directory: no separator, drive or stream.
pub fn is_plain_name(name: &str) -> bool {
    !name.contains(['\\', ':'])
}

pub fn normalize_separators(path: String) -> String {
    path.replace('\\', "/")
}

pub fn get_mode(metadata: &cap::Metadata) -> u32 {
    if metadata.is_dir() {
        return 0o755;
    }
    if metadata.permissions().readonly() { 0o444 } else { 0o644 }
}

pub fn get_owner(_metadata: &cap::Metadata) -> Owner {
    Owner::default()
}

pub fn with_mode(mut permissions: cap::Permissions, mode: u32) -> cap::Permissions {
    permissions.set_readonly(mode & WRITE_BITS == 0);
    permissions
}

pub fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    let mut permissions = file.metadata()?.permissions();
    permissions.set_readonly(mode & WRITE_BITS == 0);
    file.set_permissions(permissions)
}

pub fn set_creation_mode(_options: &mut cap::OpenOptions, _mode: u32) {}

/// A directory in the user's profile inherits a private ACL.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    std::fs::create_dir_all(path)
}

/// `destination` takes its owner and ACL from its directory.
pub fn inherit_attributes(
    _original: &File,
    destination: &File,
    mode: u32,
    _owner: Owner,
) -> io::Result<()> {
    set_mode(destination, mode)
}

pub fn try_set_owner(_directory: &File, _name: &Path, _owner: Owner) {}

/// ACLs are not inspected.
pub fn can_empty_directory(_parent: &File, _name: &Path, _owner: Owner) -> bool {
    true
}

pub fn is_mounted_read_only(_file: &File) -> bool {
    false
}

/// Windows distinguishes links to directories from links to files, so this follows `original`.
pub fn create_symlink(
    target: &Path,
    original: &cap::Metadata,
    directory: &File,
    name: &Path,
) -> io::Result<()> {
    if original.file_attributes() & FILE_ATTRIBUTE_DIRECTORY != 0 {
        return cap::symlink_dir(target, directory, name);
    }
    cap::symlink_file(target, directory, name)
}

/// cap-primitives has no rename that refuses to replace.
pub fn rename_exclusive(
    _directory: &File,
    _name: &Path,
    _new_directory: &File,
    _new_name: &Path,
) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Succeeds where the filesystem has no way to sync.
pub fn sync_file(file: &File) -> io::Result<()> {
    const ERROR_INVALID_FUNCTION: i32 = 1;
    const ERROR_NOT_SUPPORTED: i32 = 50;
    match file.sync_all() {
        Err(error)
            if matches!(
                error.raw_os_error(),
                Some(ERROR_INVALID_FUNCTION | ERROR_NOT_SUPPORTED)
            ) =>
        {
            Ok(())
        }
        result => result,
    }
}

pub fn sync_to_device(file: &File) -> io::Result<()> {
    sync_file(file)
}

/// Performs one read, and returns its length.
pub fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    std::os::windows::fs::FileExt::seek_read(file, buffer, offset)
}

pub fn write_all_at(mut file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    io::Seek::seek(&mut file, io::SeekFrom::Start(offset))?;
    io::Write::write_all(&mut file, bytes)
}

pub fn exchange(
    _directory: &File,
    _name: &Path,
    _other_directory: &File,
    _other_name: &Path,
) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn get_allocated_bytes(metadata: &cap::Metadata) -> u64 {
    metadata.len()
}

/// Holes are not detected.
pub fn find_data(_file: &File, offset: u64) -> std::ops::Range<u64> {
    offset..u64::MAX
}

pub fn set_mtime(directory: &File, name: &Path, time: std::time::SystemTime) -> io::Result<()> {
    cap::set_times_nofollow(directory, name, None, Some(super::to_time_spec(time)))
}
