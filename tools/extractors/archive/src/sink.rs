//! The consumers of an archive's entries: a listing, and a tar stream.

use std::io::{Read, Write};

use file_manager_codecs::{ArchiveEntry, EntryKind, ExactReader, TarWriter};
use file_manager_sdk::extractor::Output;
use file_manager_sdk::prelude::*;
use jiff::Timestamp;

pub enum Content<'a> {
    Readable(&'a mut dyn Read),
    /// The sink said that it needs none.
    Omitted,
    Encrypted,
}

pub trait EntrySink {
    fn needs_content(&self) -> bool;

    fn consume_entry(&mut self, entry: &ArchiveEntry, content: Content) -> Result<()>;
}

impl EntrySink for TarWriter<&mut Output> {
    fn needs_content(&self) -> bool {
        true
    }

    fn consume_entry(&mut self, entry: &ArchiveEntry, content: Content) -> Result<()> {
        let path = format_path(&entry.path);
        let result = match content {
            Content::Readable(reader) => {
                self.append_entry(entry, ExactReader::new(reader, entry.size))
            }
            Content::Omitted => self.append_entry(entry, ExactReader::new(&b""[..], entry.size)),
            Content::Encrypted => bail!("the entry {path} is encrypted with a password"),
        };
        result.with_context(|| format!("the entry {path} is damaged or truncated"))
    }
}

/// Writes a line for each entry: its path, size and modification time, separated by tabs.
pub struct Listing<'a> {
    output: &'a mut Output,
    encrypted_count: u64,
}

impl<'a> Listing<'a> {
    pub fn new(output: &'a mut Output) -> Self {
        Self { output, encrypted_count: 0 }
    }

    pub fn into_remarks(self) -> Vec<String> {
        if self.encrypted_count == 0 {
            return Vec::new();
        }
        vec![format!("{} of its entries are encrypted with a password.", self.encrypted_count)]
    }
}

impl EntrySink for Listing<'_> {
    fn needs_content(&self) -> bool {
        false
    }

    fn consume_entry(&mut self, entry: &ArchiveEntry, content: Content) -> Result<()> {
        let mut description = match &entry.kind {
            EntryKind::File => format!("{} bytes", entry.size),
            EntryKind::Directory => "directory".into(),
            EntryKind::Symlink { target } => format!("symlink to {}", format_path(target)),
            EntryKind::HardLink { target } => format!("hard link to {}", format_path(target)),
            EntryKind::Special => "special file".into(),
        };
        if matches!(content, Content::Encrypted) {
            self.encrypted_count += 1;
            description += ", encrypted";
        }
        let modified = Timestamp::from_second(entry.modified_seconds.cast_signed())
            .map_or("unknown".into(), |timestamp| timestamp.to_string());
        writeln!(self.output, "{}\t{description}\t{modified}", format_path(&entry.path))?;
        Ok(())
    }
}

/// Quotes a path that could otherwise be mistaken for several fields or lines.
pub fn format_path(path: &[u8]) -> String {
    let path = String::from_utf8_lossy(path);
    let is_separator = |character: char| character != ' ' && character.is_whitespace();
    if path.contains(char::is_control) || path.contains(is_separator) || path.starts_with('"') {
        return format!("{path:?}");
    }
    path.into()
}
