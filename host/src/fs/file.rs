//! An open regular file.

use std::io::{self, Read, Seek, SeekFrom};
use std::time::{Duration, Instant};

use bytes::Bytes;
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemCtxView};
use wasmtime_wasi::p2::bindings::filesystem::types::{HostDescriptor, MetadataHashValue};
use wasmtime_wasi::p2::{DynOutputStream, FsResult, StreamError};
use wasmtime_wasi::{FsPerms, OpenMode};

use super::directory::check_writable;
use super::metadata::{Metadata, Stat};
use super::platform;
use super::wasi::{self, WasiError};

/// A copy checks for an interrupt after each chunk.
const COPY_CHUNK_BYTES: u64 = 16 << 20;

/// Long enough for a program that opens, writes and closes.
const WRITER_TIMEOUT: Duration = Duration::from_millis(250);
const WRITER_POLL_INTERVAL: Duration = Duration::from_micros(200);

/// Clones share one OS handle.
#[derive(Clone)]
pub struct File(wasmtime_wasi::filesystem::File);

/// The operations that wasmtime-wasi performs.
impl File {
    pub const MAX_READ_BYTES: usize = wasi::MAX_READ_BYTES;

    /// Performs one read of at most `length` and at most [`Self::MAX_READ_BYTES`] bytes.
    pub fn read_at(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let (bytes, _is_end) = self.call(async |wasi, fd| wasi.read(fd, length, offset).await)?;
        Ok(bytes)
    }

    /// Passes the first `length` bytes to `consume`, in chunks. Fails if the file is shorter.
    pub fn read_chunks(
        &self,
        length: u64,
        mut consume: impl FnMut(Vec<u8>) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut offset = 0;
        while offset < length {
            let chunk = self.read_at(offset, length - offset)?;
            if chunk.is_empty() {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            offset += chunk.len() as u64;
            consume(chunk)?;
        }
        Ok(())
    }

    pub fn write_at(&self, offset: u64, bytes: Bytes) -> io::Result<()> {
        self.write_to_stream(bytes, |wasi, fd| wasi.write_via_stream(fd, offset))
    }

    /// Writes at the end of the file, wherever other programs have moved that.
    pub fn append(&self, bytes: Bytes) -> io::Result<()> {
        self.write_to_stream(bytes, |wasi, fd| wasi.append_via_stream(fd))
    }

    pub fn set_size(&self, size: u64) -> io::Result<()> {
        self.call(async |wasi, fd| wasi.set_size(fd, size).await)
    }

    pub fn stat(&self) -> io::Result<Stat> {
        match self.call(async |wasi, fd| wasi.stat(fd).await) {
            Err(error) if WasiError::is_overflow(&error) => Ok(self.get_metadata()?.into()),
            result => Ok(result?.into()),
        }
    }

    /// Returns WASI's opaque identity of the file.
    pub fn hash_metadata(&self) -> io::Result<MetadataHashValue> {
        self.call(async |wasi, fd| wasi.metadata_hash(fd).await)
    }

    /// Unlike `write`, a stream writes all of `bytes` and keeps the OS error, such as `EDQUOT`.
    fn write_to_stream(
        &self,
        bytes: Bytes,
        open_stream: impl FnOnce(
            &mut WasiFilesystemCtxView,
            Resource<Descriptor>,
        ) -> FsResult<Resource<DynOutputStream>>,
    ) -> io::Result<()> {
        let result = self.call(async |wasi, fd| {
            let stream = open_stream(wasi, fd)?;
            Ok(wasi.table.delete(stream)?.blocking_write_and_flush(bytes).await)
        })?;
        result.map_err(|error| match error {
            StreamError::LastOperationFailed(cause) => {
                cause.downcast().unwrap_or_else(|cause| io::Error::other(cause.to_string()))
            }
            other => io::Error::other(other.to_string()),
        })
    }

    fn call<T>(
        &self,
        operation: impl AsyncFnOnce(&mut WasiFilesystemCtxView, Resource<Descriptor>) -> FsResult<T>,
    ) -> io::Result<T> {
        wasi::call(Descriptor::File(self.0.clone()), operation)
    }
}

/// The operations that WASI lacks.
impl File {
    /// Creates a file without a name, outside every root.
    pub fn create_anonymous() -> io::Result<Self> {
        Ok(Self::from_handle(tempfile::tempfile()?, FsPerms::ReadWrite))
    }

