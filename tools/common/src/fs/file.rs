use file_manager_sdk::host::modes;
use wasip2::filesystem::types::{
    Descriptor, DescriptorFlags, ErrorCode, OpenFlags, PathFlags, filesystem_error_code,
};
use wasip2::io::streams::StreamError;

use super::preopens::call_at;
use super::{Error, Result};

/// The maximum number of bytes that one host call reads or writes.
const MAX_TRANSFER_BYTES: usize = 1 << 20;

/// An open file. Writes become visible atomically, after it is dropped.
pub struct File {
    descriptor: Descriptor,
    path: String,
}

impl File {
    /// Opens an existing file for reading.
    pub fn open(path: &str) -> Result<Self> {
        Self::open_with_flags(path, OpenFlags::empty(), DescriptorFlags::READ)
    }

    /// Creates an empty file. An existing file is truncated if `overwrite` is set, and is an
    /// `AlreadyExists` error otherwise.
    pub fn create(path: &str, overwrite: bool) -> Result<Self> {
        let if_exists = if overwrite { OpenFlags::TRUNCATE } else { OpenFlags::EXCLUSIVE };
        Self::open_with_flags(path, OpenFlags::CREATE | if_exists, DescriptorFlags::WRITE)
    }

    /// Opens an existing file for writing, and closes it unchanged.
    pub fn check_writable(path: &str) -> Result<()> {
        Self::open_with_flags(path, OpenFlags::empty(), DescriptorFlags::WRITE).map(drop)
    }

    /// Appends `bytes` to the file at `path`, creating it if it does not exist.
    pub fn append(path: &str, bytes: &[u8]) -> Result<()> {
        let file = Self::open_with_flags(path, OpenFlags::CREATE, DescriptorFlags::WRITE)?;
        let stream = file.descriptor.append_via_stream().map_err(|code| file.build_error(code))?;
        let convert_error = |error| file.build_error(get_stream_error_code(error));
        for chunk in bytes.chunks(MAX_TRANSFER_BYTES) {
            // The host's file streams always permit a whole chunk, so the permit is not examined.
            stream.check_write().map_err(convert_error)?;
            stream.write(chunk).map_err(convert_error)?;
        }
        Ok(())
    }

    fn open_with_flags(path: &str, flags: OpenFlags, access: DescriptorFlags) -> Result<Self> {
        let descriptor = call_at(path, |root, relative_path| {
            root.open_at(PathFlags::SYMLINK_FOLLOW, relative_path, flags, access)
        })?;
        Ok(Self { descriptor, path: path.into() })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn read_size(&self) -> Result<u64> {
        let stat = self.descriptor.stat().map_err(|code| self.build_error(code))?;
        Ok(stat.size)
    }

    /// Reads `length` bytes at `offset`. Returns fewer only at the end of the file.
    pub fn read_at(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        // The first chunk becomes the result, so that a small read copies nothing.
        let (mut bytes, mut is_eof) = self.read_chunk(offset, length)?;
        while !is_eof && bytes.len() < length {
            let remaining_bytes = length - bytes.len();
            let chunk_offset = offset.saturating_add(bytes.len() as u64);
            let (chunk, is_last_chunk) = self.read_chunk(chunk_offset, remaining_bytes)?;
            bytes.reserve_exact(remaining_bytes);
            bytes.extend(chunk);
            is_eof = is_last_chunk;
        }
        Ok(bytes)
    }

    /// Makes one host call. Returns the bytes, and whether it reached the end of the file.
    fn read_chunk(&self, offset: u64, length: usize) -> Result<(Vec<u8>, bool)> {
        let length = length.min(MAX_TRANSFER_BYTES) as u64;
        self.descriptor.read(length, offset).map_err(|code| self.build_error(code))
    }

    /// Writes all of `bytes` at `offset`.
    pub fn write_at(&self, mut offset: u64, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let chunk = &bytes[..bytes.len().min(MAX_TRANSFER_BYTES)];
            let written_bytes =
                self.descriptor.write(chunk, offset).map_err(|code| self.build_error(code))?;
            offset += written_bytes;
            bytes = &bytes[written_bytes as usize..];
        }
        Ok(())
    }

    /// Sets or clears the executable bits of a file that [`Self::create`] returned.
    pub fn set_executable(&self, is_executable: bool) -> Result<()> {
        modes::set_executable(&self.path, is_executable)
            .map_err(|failure| Error::new(&self.path, failure))
    }

    fn build_error(&self, code: ErrorCode) -> Error {
        Error::new(&self.path, code)
    }
}

fn get_stream_error_code(error: StreamError) -> ErrorCode {
    match error {
        StreamError::LastOperationFailed(error) => {
            filesystem_error_code(&error).unwrap_or(ErrorCode::Io)
        }
        StreamError::Closed => ErrorCode::Io,
    }
}
