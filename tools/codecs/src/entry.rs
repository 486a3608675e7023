//! An entry of an archive, independent of the archive's format.

use std::io::{self, ErrorKind, Read};

#[derive(Clone, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Directory,
    Symlink {
        target: Vec<u8>,
    },
    HardLink {
        target: Vec<u8>,
    },
    /// A FIFO, a device, or a type that is unknown.
    Special,
}

pub struct ArchiveEntry {
    /// Separated by `/`. It may be absolute, contain `..`, or be invalid UTF-8.
    pub path: Vec<u8>,
    pub kind: EntryKind,
    /// In bytes. 0 for anything but a regular file.
    pub size: u64,
    /// Unix permission bits.
    pub mode: u32,
    /// Seconds since the Unix epoch.
    pub modified_seconds: u64,
}

/// Fails unless its input has exactly the stated size.
pub struct ExactReader<R> {
    input: R,
    remaining_bytes: u64,
}

impl<R: Read> ExactReader<R> {
    pub fn new(input: R, size: u64) -> Self {
        Self { input, remaining_bytes: size }
    }
}

impl<R: Read> Read for ExactReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        if length == 0 && self.remaining_bytes > 0 && !buffer.is_empty() {
            let message = format!("its last {} byte(s) are missing", self.remaining_bytes);
            return Err(io::Error::new(ErrorKind::UnexpectedEof, message));
        }
        let Some(remaining_bytes) = self.remaining_bytes.checked_sub(length as u64) else {
            return Err(io::Error::new(ErrorKind::InvalidData, "it exceeds its stated size"));
        };
        self.remaining_bytes = remaining_bytes;
        Ok(length)
    }
}
