//! The operations on a name that WASI defines. wasmtime-wasi performs each of them, and none
//! follows a symlink.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::time::SystemTime;

use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemCtxView};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, MetadataHashValue, OpenFlags, PathFlags,
};

use super::directory::Directory;
use super::file::File;
use super::metadata::{Stat, to_wasi_timestamp};
use super::wasi::{self, WasiError};

/// Every mode can also read.
#[derive(Clone, Copy)]
pub enum OpenMode {
    Read,
    Write,
    /// Creates the file, and fails if the name exists.
    CreateNew,
}

/// A name in a directory. Nothing need exist under it.
#[derive(Clone)]
pub struct Entry {
    pub(super) directory: Directory,
    /// Relative to the directory's handle.
    pub(super) path: PathBuf,
}

impl Entry {
    pub fn new(directory: &Directory, name: impl Into<PathBuf>) -> Self {
        Self { directory: directory.clone(), path: directory.qualify_name(name.into()) }
    }

    pub fn with_name(&self, name: impl Into<PathBuf>) -> Self {
        Self::new(&self.directory, name)
    }

    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    /// Returns `None` if nothing exists under this name.
    pub fn stat(&self) -> io::Result<Option<Stat>> {
        match self.call(async |wasi, fd, path| wasi.stat_at(fd, PathFlags::empty(), path).await) {
            Ok(stat) => Ok(Some(stat.into())),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) if WasiError::is_overflow(&error) => {
                Ok(self.get_metadata()?.map(Stat::from))
            }
            Err(error) => Err(error),
        }
    }

    /// Returns WASI's opaque identity of the entry.
    pub fn hash_metadata(&self) -> io::Result<MetadataHashValue> {
        self.call(async |wasi, fd, path| wasi.metadata_hash_at(fd, PathFlags::empty(), path).await)
    }

    /// The caller must have seen that this is a regular file: opening a FIFO would block.
    pub fn open_file(&self, mode: OpenMode) -> io::Result<File> {
        let read_write = DescriptorFlags::READ | DescriptorFlags::WRITE;
        let (open_flags, flags) = match mode {
            OpenMode::Read => (OpenFlags::empty(), DescriptorFlags::READ),
            OpenMode::Write => (OpenFlags::empty(), read_write),
            OpenMode::CreateNew => (OpenFlags::CREATE | OpenFlags::EXCLUSIVE, read_write),
        };
        match self.open_descriptor(open_flags, flags)? {
            Descriptor::File(file) => Ok(file.into()),
            Descriptor::Dir(_) => Err(ErrorKind::IsADirectory.into()),
        }
    }

    /// The caller must have seen that this is a directory: opening a FIFO would block.
    pub fn open_directory(&self) -> io::Result<Directory> {
        match self.open_descriptor(OpenFlags::DIRECTORY, DescriptorFlags::READ)? {
            Descriptor::Dir(directory) => Ok(directory.into()),
            Descriptor::File(_) => Err(ErrorKind::NotADirectory.into()),
        }
    }

    pub fn create_directory(&self) -> io::Result<()> {
        self.call(async |wasi, fd, path| wasi.create_directory_at(fd, path).await)
    }

    pub fn remove_directory(&self) -> io::Result<()> {
        self.call(async |wasi, fd, path| wasi.remove_directory_at(fd, path).await)
    }

    /// Removes anything but a directory.
    pub fn remove_file(&self) -> io::Result<()> {
        self.call(async |wasi, fd, path| wasi.unlink_file_at(fd, path).await)
    }

    /// Renames this entry, atomically replacing whatever is at `destination`.
    pub fn rename_replacing(&self, destination: &Self) -> io::Result<()> {
        let new_path = destination.to_wasi_path()?;
        let result = self.call(async |wasi, fd, path| {
            let new_fd = wasi.table.push(destination.directory.to_descriptor())?;
            wasi.rename_at(fd, path, new_fd, new_path).await
        });
        match result {
            // wasmtime-wasi reports `EXDEV` as plain `io`. The extension keeps that error.
            Err(error) if WasiError::from_io_error(&error) == Some(WasiError(ErrorCode::Io)) => {
                match self.rename_exclusive(destination) {
                    Err(retry_error) if retry_error.kind() != ErrorKind::CrossesDevices => {
                        Err(error)
                    }
                    retry_result => retry_result,
                }
            }
            result => result,
        }
    }

    pub fn hard_link(&self, destination: &Self) -> io::Result<()> {
        let new_path = destination.to_wasi_path()?;
        self.call(async |wasi, fd, path| {
            let new_fd = wasi.table.push(destination.directory.to_descriptor())?;
            wasi.link_at(fd, PathFlags::empty(), path, new_fd, new_path).await
        })
    }

    /// `None` leaves a time as it is.
    pub fn set_times(
        &self,
        accessed: Option<SystemTime>,
        modified: Option<SystemTime>,
    ) -> io::Result<()> {
        let accessed = to_wasi_timestamp(accessed)?;
        let modified = to_wasi_timestamp(modified)?;
        self.call(async |wasi, fd, path| {
            wasi.set_times_at(fd, PathFlags::empty(), path, accessed, modified).await
        })
    }

    fn open_descriptor(
        &self,
        open_flags: OpenFlags,
        flags: DescriptorFlags,
    ) -> io::Result<Descriptor> {
        self.call(async |wasi, fd, path| {
            let opened = wasi.open_at(fd, PathFlags::empty(), path, open_flags, flags).await?;
            Ok(wasi.table.delete(opened)?)
        })
    }

    fn call<T>(
        &self,
        operation: impl AsyncFnOnce(
            &mut WasiFilesystemCtxView,
            Resource<Descriptor>,
            String,
        ) -> FsResult<T>,
    ) -> io::Result<T> {
        let path = self.to_wasi_path()?;
        wasi::call(self.directory.to_descriptor(), async |wasi, fd| operation(wasi, fd, path).await)
    }

    fn to_wasi_path(&self) -> io::Result<String> {
        let path = self.path.to_str().ok_or(WasiError(ErrorCode::IllegalByteSequence))?;
        Ok(path.into())
    }
}
