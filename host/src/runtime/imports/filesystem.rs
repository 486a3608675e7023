//! `wasi:filesystem`, as a thin binding over the guard. It decides nothing about rights.
//!
//! The instance's table holds a [`Handle`] under the number of each WASI descriptor. It never holds
//! a real descriptor, so no other function of wasmtime-wasi can act on one and bypass the guard.
//! A descriptor in the temporary directory is a [`TemporaryHandle`] instead.

use file_manager_policy::FileKind;
use wasmtime::component::{HasData, Linker, Resource, ResourceTable};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::convert::{
    to_descriptor_stat, to_descriptor_type, to_error_code, to_follow_symlinks, to_open_options,
    to_system_time,
};
use super::streams::{FileInputStream, FileOutputStream};
use super::temporary::{self, TemporaryHandle};
use crate::fs::Entry;
use crate::guard::{self, Content, FollowSymlinks, Guard, Listing, OpenHandle, ResolvedPath};
use crate::runtime::state::StoreState;

type Fd = Resource<Descriptor>;

struct Handle {
    opened: OpenHandle,
    flags: DescriptorFlags,
}

struct ListingCursor {
    listing: Listing,
    next_index: usize,
}

struct Filesystem<'a> {
    guard: &'a Guard,
    table: &'a mut ResourceTable,
    listing_bytes: &'a mut u64,
}

impl HasData for Filesystem<'static> {
    type Data<'a> = Filesystem<'a>;
}

/// Shadows the filesystem that wasmtime-wasi added to `linker`.
pub fn add_to_linker(linker: &mut Linker<StoreState>) -> wasmtime::Result<()> {
    fn get_view(state: &mut StoreState) -> Filesystem<'_> {
        let state = state.enter_host();
        Filesystem {
            guard: &state.guard,
            table: &mut state.table,
            listing_bytes: &mut state.listing_bytes,
        }
    }
    linker.allow_shadowing(true);
    preopens::add_to_linker::<_, Filesystem>(linker, get_view)?;
    types::add_to_linker::<_, Filesystem>(linker, get_view)
}

/// Carries the error to `convert_error_code`, which records it and never traps on it.
impl From<guard::Error> for FsError {
    fn from(error: guard::Error) -> Self {
        Self::trap(error)
    }
}

fn cast_resource<A: 'static, B: 'static>(resource: &Resource<A>) -> Resource<B> {
    Resource::new_own(resource.rep())
}

fn set_entry_times(entry: &Entry, accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<()> {
    let result = entry.set_times(to_system_time(accessed)?, to_system_time(modified)?);
    Ok(result.map_err(guard::Error::from)?)
}

impl Filesystem<'_> {
    fn get_handle(&self, fd: &Fd) -> FsResult<&Handle> {
        Ok(self.table.get(&cast_resource(fd))?)
    }

    fn get_temporary(&self, fd: &Fd) -> Option<&TemporaryHandle> {
        self.guard.context().temporary_directory.get()?;
        self.table.get(&cast_resource(fd)).ok()
    }

    fn get_flags_and_content(&self, fd: &Fd) -> FsResult<(DescriptorFlags, Option<&Content>)> {
        if let Some(handle) = self.get_temporary(fd) {
            return Ok((handle.flags, handle.content.as_ref()));
        }
        let Handle { opened, flags } = self.get_handle(fd)?;
        Ok((*flags, opened.content.as_ref()))
    }

    fn is_directory(&self, fd: &Fd) -> FsResult<bool> {
        match self.get_temporary(fd) {
            Some(handle) => Ok(handle.content.is_none()),
            None => Ok(self.get_handle(fd)?.opened.is_directory),
        }
    }

    fn identify(&self, fd: &Fd) -> FsResult<MetadataHashValue> {
        match self.get_temporary(fd) {
            Some(handle) => Ok(handle.identify()?),
            None => Ok(self.guard.identify_handle(&self.get_handle(fd)?.opened)?),
        }
    }

    fn create_link(&self, fd: &Fd, path: &str) -> FsResult<()> {
        if self.get_temporary(fd).is_some() {
            return Err(ErrorCode::NotPermitted.into());
        }
        Ok(self.guard.create_link(&self.get_handle(fd)?.opened.path.real, path)?)
    }

    fn resolve(&self, fd: &Fd, path: &str, follow: FollowSymlinks) -> FsResult<ResolvedPath> {
        let base = &self.get_handle(fd)?.opened;
        if !base.is_directory {
            return Err(ErrorCode::NotDirectory.into());
        }
        Ok(self.guard.resolve(&base.path, path, follow)?)
    }

    /// Fails unless the descriptor was opened for `access`.
    fn get_content(&self, fd: &Fd, access: DescriptorFlags) -> FsResult<&Content> {
        if self.is_directory(fd)? {
            return Err(ErrorCode::IsDirectory.into());
        }
        let (flags, content) = self.get_flags_and_content(fd)?;
        Ok(content.filter(|_| flags.contains(access)).ok_or(ErrorCode::BadDescriptor)?)
    }

    fn open_output_stream(
        &mut self,
        fd: &Fd,
        offset: Option<u64>,
    ) -> FsResult<Resource<DynOutputStream>> {
        let content = self.get_content(fd, DescriptorFlags::WRITE)?.clone();
        let stream = FileOutputStream { context: self.guard.context().clone(), content, offset };
        Ok(self.table.push(Box::new(stream) as DynOutputStream)?)
    }
}

