//! Validates each entry of a tar stream, writes it, and builds the reply.

use std::collections::BTreeSet;
use std::io::{self, BufReader, Read};
use std::time::Duration;

use file_manager_common::format::{MAX_ECHO_BYTES, escape_path, format_summary, truncate};
use file_manager_common::fs::{self, File, FileKind, FileWriter, Source, SourceReader};
use file_manager_common::path::{self, ROOT};
use file_manager_common::walk::Selection;
use file_manager_sdk::host::progress;
use file_manager_sdk::prelude::*;
use tar::{Entry, EntryType};

use crate::BUFFER_BYTES;
use crate::destination::{Attributes, Destination};
use crate::limits::SizeLimit;

/// An archive grants neither set-user-ID and the like, nor write access for everyone.
const KEPT_MODE_BITS: u32 = 0o775;
/// The year 2242. The history stores times as 64-bit nanoseconds.
const MAX_MODIFIED_SECONDS: u64 = 1 << 33;

pub struct Unpacker {
    destination: Destination,
    selection: Selection,
    limit: SizeLimit,
    symlink_paths: BTreeSet<String>,
    /// A line for each file that was written.
    file_lines: Vec<String>,
    /// A line for each entry that was not written as the archive has it.
    exception_lines: Vec<String>,
    excluded_count: usize,
    written_bytes: u64,
}

impl Unpacker {
    pub fn new(destination: Destination, selection: Selection, limit: SizeLimit) -> Self {
        Self {
            destination,
            selection,
            limit,
            symlink_paths: BTreeSet::new(),
            file_lines: Vec::new(),
            exception_lines: Vec::new(),
            excluded_count: 0,
            written_bytes: 0,
        }
    }

    pub fn unpack_entry(&mut self, entry: &mut Entry<impl Read>) -> Result<()> {
        let name = entry.path_bytes().into_owned();
        self.write_entry(&name, entry).with_context(|| format!("The entry {}", format_name(&name)))
    }

    pub fn finish(self) -> Result<Reply> {
        self.destination.finish_directories()?;
        let heading = format!(
            "Extracted {} file(s), {} byte(s), into {}",
            self.destination.get_file_count(),
            self.written_bytes,
            escape_path(&self.destination.directory)
        );
        let mut remarks = Vec::new();
        if self.destination.replaced_count > 0 {
            remarks.push(format!("Replaced {} existing file(s).", self.destination.replaced_count));
        }
        if self.excluded_count > 0 {
            remarks.push(format!("exclude left out {} of the entries.", self.excluded_count));
        }
        if !self.exception_lines.is_empty() {
            let heading = "These entries are not as in the archive:".into();
            remarks.push(format_summary(heading, self.exception_lines.into_iter()));
        }
        Ok(Reply::text(format_summary(heading, self.file_lines.into_iter())).remarks(remarks))
    }

    fn write_entry(&mut self, name: &[u8], entry: &mut Entry<impl Read>) -> Result<()> {
        let header = entry.header();
        let entry_type = header.entry_type();
        let seconds = header.mtime()?;
        let attributes = Attributes {
            mode: header.mode()? & KEPT_MODE_BITS,
            modified: (seconds < MAX_MODIFIED_SECONDS).then(|| Duration::from_secs(seconds)),
        };
        let path = self.resolve_name(name)?;
        if path == self.destination.directory {
            ensure!(entry_type.is_dir(), "it has no file name.");
            return Ok(());
        }
        if self.is_excluded(&path, entry_type) {
            self.excluded_count += 1;
            return Ok(());
        }
        if let Some(link) =
            self.list_ancestors(&path).find(|path| self.symlink_paths.contains(*path))
        {
            bail!("it leads through the archive's symlink {}.", escape_path(link));
        }
        let target = entry.link_name_bytes().unwrap_or_default().into_owned();
        let exception = match entry_type {
            EntryType::Directory => {
                self.limit.reserve_entry(0)?;
                return self.destination.create_directory(&path, attributes);
            }
            EntryType::Regular => return self.write_file(&path, attributes, entry.size(), entry),
            EntryType::Link => {
                self.copy_link_target(&path, attributes, &target)?;
                format!("a hard link, written as a copy of {}", format_name(&target))
            }
            EntryType::Symlink => {
                self.limit.reserve_entry(0)?;
                self.symlink_paths.insert(path.clone());
                format!(
                    "a symlink to {}, skipped since no tool may create one",
                    format_name(&target)
                )
            }
            _ => {
                self.limit.reserve_entry(0)?;
                "a special file, skipped".into()
            }
        };
        self.add_exception(&path, &exception);
        Ok(())
    }

