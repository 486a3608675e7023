//! Brings the cache and the store up to date for some directories.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::time::Instant;

use file_manager_policy::{FileKind, RootPath, STAGED_PREFIX};

use super::RootIndex;
use super::cached_directory::{CachedDirectory, CachedEntry, EntryDetail, Subdirectory};
use super::compaction::plan_compaction;
use super::indexer::{ProgressCallback, index_files};
use super::inputs::Inputs;
use super::tree::Tree;
use super::watch_budget::WatchBudget;
use crate::fs::{Directory, DirectoryCache, Entry};

/// A query recurses through the cached directories.
const MAX_CACHED_DEPTH: usize = 100;

/// The store is checked for obsolete files whenever it has grown by this fraction.
const GROWTH_DIVISOR: usize = 8;

pub struct Request {
    pub inputs: Inputs,
    /// For each path relative to the root, whether the content of its files is needed too.
    pub directories: BTreeMap<String, bool>,
}

/// Performs the updates of one root, one at a time.
#[derive(Default)]
pub struct Updater {
    /// The inputs and the document count when every segment was last checked.
    last_check: Option<(Inputs, usize)>,
}

impl Updater {
    /// Reads and watches the directories of `request`. Returns their files that are not indexed.
    pub fn read_directories(index: &RootIndex, request: &Request) -> io::Result<Vec<RootPath>> {
        let root = index.open_root()?;
        let mut unindexed_paths = Vec::new();
        for (path, &needs_content) in &request.directories {
            let Ok(path) = index.root.join(path) else { continue };
            let reader = DirectoryReader { index, inputs: &request.inputs, path };
            // A directory that cannot be read stays uncached.
            _ = reader.read_directory(&root, needs_content, &mut unindexed_paths);
        }
        Ok(unindexed_paths)
    }

    /// Indexes those of `paths` that no other server has indexed meanwhile, and compacts the store.
    pub fn index_files(
        &mut self,
        index: &RootIndex,
        inputs: &Inputs,
        mut paths: Vec<RootPath>,
        report_progress: ProgressCallback,
    ) -> io::Result<()> {
        let previous_count = index.state.lock().snapshot.get_document_count();
        let is_fully_checked = self.last_check.as_ref().is_some_and(|(checked_inputs, count)| {
            checked_inputs.is_equivalent(inputs) && previous_count <= count + count / GROWTH_DIVISOR
        });
        if paths.is_empty() && (is_fully_checked || previous_count == 0) {
            return Ok(());
        }
        let writer = index.store.acquire_writer()?;
        let snapshot = index.load_snapshot();
        let root = index.open_root()?;
        let find_key = |path: &RootPath| {
            let version = root.get_entry(path.as_str()).ok()?.get_version().ok()?;
            Some(inputs.compute_key(path.file_name(), &version))
        };
        paths
            .retain(|path| find_key(path).is_some_and(|key| snapshot.find_document(key).is_none()));
        let compaction =
            plan_compaction(&snapshot, &index.root, inputs, !is_fully_checked, find_key);
        paths.extend(compaction.current_paths);
        // First, so that a full disk cannot keep a protected file in the store.
        compaction.file_names.iter().for_each(|name| index.store.remove_file(name));
        let result = index_files(index, inputs, &paths, &writer, report_progress);
        let count = index.load_snapshot().get_document_count();
        if !is_fully_checked {
            self.last_check = Some((inputs.clone(), count));
        }
        result
    }
}

impl RootIndex {
    /// Starts watching where the OS supports it, or retries watches that were not available.
    pub(super) fn prepare_tree(&self) {
        let mut state = self.state.lock();
        match &mut state.tree {
            Some(tree) => tree.budget.retry(),
            None => state.tree = Tree::new(WatchBudget::new(self.watch_directory.clone())).ok(),
        }
    }
}

struct DirectoryReader<'a> {
    index: &'a RootIndex,
    inputs: &'a Inputs,
    path: RootPath,
}

