//! Gives a file and an extractor's output one interface, and adapts both to `std::io`.

use std::io::{self, Read, Seek, SeekFrom, Write};

use super::{ExtractedFile, File, Result};

/// Bytes that can be read at any offset.
pub enum Source {
    File(File),
    Extracted(ExtractedFile),
}

impl Source {
    pub fn path(&self) -> &str {
        match self {
            Self::File(file) => file.path(),
            Self::Extracted(file) => file.path(),
        }
    }

    pub fn read_size(&self) -> Result<u64> {
        match self {
            Self::File(file) => file.read_size(),
            Self::Extracted(file) => file.read_size(),
        }
    }

    /// Reads `length` bytes at `offset`. Returns fewer only at the end.
    pub fn read_at(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        match self {
            Self::File(file) => file.read_at(offset, length),
            Self::Extracted(file) => file.read_at(offset, length),
        }
    }
}

/// Reads a [`Source`] from its start. Its I/O errors wrap a [`super::Error`].
pub struct SourceReader {
    source: Source,
    position: u64,
}

impl SourceReader {
    pub fn new(source: Source) -> Self {
        Self { source, position: 0 }
    }
}

impl Read for SourceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.source.read_at(self.position, buffer.len()).map_err(io::Error::other)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }
}

/// Writes a [`File`] from its start, without buffering. Its I/O errors wrap a [`super::Error`].
pub struct FileWriter {
    file: File,
    position: u64,
}

impl FileWriter {
    pub fn new(file: File) -> Self {
        Self { file, position: 0 }
    }
}

impl Write for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_at(self.position, bytes).map_err(io::Error::other)?;
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for FileWriter {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let (base, distance) = match target {
            SeekFrom::Start(offset) => (offset, 0),
            SeekFrom::Current(distance) => (self.position, distance),
            SeekFrom::End(distance) => (self.file.read_size().map_err(io::Error::other)?, distance),
        };
        self.position = base.checked_add_signed(distance).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
