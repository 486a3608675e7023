//! Reads the entries of an uncompressed tar stream.

use std::io::{self, ErrorKind, Read};

use file_manager_codecs::{ArchiveEntry, EntryKind, describe_corruption};
use file_manager_sdk::prelude::*;
use tar::{Archive, Entry, EntryType};

use crate::sink::{Content, EntrySink};

/// Writers pad an archive to a whole record, which is usually 10 KiB.
const MAX_TRAILER_BYTES: u64 = 64 << 20;

pub fn read_entries(input: impl Read, sink: &mut dyn EntrySink) -> Result<()> {
    let mut archive = Archive::new(StrictReader { input, error: None });
    let result = visit_entries(&mut archive, sink);
    let mut reader = archive.into_inner();
    // The cause is more specific than what `tar` makes of it.
    if let Some(error) = reader.error {
        bail!(error);
    }
    result?;
    // The checksum of a compressed stream is verified at its end.
    let trailer_bytes =
        io::copy(&mut (&mut reader.input).take(MAX_TRAILER_BYTES), &mut io::sink())?;
    ensure!(
        trailer_bytes < MAX_TRAILER_BYTES,
        "over {} MiB of data follow the end of the tar archive",
        MAX_TRAILER_BYTES >> 20
    );
    Ok(())
}

fn visit_entries(archive: &mut Archive<impl Read>, sink: &mut dyn EntrySink) -> Result<()> {
    // The messages of `tar` quote the bytes of the invalid header.
    const HEADER_ERROR: &str = "a tar header is invalid, so the archive is damaged or encrypted";
    for source in archive.entries()? {
        let Ok(mut source) = source else { bail!(HEADER_ERROR) };
        // `git archive` stores the commit ID in a global header.
        if source.header().entry_type().is_pax_global_extensions() {
            continue;
        }
        let Ok(entry) = convert_entry(&source) else { bail!(HEADER_ERROR) };
        let is_file = entry.kind == EntryKind::File;
        let content = if is_file { Content::Readable(&mut source) } else { Content::Omitted };
        sink.consume_entry(&entry, content)?;
    }
    Ok(())
}

fn convert_entry(source: &Entry<impl Read>) -> io::Result<ArchiveEntry> {
    let header = source.header();
    let path = source.path_bytes().into_owned();
    let target = source.link_name_bytes().unwrap_or_default().into_owned();
    let kind = match header.entry_type() {
        EntryType::Directory => EntryKind::Directory,
        // The oldest format has no type for a directory.
        EntryType::Regular if path.ends_with(b"/") && source.size() == 0 => EntryKind::Directory,
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => EntryKind::File,
        EntryType::Symlink => EntryKind::Symlink { target },
        EntryType::Link => EntryKind::HardLink { target },
        _ => EntryKind::Special,
    };
    let size = if kind == EntryKind::File { source.size() } else { 0 };
    Ok(ArchiveEntry { path, kind, size, mode: header.mode()?, modified_seconds: header.mtime()? })
}

/// Treats the end of the input as an error, since `tar` accepts it in place of the end marker.
struct StrictReader<R> {
    input: R,
    /// The first failure.
    error: Option<io::Error>,
}

impl<R: Read> Read for StrictReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let error = match self.input.read(buffer) {
            Ok(0) if !buffer.is_empty() => {
                describe_corruption("tar", &ErrorKind::UnexpectedEof.into())
            }
            Ok(length) => return Ok(length),
            Err(error) => error,
        };
        self.error.get_or_insert(error);
        Err(ErrorKind::Other.into())
    }
}