    pub(super) fn from_handle(handle: std::fs::File, permissions: FsPerms) -> Self {
        let may_block_thread = true;
        let mode = OpenMode::READ | OpenMode::WRITE;
        Self(wasmtime_wasi::filesystem::File::new(handle, permissions, mode, may_block_thread))
    }

    pub fn get_metadata(&self) -> io::Result<Metadata> {
        Metadata::from_file(self.get_handle())
    }

    /// Copies the first `length` bytes of `source`, whose metadata is `metadata`, into this empty
    /// file. Holes stay holes. Stops with the error of `check_interrupt`.
    pub fn copy_content(
        &self,
        source: &Self,
        metadata: &Metadata,
        length: u64,
        check_interrupt: &dyn Fn() -> io::Result<()>,
    ) -> io::Result<()> {
        let length = length.min(metadata.size);
        let is_sparse = metadata.allocated_bytes < metadata.size;
        let mut reader = source.get_handle();
        let mut writer = self.get_writable_handle()?;
        let mut offset = 0;
        while offset < length {
            check_interrupt()?;
            let data = if is_sparse { platform::find_data(reader, offset) } else { offset..length };
            offset = data.start.min(length);
            let end = data.end.min(length).min(offset + COPY_CHUNK_BYTES);
            reader.seek(SeekFrom::Start(offset))?;
            writer.seek(SeekFrom::Start(offset))?;
            io::copy(&mut reader.take(end - offset), &mut writer)?;
            offset = end;
        }
        if is_sparse { self.set_size(length) } else { Ok(()) }
    }

    /// Uses the strongest sync that the filesystem supports. WASI's `sync` has no such fallback.
    pub fn sync(&self) -> io::Result<()> {
        platform::sync_file(self.get_handle())
    }

    /// Returns whether a program has this file open for writing. This handle must be read-only.
    /// Where the OS cannot tell, the answer is `false`.
    pub fn has_writers(&self) -> bool {
        platform::has_writers(self.get_handle())
    }

    /// Waits briefly until no program has this file open for writing, and returns whether none has.
    pub fn wait_for_writers(&self) -> bool {
        let start = Instant::now();
        while self.has_writers() {
            if start.elapsed() > WRITER_TIMEOUT {
                return false;
            }
            std::thread::sleep(WRITER_POLL_INTERVAL);
        }
        true
    }

    /// If this is the file's only handle and the OS supports it, makes every other program's `open`
    /// wait until the handle is closed. Returns whether it does.
    pub fn try_exclude_others(&self) -> bool {
        platform::try_exclude_others(self.get_handle())
    }

    pub fn set_mode(&self, mode: u32) -> io::Result<()> {
        platform::set_mode(self.get_writable_handle()?, mode)
    }

    /// Gives this file the mode and owner in `metadata`, and the extended attributes of `original`.
    pub fn inherit_attributes(&self, original: &Self, metadata: &Metadata) -> io::Result<()> {
        let handle = self.get_writable_handle()?;
        platform::inherit_attributes(original.get_handle(), handle, metadata.mode, metadata.owner)
    }

    /// Copies the modification time of `metadata`, which may be before 1970.
    pub fn copy_mtime(&self, metadata: &Metadata) -> io::Result<()> {
        self.get_writable_handle()?.set_modified(metadata.modified.try_into()?)
    }

    pub(super) fn get_handle(&self) -> &std::fs::File {
        &self.0.file
    }

    fn get_writable_handle(&self) -> io::Result<&std::fs::File> {
        check_writable(self.0.perms)?;
        Ok(&self.0.file)
    }
}

impl From<wasmtime_wasi::filesystem::File> for File {
    fn from(file: wasmtime_wasi::filesystem::File) -> Self {
        Self(file)
    }
}
