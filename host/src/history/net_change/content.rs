//! Where a version of a file is stored, and how to read it.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use file_manager_policy::{FileKind, RootPath, join_paths};

use crate::fs::{DirectoryCache, Entry, Metadata, OpenMode, platform};
use crate::history::backup_store::BackupStore;
use crate::history::log::format::BackupId;
use crate::history::store::History;

/// Where an entry is now.
#[derive(Clone, PartialEq, Eq)]
pub enum Location {
    Root(RootPath),
    /// A backup, or an entry inside one.
    Backup(BackupId),
}

impl Location {
    /// `relative_path` is part of a `RootPath`, so it is normalized.
    pub fn join(&self, relative_path: &str) -> Self {
        match self {
            Self::Root(path) => Self::Root(path.join(relative_path).expect("it is normalized")),
            Self::Backup(id) => Self::Backup(BackupId(join_paths(&id.0, relative_path))),
        }
    }
}

/// The bytes of a version: a file, cut short and extended where it was appended to in place.
#[derive(Clone, PartialEq, Eq)]
pub struct Content {
    pub base: Location,
    /// Backups of appended ranges, each with its offset in the file.
    appended: Vec<(u64, Location)>,
    length: Option<u64>,
}

impl Content {
    pub fn new(base: Location) -> Self {
        Self { base, appended: Vec::new(), length: None }
    }

    pub fn is_whole_file(&self) -> bool {
        self.appended.is_empty() && self.length.is_none()
    }

    pub fn truncate(&mut self, length: u64) {
        self.appended.retain(|(offset, _)| *offset < length);
        self.length = Some(length);
    }

    pub fn append_at(&mut self, offset: u64, backup: Location) {
        self.truncate(offset);
        self.appended.push((offset, backup));
        self.length = None;
    }
}

/// Reads from the roots through a call's preopens, and from the history.
pub struct ContentReader {
    preopens: Vec<Arc<DirectoryCache>>,
    backups: BackupStore,
}

impl ContentReader {
    /// Backup IDs are relative to the history of `root_index`.
    pub fn new(history: &History, root_index: usize, preopens: Vec<Arc<DirectoryCache>>) -> Self {
        Self {
            preopens,
            backups: BackupStore::new(history.root_histories[root_index].directory.clone()),
        }
    }

    pub(super) fn get_entry(&self, location: &Location) -> io::Result<Entry> {
        match location {
            Location::Root(path) => self.preopens[path.root_index()].get_entry(path.as_str()),
            Location::Backup(id) => self.backups.get_entry(id),
        }
    }

    pub(super) fn find(&self, location: &Location) -> Option<(Entry, Metadata)> {
        let entry = self.get_entry(location).ok()?;
        let metadata = entry.get_metadata().ok()??;
        Some((entry, metadata))
    }

    /// `base_size` is the size of `content.base`.
    pub(super) fn get_size(&self, content: &Content, base_size: u64) -> u64 {
        let stored_size = match content.appended.last() {
            Some((offset, backup)) => {
                offset + self.find(backup).map_or(0, |(_, metadata)| metadata.size)
            }
            None => base_size,
        };
        stored_size.min(content.length.unwrap_or(u64::MAX))
    }

    /// Reads the first `size` bytes of `content`, or the target of a symlink.
    pub(super) fn read(&self, content: &Content, kind: FileKind, size: u64) -> io::Result<Vec<u8>> {
        if kind == FileKind::Symlink {
            let target = self.get_entry(&content.base)?.read_link()?;
            if target.has_root() {
                return Err(io::Error::other("it is a symlink to an absolute path"));
            }
            return Ok(platform::normalize_separators(target.to_string_lossy().into()).into());
        }
        let mut bytes = Vec::new();
        let mut location = &content.base;
        for (offset, backup) in &content.appended {
            self.read_up_to(location, *offset, &mut bytes)?;
            location = backup;
        }
        self.read_up_to(location, size, &mut bytes)?;
        Ok(bytes)
    }

    fn read_up_to(
        &self,
        location: &Location,
        total_length: u64,
        bytes: &mut Vec<u8>,
    ) -> io::Result<()> {
        let entry = self.get_entry(location)?;
        if entry.stat()?.is_none_or(|stat| stat.kind != FileKind::File) {
            return Err(ErrorKind::NotFound.into());
        }
        let length = total_length.saturating_sub(bytes.len() as u64);
        entry.open_file(OpenMode::Read)?.read_chunks(length, |chunk| {
            bytes.extend(chunk);
            Ok(())
        })
    }
}
