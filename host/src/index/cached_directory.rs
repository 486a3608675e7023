//! What is known about a watched directory.

use std::time::Instant;

use file_manager_policy::{FileKind, RootPath};

use super::segment::FileKey;
use super::snapshot::{DocumentId, Snapshot};
use crate::fs::FileId;

/// The position of a path in the tree.
pub type Slot = u32;

pub struct CachedDirectory {
    pub(super) id: FileId,
    pub path: RootPath,
    /// Sorted by name.
    pub entries: Vec<CachedEntry>,
    pub non_utf8_count: u32,
    /// Whether the files are watched and have keys. Otherwise only the names are current.
    pub(super) has_keys: bool,
    pub(super) read_time: Instant,
}

pub struct CachedEntry {
    pub name: Box<str>,
    pub detail: EntryDetail,
}

#[derive(Clone, Copy)]
pub enum EntryDetail {
    /// `key` is `None` for a protected file, and `document` for one that is not indexed.
    File {
        key: Option<FileKey>,
        document: Option<DocumentId>,
    },
    /// `None` if it cannot be examined.
    Directory(Option<Subdirectory>),
    Other(FileKind),
}

/// What is cached at `slot` describes the subdirectory only if it has the same `id`.
#[derive(Clone, Copy)]
pub struct Subdirectory {
    pub slot: Slot,
    pub(super) id: FileId,
}

impl CachedEntry {
    pub fn kind(&self) -> FileKind {
        match self.detail {
            EntryDetail::File { .. } => FileKind::File,
            EntryDetail::Directory(_) => FileKind::Directory,
            EntryDetail::Other(kind) => kind,
        }
    }

    pub(super) fn awaits_indexing(&self) -> bool {
        matches!(self.detail, EntryDetail::File { key: Some(_), document: None })
    }
}

impl CachedDirectory {
    pub(super) fn look_up_documents(&mut self, snapshot: &Snapshot) {
        for entry in &mut self.entries {
            if let EntryDetail::File { key: Some(key), document } = &mut entry.detail {
                *document = snapshot.find_document(*key);
            }
        }
    }
}
