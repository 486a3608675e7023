//! The operations on a name that WASI lacks.
//!
//! Each takes the handle that wasmtime-wasi issued for the entry's directory, and a change takes it
//! through `get_writable_handle`. cap-primitives keeps the name beneath that handle.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_fs_ext::{OpenOptionsFollowExt, OpenOptionsMaybeDirExt, OpenOptionsSyncExt};
use cap_primitives::fs::{self as cap, FollowSymlinks, OpenOptions};
use file_manager_policy::FileKind;
use wasmtime_wasi::filesystem::Dir;

use super::directory::Directory;
use super::entry::{Entry, OpenMode};
use super::file::File;
use super::metadata::{Metadata, UnixNanoseconds};
use super::platform;

impl Entry {
    /// As `stat`, with the mode, owner and inode. Returns `None` if nothing exists.
    pub fn get_metadata(&self) -> io::Result<Option<Metadata>> {
        match cap::stat(self.directory.get_handle(), &self.path, FollowSymlinks::No) {
            Ok(metadata) => Ok(Some(metadata.into())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn require_metadata(&self) -> io::Result<Metadata> {
        self.get_metadata()?.ok_or_else(|| ErrorKind::NotFound.into())
    }

    /// Calls `visit` for each entry of this directory, in no order, and returns its open handle.
    /// Unlike `read-directory`, it allocates nothing per entry and reports names that are not UTF-8.
    pub fn list(&self, mut visit: impl FnMut(&OsStr, FileKind)) -> io::Result<Directory> {
        let directory = self.open_any_directory()?;
        platform::list_directory(directory.get_handle(), |name, kind| {
            // Some filesystems do not report the kind in a listing.
            let look_up_kind = || Some(Self::new(&directory, name).get_metadata().ok()??.kind);
            visit(name, kind.or_else(look_up_kind).unwrap_or(FileKind::Special));
        })?;
        Ok(directory)
    }

    pub fn list_children(&self) -> io::Result<Vec<(Self, FileKind)>> {
        let mut names = Vec::new();
        let directory = self.list(|name, kind| names.push((PathBuf::from(name), kind)))?;
        Ok(names.into_iter().map(|(name, kind)| (Self::new(&directory, name), kind)).collect())
    }

    /// Returns whether the directory holds this name in exactly this spelling.
    pub fn has_exact_spelling(&self) -> io::Result<bool> {
        let mut is_listed = false;
        self.with_name(".").list(|name, _| is_listed |= name == self.name())?;
        Ok(is_listed)
    }

    /// Unlike `readlink-at`, this also returns an absolute target.
    pub fn read_link(&self) -> io::Result<PathBuf> {
        cap::read_link_contents(self.directory.get_handle(), &self.path)
    }

    /// Renames this entry, and fails with `AlreadyExists` instead of replacing `destination`.
    pub fn rename(&self, destination: &Self) -> io::Result<()> {
        match self.rename_exclusive(destination) {
            Err(error) if error.kind() == ErrorKind::Unsupported => {}
            result => return result,
        }
        if destination.get_metadata()?.is_some() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let new_handle = destination.directory.get_writable_handle()?;
        cap::rename(
            self.directory.get_writable_handle()?,
            &self.path,
            new_handle,
            &destination.path,
        )
    }

    /// As [`Self::rename`] in one atomic step, or `Unsupported`.
    pub(super) fn rename_exclusive(&self, destination: &Self) -> io::Result<()> {
        let handle = self.directory.get_writable_handle()?;
        let new_handle = destination.directory.get_writable_handle()?;
        platform::rename_exclusive(handle, &self.path, new_handle, &destination.path)
    }

    /// Atomically swaps two entries, or fails with `Unsupported`.
    pub fn exchange(&self, other: &Self) -> io::Result<()> {
        let handle = self.directory.get_writable_handle()?;
        platform::exchange(handle, &self.path, other.directory.get_writable_handle()?, &other.path)
    }

    /// Creates this entry as a hard link to `original_path`, which is relative to `base`.
    pub(super) fn link_to(&self, base: &Directory, original_path: &Path) -> io::Result<()> {
        let handle = self.directory.get_writable_handle()?;
        cap::hard_link(base.get_writable_handle()?, original_path, handle, &self.path)
    }

    /// Creates `destination` as a FIFO, socket or device like this one.
    pub(super) fn copy_special_file(&self, destination: &Self) -> io::Result<()> {
        let metadata = cap::stat(self.directory.get_handle(), &self.path, FollowSymlinks::No)?;
        let handle = destination.directory.get_writable_handle()?;
        platform::create_special_file(&metadata, handle, &destination.path)
    }

    /// Succeeds also where the user may not change the owner.
    pub(super) fn try_set_owner(&self, owner: platform::Owner) -> io::Result<()> {
        platform::try_set_owner(self.directory.get_writable_handle()?, &self.path, owner);
        Ok(())
    }

    /// Creates a file that no other user can open, not even before its first write.
    pub fn create_private_file(&self) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create_new(true);
        platform::set_creation_mode(&mut options, 0o600);
        let file = cap::open(self.directory.get_writable_handle()?, &self.path, &options)?;
        Ok(File::from_handle(file, self.directory.descriptor.perms))
    }

    /// Creates `destination` as a symlink with the same target, which may be absolute.
    pub fn copy_symlink(&self, destination: &Self) -> io::Result<()> {
        let metadata = cap::stat(self.directory.get_handle(), &self.path, FollowSymlinks::No)?;
        let new_handle = destination.directory.get_writable_handle()?;
        platform::create_symlink(&self.read_link()?, &metadata, new_handle, &destination.path)
    }

    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        let handle = self.directory.get_writable_handle()?;
        let permissions = cap::stat(handle, &self.path, FollowSymlinks::No)?.permissions();
        cap::set_permissions(handle, &self.path, platform::with_mode(permissions, mode))
    }

    /// Restores a stored time, which unlike a WASI timestamp may be before 1970.
    pub fn restore_mtime(&self, time: UnixNanoseconds) -> io::Result<()> {
        platform::set_mtime(self.directory.get_writable_handle()?, &self.path, time.try_into()?)
    }

    // A tool cannot name an entry whose name is not UTF-8, but a tree that is backed up or removed
    // may contain one. The functions below use WASI for every other name.

    pub(super) fn open_any_directory(&self) -> io::Result<Directory> {
        if self.has_utf8_name() {
            return self.open_directory();
        }
        let handle = self.open_natively()?;
        let parent = &self.directory.descriptor;
        Ok(Dir::new(handle, parent.perms, parent.open_mode, true).into())
    }

    pub(super) fn open_any_file(&self) -> io::Result<File> {
        if self.has_utf8_name() {
            return self.open_file(OpenMode::Read);
        }
        Ok(File::from_handle(self.open_natively()?, self.directory.descriptor.perms))
    }

    pub(super) fn create_any_directory(&self) -> io::Result<()> {
        if self.has_utf8_name() {
            return self.create_directory();
        }
        cap::create_dir(self.directory.get_writable_handle()?, &self.path, &cap::DirOptions::new())
    }

    pub(super) fn remove_any(&self, kind: FileKind) -> io::Result<()> {
        match (kind == FileKind::Directory, self.has_utf8_name()) {
            (true, true) => self.remove_directory(),
            (false, true) => self.remove_file(),
            (true, false) => cap::remove_dir(self.directory.get_writable_handle()?, &self.path),
            (false, false) => cap::remove_file(self.directory.get_writable_handle()?, &self.path),
        }
    }

    fn has_utf8_name(&self) -> bool {
        self.path.to_str().is_some()
    }

    fn open_natively(&self) -> io::Result<std::fs::File> {
        let mut options = OpenOptions::new();
        options.read(true).follow(FollowSymlinks::No).nonblock(true).maybe_dir(true);
        cap::open(self.directory.get_handle(), &self.path, &options)
    }
}