impl preopens::Host for Filesystem<'_> {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        let mut directories = Vec::new();
        for (root, name) in self.guard.list_preopens() {
            // Without this flag wasi-libc refuses a change itself, and the model learns no reason.
            let flags = DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY;
            let opened = OpenHandle { path: root.into(), is_directory: true, content: None };
            directories.push((cast_resource(&self.table.push(Handle { opened, flags })?), name));
        }
        if let Some(directory) = self.guard.context().temporary_directory.get() {
            let handle = self.table.push(TemporaryHandle::preopen(directory.clone()))?;
            directories.push((cast_resource(&handle), temporary::get_mount_point()));
        }
        Ok(directories)
    }
}

impl types::Host for Filesystem<'_> {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        let error = match error.downcast() {
            Ok(code) => return Ok(code),
            Err(other) => other.downcast::<guard::Error>()?,
        };
        self.guard.context().record_error(&error);
        Ok(to_error_code(&error))
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        Ok(self.table.get(&error)?.downcast_ref().map(to_error_code))
    }
}

impl types::HostDescriptor for Filesystem<'_> {
    async fn open_at(
        &mut self,
        fd: Fd,
        path_flags: PathFlags,
        path: String,
        open_flags: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let options = to_open_options(open_flags, flags);
        if let Some(handle) = self.get_temporary(&fd) {
            let opened = handle.open(&path, options, flags)?;
            return Ok(cast_resource(&self.table.push(opened)?));
        }
        let is_exclusive = options.create && options.exclusive;
        let follow = if is_exclusive { FollowSymlinks::No } else { to_follow_symlinks(path_flags) };
        let resolved = self.resolve(&fd, &path, follow)?;
        if options.create && path.ends_with('/') {
            return Err(ErrorCode::IsDirectory.into());
        }
        let opened = self.guard.open(resolved, options)?;
        Ok(cast_resource(&self.table.push(Handle { opened, flags })?))
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        if self.get_temporary(&fd).is_some() {
            self.table.delete::<TemporaryHandle>(cast_resource(&fd))?;
        } else {
            self.table.delete::<Handle>(cast_resource(&fd))?;
        }
        Ok(())
    }

    async fn read(&mut self, fd: Fd, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        Ok(self.get_content(&fd, DescriptorFlags::READ)?.read_at(offset, length)?)
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let content = self.get_content(&fd, DescriptorFlags::READ)?.clone();
        let stream = FileInputStream { context: self.guard.context().clone(), content, offset };
        Ok(self.table.push(Box::new(stream) as DynInputStream)?)
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let length = bytes.len() as u64;
        self.get_content(&fd, DescriptorFlags::WRITE)?.write(Some(offset), bytes.into())?;
        Ok(length)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.open_output_stream(&fd, Some(offset))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.open_output_stream(&fd, None)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        Ok(self.get_content(&fd, DescriptorFlags::WRITE)?.set_size(size)?)
    }

    async fn set_times(
        &mut self,
        fd: Fd,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        if let Some(handle) = self.get_temporary(&fd) {
            return set_entry_times(&handle.get_entry()?, accessed, modified);
        }
        let resolved = self.guard.look_up(self.get_handle(&fd)?.opened.path.clone())?;
        Ok(self.guard.set_times(&resolved, to_system_time(accessed)?, to_system_time(modified)?)?)
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        path_flags: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        if let Some(handle) = self.get_temporary(&fd) {
            return set_entry_times(&handle.resolve(&path)?, accessed, modified);
        }
        let resolved = self.resolve(&fd, &path, to_follow_symlinks(path_flags))?;
        Ok(self.guard.set_times(&resolved, to_system_time(accessed)?, to_system_time(modified)?)?)
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        if *self.listing_bytes > self.guard.context().limits.max_memory_bytes {
            return Err(ErrorCode::InsufficientMemory.into());
        }
        let listing = match self.get_temporary(&fd) {
            Some(handle) => handle.list()?,
            None => self.guard.list_directory(&self.resolve(&fd, ".", FollowSymlinks::No)?)?,
        };
        *self.listing_bytes += listing.get_memory_size() as u64;
        Ok(cast_resource(&self.table.push(ListingCursor { listing, next_index: 0 })?))
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        if let Some(handle) = self.get_temporary(&fd) {
            return Ok(handle.create_directory(&path)?);
        }
        Ok(self.guard.create_directory(&self.resolve(&fd, &path, FollowSymlinks::No)?)?)
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        if let Some(handle) = self.get_temporary(&fd) {
            return Ok(handle.remove_directory(&path)?);
        }
        Ok(self.guard.remove_directory(&self.resolve(&fd, &path, FollowSymlinks::No)?)?)
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        if let Some(handle) = self.get_temporary(&fd) {
            return Ok(handle.remove_file(&path)?);
        }
        Ok(self.guard.remove_file(&self.resolve(&fd, &path, FollowSymlinks::No)?)?)
    }

    async fn rename_at(
        &mut self,
        fd: Fd,
        path: String,
        new_fd: Fd,
        new_path: String,
    ) -> FsResult<()> {
        match (self.get_temporary(&fd), self.get_temporary(&new_fd)) {
            (None, None) => {}
            (Some(source), Some(destination)) => {
                return Ok(source.rename(&path, &destination.resolve(&new_path)?)?);
            }
            _ => return Err(ErrorCode::CrossDevice.into()),
        }
        let source = self.resolve(&fd, &path, FollowSymlinks::No)?;
        let destination = self.resolve(&new_fd, &new_path, FollowSymlinks::No)?;
        if new_path.ends_with('/') && self.guard.stat(&source)?.kind != FileKind::Directory {
            return Err(ErrorCode::NotDirectory.into());
        }
        self.guard.rename(&source, &destination)?;
        // As in POSIX, an open descriptor follows its file.
        for (_, mut entry) in self.table.iter_mut() {
            if let Some(Handle { opened, .. }) = entry.entry_mut().downcast_mut()
                && let Some(moved) =
                    opened.path.real.rebase(source.real_path(), destination.real_path())
            {
                opened.path = moved.into();
            }
        }
        Ok(())
    }

    async fn link_at(
        &mut self,
        _fd: Fd,
        _path_flags: PathFlags,
        _path: String,
        new_fd: Fd,
        new_path: String,
    ) -> FsResult<()> {
        self.create_link(&new_fd, &new_path)
    }

    async fn symlink_at(&mut self, fd: Fd, _target: String, path: String) -> FsResult<()> {
        self.create_link(&fd, &path)
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        if let Some(handle) = self.get_temporary(&fd) {
            handle.stat_at(&path)?;
            return Err(ErrorCode::Invalid.into());
        }
        Ok(self.guard.read_link(&self.resolve(&fd, &path, FollowSymlinks::No)?)?)
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        if let Some(handle) = self.get_temporary(&fd) {
            return Ok(to_descriptor_stat(handle.stat()?));
        }
        Ok(to_descriptor_stat(self.guard.stat_handle(&self.get_handle(&fd)?.opened)?))
    }

    async fn stat_at(
        &mut self,
        fd: Fd,
        path_flags: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        if let Some(handle) = self.get_temporary(&fd) {
            return Ok(to_descriptor_stat(handle.stat_at(&path)?));
        }
        let resolved = self.resolve(&fd, &path, to_follow_symlinks(path_flags))?;
        Ok(to_descriptor_stat(self.guard.stat(&resolved)?))
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        self.identify(&fd)
    }

    async fn metadata_hash_at(
        &mut self,
        fd: Fd,
        path_flags: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        if let Some(handle) = self.get_temporary(&fd) {
            return Ok(handle.identify_at(&path)?);
        }
        Ok(self.guard.identify(&self.resolve(&fd, &path, to_follow_symlinks(path_flags))?)?)
    }

    async fn is_same_object(&mut self, fd: Fd, other_fd: Fd) -> wasmtime::Result<bool> {
        let identify = |fd| {
            let hash = self.identify(fd).ok()?;
            Some((hash.lower, hash.upper))
        };
        Ok(identify(&fd).is_some_and(|identity| identify(&other_fd) == Some(identity)))
    }

    async fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        Ok(self.get_flags_and_content(&fd)?.0)
    }

    async fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        let is_directory = self.is_directory(&fd)?;
        Ok(if is_directory { DescriptorType::Directory } else { DescriptorType::RegularFile })
    }

    // The commit syncs what needs it, and advice is only a hint.

    async fn sync(&mut self, _fd: Fd) -> FsResult<()> {
        Ok(())
    }

    async fn sync_data(&mut self, _fd: Fd) -> FsResult<()> {
        Ok(())
    }

    async fn advise(
        &mut self,
        _fd: Fd,
        _offset: u64,
        _length: u64,
        _advice: Advice,
    ) -> FsResult<()> {
        Ok(())
    }
}

impl types::HostDirectoryEntryStream for Filesystem<'_> {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let cursor: &mut ListingCursor = self.table.get_mut(&cast_resource(&stream))?;
        let Some((name, kind)) = cursor.listing.get(cursor.next_index) else { return Ok(None) };
        cursor.next_index += 1;
        Ok(Some(DirectoryEntry { name: name.into(), type_: to_descriptor_type(kind) }))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        let cursor: ListingCursor = self.table.delete(cast_resource(&stream))?;
        *self.listing_bytes -= cursor.listing.get_memory_size() as u64;
        Ok(())
    }
}