impl DirectoryReader<'_> {
    fn read_directory(
        self,
        root: &DirectoryCache,
        needs_content: bool,
        unindexed_paths: &mut Vec<RootPath>,
    ) -> io::Result<()> {
        let entry = root.get_entry(self.path.as_str())?;
        if entry.stat()?.is_none_or(|stat| stat.kind != FileKind::Directory) {
            return Ok(());
        }
        let handle = entry.open_directory()?;
        if !handle.reports_all_changes() {
            return Ok(());
        }
        let own_entry = Entry::new(&handle, ".");
        let id = own_entry.require_metadata()?.id;
        let is_watched = self.start_watching(&handle);

        let mut names = Vec::new();
        let mut non_utf8_count = 0;
        own_entry.list(|name, kind| match name.to_str() {
            Some(name) if name.starts_with(STAGED_PREFIX) => {}
            Some(name) => names.push((Box::from(name), kind)),
            None => non_utf8_count += 1,
        })?;
        names.sort_unstable_by(|(left, _): &(Box<str>, _), (right, _)| left.cmp(right));

        let mut has_keys = needs_content && is_watched;
        let mut entries = Vec::with_capacity(names.len());
        for (name, kind) in names {
            let child = Entry::new(&handle, &*name);
            let detail = match kind {
                FileKind::Directory if is_watched => {
                    EntryDetail::Directory(self.locate_subdirectory(&child, &name))
                }
                FileKind::File if needs_content && !self.is_protected(&name) => {
                    let result = self.add_file_watch(&handle, &name);
                    // A file that the user may not read has no key, so it needs no watch.
                    let is_unreadable = matches!(&result, Err(error) if error.kind() == ErrorKind::PermissionDenied);
                    has_keys &= result.is_ok() || is_unreadable;
                    let version = child.get_version().ok().filter(|_| !is_unreadable);
                    let key = version.map(|version| self.inputs.compute_key(&name, &version));
                    EntryDetail::File { key, document: None }
                }
                FileKind::File => EntryDetail::File { key: None, document: None },
                _ => EntryDetail::Other(kind),
            };
            entries.push(CachedEntry { name, detail });
        }

        let mut state = self.index.state.lock();
        let (path, read_time) = (self.path.clone(), Instant::now());
        let mut directory =
            CachedDirectory { id, path, entries, non_utf8_count, has_keys, read_time };
        directory.look_up_documents(&state.snapshot);
        for entry in &directory.entries {
            if entry.awaits_indexing() {
                unindexed_paths.extend(self.path.join(&entry.name));
            }
        }
        if is_watched && let Some(tree) = state.get_tree(self.inputs) {
            tree.finish_loading(directory);
        }
        Ok(())
    }

    fn locate_subdirectory(&self, entry: &Entry, name: &str) -> Option<Subdirectory> {
        let (id, path) = (entry.require_metadata().ok()?.id, self.path.join(name).ok()?);
        let slot = self.index.state.lock().get_tree(self.inputs)?.assign_slot(&path);
        Some(Subdirectory { slot, id })
    }

    fn is_protected(&self, name: &str) -> bool {
        self.path.join(name).is_ok_and(|path| self.inputs.is_protected(&path))
    }

    fn start_watching(&self, handle: &Directory) -> bool {
        if self.path.as_str().matches('/').count() >= MAX_CACHED_DEPTH {
            return false;
        }
        let mut state = self.index.state.lock();
        state.get_tree(self.inputs).is_some_and(|tree| {
            tree.start_loading(&self.path);
            tree.add_watch(handle, None).is_ok()
        })
    }

    /// The lock is held throughout, so that no event can arrive for a watch that is not yet recorded.
    fn add_file_watch(&self, handle: &Directory, name: &str) -> io::Result<()> {
        let mut state = self.index.state.lock();
        state.get_tree(self.inputs).ok_or(ErrorKind::Unsupported)?.add_watch(handle, Some(name))
    }
}