    /// Returns the sandbox path for an entry's `name`. Fails if that is outside the destination.
    fn resolve_name(&self, name: &[u8]) -> Result<String> {
        let Ok(name) = str::from_utf8(name) else { bail!("its name is not UTF-8.") };
        // A backslash is a separator on Windows.
        let has_parent_component = name.split(['/', '\\']).any(|component| component == "..");
        let has_drive = matches!(name.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
        ensure!(
            !(name.starts_with(['/', '\\']) || has_drive || has_parent_component),
            "it leads outside the destination."
        );
        let relative_path = path::normalize(name);
        if relative_path == ROOT {
            return Ok(self.destination.directory.clone());
        }
        Ok(path::join(&self.destination.directory, &relative_path))
    }

    /// Lists the directories between the destination and `path`.
    fn list_ancestors<'a>(&self, path: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        let directory = &self.destination.directory;
        let prefix_length = if directory == ROOT { 0 } else { directory.len() };
        let ends = path.match_indices('/').map(|(index, _)| index);
        ends.filter(move |&end| end > prefix_length).map(|end| &path[..end])
    }

    /// An archive need not have an entry for a directory, so each ancestor is tested too.
    fn is_excluded(&self, path: &str, entry_type: EntryType) -> bool {
        let kind = if entry_type.is_dir() { FileKind::Directory } else { FileKind::File };
        let mut ancestors = self.list_ancestors(path);
        !self.selection.contains(path, kind)
            || ancestors.any(|ancestor| !self.selection.contains(ancestor, FileKind::Directory))
    }

    /// Copies only a file of the same archive, so that a link cannot expose any other.
    fn copy_link_target(
        &mut self,
        path: &str,
        attributes: Attributes,
        target: &[u8],
    ) -> Result<()> {
        let context = || format!("a hard link to {}", format_name(target));
        let target_path = self.resolve_name(target).with_context(context)?;
        ensure!(
            self.destination.has_written(&target_path),
            "it is {}, which was not extracted before it.",
            context()
        );
        // GNU tar stores a file that it is given twice as a link to itself.
        if target_path == path {
            return Ok(());
        }
        let size = fs::stat(&target_path)?.size;
        let content = SourceReader::new(Source::File(File::open(&target_path)?));
        self.write_file(path, attributes, size, content)
    }

    fn write_file(
        &mut self,
        path: &str,
        attributes: Attributes,
        size: u64,
        content: impl Read,
    ) -> Result<()> {
        self.limit.reserve_entry(size)?;
        if self.destination.has_written(path) {
            self.add_exception(path, "occurs more than once, and the last one was kept");
        } else {
            self.file_lines.push(escape_path(path).into());
        }
        let mut writer = FileWriter::new(self.destination.create_file(path)?);
        // The mode is set before any content is written, so that a private file is never exposed.
        fs::set_mode(path, attributes.mode)?;
        let buffer_bytes = size.clamp(1, BUFFER_BYTES as u64) as usize;
        let copied_bytes =
            io::copy(&mut BufReader::with_capacity(buffer_bytes, content), &mut writer)?;
        ensure!(copied_bytes == size, "it is truncated.");
        if let Some(modified) = attributes.modified {
            fs::set_modified_time(path, modified)?;
        }
        self.written_bytes += size;
        progress::report(self.written_bytes, None, "bytes extracted");
        Ok(())
    }

    fn add_exception(&mut self, path: &str, description: &str) {
        self.exception_lines.push(format!("{}: {description}", escape_path(path)));
    }
}

fn format_name(name: &[u8]) -> String {
    escape_path(&truncate(&String::from_utf8_lossy(name), MAX_ECHO_BYTES)).into()
}
