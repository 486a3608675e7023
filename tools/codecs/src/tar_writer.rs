//! Writes GNU tar. Paths are stored byte for byte, whereas `tar::Builder` rewrites or rejects some.

use std::io::{self, Read, Write};

use tar::{Builder, EntryType, Header};

use crate::{ArchiveEntry, EntryKind};

const LONG_NAME_ENTRY_PATH: &[u8] = b"././@LongLink";

pub struct TarWriter<W: Write>(Builder<W>);

impl<W: Write> TarWriter<W> {
    pub fn new(output: W) -> Self {
        Self(Builder::new(output))
    }

    /// `content` must have `entry.size` bytes.
    pub fn append_entry(&mut self, entry: &ArchiveEntry, content: impl Read) -> io::Result<()> {
        let (entry_type, target): (_, &[u8]) = match &entry.kind {
            EntryKind::File => (EntryType::Regular, b""),
            EntryKind::Directory => (EntryType::Directory, b""),
            EntryKind::Symlink { target } => (EntryType::Symlink, target),
            EntryKind::HardLink { target } => (EntryType::Link, target),
            EntryKind::Special => (EntryType::Fifo, b""),
        };
        let mut header = build_header(entry_type, entry.size);
        header.set_mode(entry.mode);
        header.set_mtime(entry.modified_seconds);
        let fields = header.as_old_mut();
        self.store_name(&mut fields.name, &entry.path, EntryType::GNULongName)?;
        self.store_name(&mut fields.linkname, target, EntryType::GNULongLink)?;
        header.set_cksum();
        self.0.append(&header, content)
    }

    /// Writes the end marker, and returns the output.
    pub fn finish(self) -> io::Result<W> {
        self.0.into_inner()
    }

    /// Copies `name` into `field`. If it does not fit, also appends it as an entry of `long_type`.
    fn store_name(
        &mut self,
        field: &mut [u8],
        name: &[u8],
        long_type: EntryType,
    ) -> io::Result<()> {
        if name.contains(&0) {
            return Err(io::Error::other("its name contains a NUL byte"));
        }
        let length = name.len().min(field.len());
        field[..length].copy_from_slice(&name[..length]);
        if length == name.len() {
            return Ok(());
        }
        let mut header = build_header(long_type, name.len() as u64 + 1);
        header.as_old_mut().name[..LONG_NAME_ENTRY_PATH.len()]
            .copy_from_slice(LONG_NAME_ENTRY_PATH);
        header.set_cksum();
        self.0.append(&header, name.chain(&b"\0"[..]))
    }
}

fn build_header(entry_type: EntryType, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(entry_type);
    header.set_size(size);
    header.set_mode(0);
    header.set_uid(0);
    header.set_gid(0);
    header
}
