//! An open directory, as wasmtime-wasi represents it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wasmtime_wasi::filesystem::{Descriptor, Dir};
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;
use wasmtime_wasi::{FsPerms, OpenMode};

use super::platform::{self, ChangeWatcher, WatchId};
use super::wasi::WasiError;

#[derive(Clone)]
pub struct Directory {
    pub(super) descriptor: Dir,
    /// The path from `descriptor` to this directory, if the user may search it but not read it.
    /// WASI cannot open such a directory.
    prefix: Option<Arc<Path>>,
}

impl Directory {
    /// Opens a root or a directory of the server's home. No other handle comes from a host path.
    pub fn preopen(host_path: &Path, is_writable: bool) -> io::Result<Self> {
        let authority = cap_primitives::ambient_authority();
        let handle = cap_primitives::fs::open_ambient_dir(host_path, authority)?;
        let permissions = if is_writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
        let may_block_thread = true;
        Ok(Dir::new(handle, permissions, OpenMode::READ, may_block_thread).into())
    }

    /// Makes the directory's entries durable.
    pub fn sync(&self) -> io::Result<()> {
        platform::sync_file(self.get_handle())
    }

    /// Syncs the directory's whole filesystem, where [`platform::CAN_SYNC_FILESYSTEM`].
    pub fn sync_filesystem(&self) -> io::Result<()> {
        platform::sync_filesystem(self.get_handle())
    }

    /// Returns whether a file here always has another version after a change.
    pub fn reports_all_changes(&self) -> bool {
        platform::reports_all_changes(self.get_handle())
    }

    /// Watches the file `name`, or with `None` the names in this directory.
    pub fn add_watch(&self, watcher: &ChangeWatcher, name: Option<&str>) -> io::Result<WatchId> {
        watcher.add_watch(self.get_handle(), name)
    }

    /// Refers to the search-only directory at `path` through this directory's handle.
    pub(super) fn with_prefix(&self, path: &Path) -> Self {
        Self { descriptor: self.descriptor.clone(), prefix: Some(path.into()) }
    }

    /// Returns the path of the entry `name` relative to the handle.
    pub(super) fn qualify_name(&self, name: PathBuf) -> PathBuf {
        match &self.prefix {
            Some(prefix) => prefix.join(name),
            None => name,
        }
    }

    pub(super) fn to_descriptor(&self) -> Descriptor {
        Descriptor::Dir(self.descriptor.clone())
    }

    /// Returns the OS handle, for an extension that changes nothing.
    pub(super) fn get_handle(&self) -> &std::fs::File {
        &self.descriptor.dir
    }

    /// Returns the OS handle for an extension that changes something.
    pub(super) fn get_writable_handle(&self) -> io::Result<&std::fs::File> {
        check_writable(self.descriptor.perms)?;
        Ok(&self.descriptor.dir)
    }
}

impl From<Dir> for Directory {
    fn from(descriptor: Dir) -> Self {
        Self { descriptor, prefix: None }
    }
}

/// Fails as wasmtime-wasi does unless the `permissions` that it gave a descriptor allow writing.
pub(super) fn check_writable(permissions: FsPerms) -> io::Result<()> {
    if permissions.write_not_permitted() {
        return Err(WasiError(ErrorCode::NotPermitted).into());
    }
    Ok(())
}
