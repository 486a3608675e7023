//! One query against one root: decides which entries it cannot rule out.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use file_manager_policy::{FileKind, RootPath};
use fixedbitset::FixedBitSet;
use parking_lot::Mutex;

use super::RootIndex;
use super::cached_directory::{CachedDirectory, CachedEntry, Slot, Subdirectory};
use super::inputs::Inputs;
use super::query::GramQuery;
use super::segment::ContentKind;
use super::snapshot::{DocumentId, Snapshot};
use super::tree::Tree;
use super::update::Request;
use crate::fs::Entry;

/// A query that lists fewer entries does not start an index.
const MIN_ENTRY_COUNT: usize = 1000;

/// How long a file that could not be indexed is left alone.
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq)]
pub enum Condition {
    /// The name contains this text, ignoring case.
    Name(String),
    Content {
        regex: String,
        converts_documents: bool,
    },
}

/// An entry that the index does not rule out.
#[derive(Clone, Copy)]
pub enum Candidate {
    Entry(FileKind),
    BinaryFile,
}

/// Dropping it has the directories that it found uncached or unindexed updated in the background.
pub struct Selection {
    index: Arc<RootIndex>,
    inputs: Inputs,
    condition: Condition,
    snapshot: Arc<Snapshot>,
    /// By [`DocumentId`] in `snapshot`.
    matching_documents: FixedBitSet,
    /// By [`Slot`], for a tool that may read every file.
    ruled_out_directories: FixedBitSet,
    start_time: Instant,
    /// That of the state when this was created.
    generation: u64,
    outdated: Mutex<OutdatedDirectories>,
}

#[derive(Default)]
struct OutdatedDirectories {
    paths: Vec<RootPath>,
    entry_count: usize,
}

impl Selection {
    /// The selection reflects every change that is complete by now.
    pub fn new(index: Arc<RootIndex>, inputs: Inputs, condition: Condition) -> Self {
        let mut state = index.state.lock();
        state.synchronize(&inputs);
        if matches!(condition, Condition::Content { .. }) && state.snapshot.segments().is_empty() {
            state.reload_snapshot(&index.store);
        }
        let (snapshot, generation) = (state.snapshot.clone(), state.generation);
        drop(state);
        let mut matching_documents = FixedBitSet::new();
        if let Condition::Content { regex, .. } = &condition
            && !snapshot.segments().is_empty()
        {
            matching_documents =
                snapshot.find_candidates(&GramQuery::from_regex(regex), |segment| {
                    index.store.remove_file(&segment.file_name);
                    index.state.lock().reload_snapshot(&index.store);
                });
        }
        let mut selection = Self {
            index,
            inputs,
            condition,
            snapshot,
            matching_documents,
            ruled_out_directories: FixedBitSet::new(),
            start_time: Instant::now(),
            generation,
            outdated: Mutex::default(),
        };
        let rule_out = |tree: &Tree| {
            Some(tree.outline.rule_out(&selection.condition, &selection.matching_documents))
        };
        selection.ruled_out_directories = selection.read_tree(rule_out).unwrap_or_default();
        selection
    }

    pub fn is_by_content(&self) -> bool {
        matches!(self.condition, Condition::Content { .. })
    }

    /// Whether [`Self::find_document`] can return anything.
    pub fn has_documents(&self) -> bool {
        self.is_by_content() && !self.snapshot.segments().is_empty()
    }

    /// Looks up the current version of the file `entry`, which is named `name`.
    pub fn find_document(&self, entry: &Entry, name: &str) -> Option<DocumentId> {
        self.snapshot.find_document(self.inputs.compute_key(name, &entry.get_version().ok()?))
    }

    /// Tests one entry, but not what a directory contains. A file without a `document` is a
    /// candidate for any content. A symlink always is one, so that a walk can report it.
    #[inline]
    pub fn test_entry(
        &self,
        name: &str,
        kind: FileKind,
        document: Option<DocumentId>,
    ) -> Option<Candidate> {
        let is_candidate = match (&self.condition, document) {
            _ if kind == FileKind::Symlink => true,
            (Condition::Name(text), _) => may_contain(name, text),
            (Condition::Content { .. }, None) => kind != FileKind::Directory,
            (Condition::Content { converts_documents, .. }, Some(document)) => {
                match document.kind {
                    ContentKind::Binary => return Some(Candidate::BinaryFile),
                    ContentKind::Opaque => true,
                    ContentKind::Converted if !converts_documents => true,
                    ContentKind::Text | ContentKind::Converted => {
                        self.matching_documents.contains(document.number as usize)
                    }
                }
            }
        };
        is_candidate.then_some(Candidate::Entry(kind))
    }

    pub fn has_tree(&self) -> bool {
        self.read_tree(|_| Some(())).is_some()
    }

    /// Runs `read` on the cached directories, if there are any that this selection can use.
    pub fn read_tree<T>(&self, read: impl FnOnce(&Tree) -> Option<T>) -> Option<T> {
        let state = self.index.state.lock();
        read(state.tree.as_ref().filter(|_| state.generation == self.generation)?)
    }

    /// Returns the directory, if it is cached with all that the condition needs.
    pub fn find_directory<'a>(
        &self,
        tree: &'a Tree,
        location: Subdirectory,
    ) -> Option<&'a CachedDirectory> {
        tree.get_directory(location).filter(|directory| directory.has_keys || !self.is_by_content())
    }

    /// Returns whether `directory`, which is cached at `slot`, had no candidate at any depth when this
    /// selection was created. That depends on every file in it, whatever the tool's rights.
    pub fn is_ruled_out(&self, slot: Slot, directory: &CachedDirectory) -> bool {
        // The verdict does not apply to a directory that has since taken over the slot.
        self.ruled_out_directories.contains(slot as usize) && directory.read_time < self.start_time
    }

    /// Records that a directory was read from disk.
    pub fn record_uncached(&self, path: &RootPath, entry_count: usize) {
        let mut outdated = self.outdated.lock();
        outdated.paths.push(path.clone());
        outdated.entry_count += entry_count;
    }

    /// Records that a directory was listed from the cache.
    pub fn record_cached(&self, directory: &CachedDirectory) {
        if self.is_by_content()
            && directory.entries.iter().any(CachedEntry::awaits_indexing)
            && directory.read_time.elapsed() > RETRY_INTERVAL
        {
            self.record_uncached(&directory.path, directory.entries.len());
        }
    }
}

impl Drop for Selection {
    fn drop(&mut self) {
        let OutdatedDirectories { paths, entry_count } = mem::take(self.outdated.get_mut());
        let is_justified =
            || entry_count >= MIN_ENTRY_COUNT || self.has_documents() || self.index.is_active();
        if !paths.is_empty() && is_justified() {
            let needs_content = self.is_by_content();
            let directories = paths.into_iter().map(|path| (path.as_str().into(), needs_content));
            let request =
                Request { inputs: self.inputs.clone(), directories: directories.collect() };
            self.index.schedule_update(request);
        }
    }
}

/// A tool may fold or normalize other characters to ASCII, so this rules out only ASCII names.
fn may_contain(name: &str, text: &str) -> bool {
    let is_match = |part: &[u8]| part.eq_ignore_ascii_case(text.as_bytes());
    text.is_empty()
        || name.as_bytes().windows(text.len()).any(is_match)
        || !(name.is_ascii() && text.is_ascii())
}
