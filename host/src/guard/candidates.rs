//! What a tool sees of a directory when the index narrows it to the candidates for a query.
//!
//! Omitting a file says something about its content, so that requires the right to read it.
//! Omitting a directory says something about its entries, so only those that are shown count.

use std::collections::HashMap;
use std::sync::Arc;

use file_manager_policy::{FileKind, Operation, Right, RootPath, Target};
use parking_lot::{Mutex, MutexGuard};

use super::error::Result;
use super::list::ListingEnd;
use super::resolve::ResolvedPath;
use super::state::Guard;
use crate::index::{
    CachedDirectory, CachedEntry, Candidate, Condition, ConversionSource, EntryDetail, Inputs,
    RootIndex, Selection, Slot, Subdirectory, Tree,
};

/// One query against one root. The instances of a call share it.
pub struct CandidateSearch {
    root_index: usize,
    query: CandidateQuery,
    selection: Selection,
    /// Whether each cached directory that was examined has a candidate at any depth.
    verdicts: Mutex<HashMap<Slot, bool>>,
}

#[derive(PartialEq)]
pub struct CandidateQuery {
    pub condition: Condition,
    /// Never omitted from a listing, but no reason to show their directory.
    pub retained_names: Vec<String>,
}

impl CandidateQuery {
    fn retain(&self, name: &str, kind: FileKind) -> Option<Candidate> {
        self.retained_names
            .iter()
            .any(|retained| retained == name)
            .then_some(Candidate::Entry(kind))
    }
}

impl Guard {
    /// Returns whether the index knows all that decides what the tool sees in `resolved`. It knows
    /// neither the symlinks by which a path was reached, nor what this call has written.
    pub fn can_use_index(&self, resolved: &ResolvedPath) -> bool {
        resolved.to_target().aliases.is_empty() && !self.transaction.has_changes()
    }

    /// Returns the inputs of an index under the current deny rules.
    ///
    /// # Errors
    ///
    /// If the protected symlinks cannot be looked up.
    pub fn build_index_inputs(&self, conversions: Arc<dyn ConversionSource>) -> Result<Inputs> {
        Ok(Inputs::new(self.context.get_path_authorizer()?.clone(), conversions))
    }

    /// Returns the call's search for `query` in the root of `resolved`, starting it if necessary.
    ///
    /// # Errors
    ///
    /// As [`Self::list_directory`].
    pub fn start_search(
        &self,
        resolved: &ResolvedPath,
        query: CandidateQuery,
        indexes: &[Arc<RootIndex>],
        conversions: impl FnOnce() -> Arc<dyn ConversionSource>,
    ) -> Result<Arc<CandidateSearch>> {
        self.check_listable(resolved)?;
        let root_index = resolved.real_path().root_index();
        let mut searches = self.context.searches.lock();
        searches.retain(|search| search.query == query);
        if let Some(search) = searches.iter().find(|search| search.root_index == root_index) {
            return Ok(search.clone());
        }
        let inputs = self.build_index_inputs(conversions())?;
        let selection =
            Selection::new(indexes[root_index].clone(), inputs, query.condition.clone());
        let search = CandidateSearch { root_index, query, selection, verdicts: Mutex::default() };
        Ok(searches.push_mut(Arc::new(search)).clone())
    }

    /// As [`Self::list_from`], without the entries that `search` rules out.
    ///
    /// # Errors
    ///
    /// As [`Self::list_directory`].
    pub fn list_candidates(
        &self,
        resolved: &ResolvedPath,
        start: &str,
        search: &CandidateSearch,
        mut visit: impl FnMut(&str, Candidate),
    ) -> Result<ListingEnd> {
        self.check_listable(resolved)?;
        let path = resolved.real_path();
        let CandidateSearch { query, selection, .. } = search;
        if selection.has_tree() {
            let id = resolved.entry.require_metadata()?.id;
            let end = selection.read_tree(|tree| {
                let directory = selection.find_directory(tree, tree.locate(path, id)?)?;
                Some(CachedSearch::new(self, search, tree).list(directory, start, &mut visit))
            });
            if let Some(end) = end {
                self.record_listing(path, start);
                return Ok(end);
            }
        }
        let mut entry_count = 0;
        let end = self.list_from(resolved, start, |name, kind| {
            entry_count += 1;
            let candidate = self.test_uncached_entry(selection, path, name, kind);
            if let Some(candidate) = candidate.or_else(|| query.retain(name, kind)) {
                visit(name, candidate);
            }
        })?;
        selection.record_uncached(path, entry_count);
        Ok(end)
    }

    fn test_uncached_entry(
        &self,
        selection: &Selection,
        directory: &RootPath,
        name: &str,
        kind: FileKind,
    ) -> Option<Candidate> {
        if kind == FileKind::Directory {
            return Some(Candidate::Entry(kind));
        }
        let mut document = None;
        if kind == FileKind::File
            && selection.has_documents()
            && let Ok(path) = directory.join(name)
            && self.authorize(Operation::Read, Target::existing(&path, kind)).is_ok()
            && let Ok(entry) = self.get_root(&path).get_entry(path.as_str())
        {
            document = selection.find_document(&entry, name);
        }
        selection.test_entry(name, kind, document)
    }
}

/// Answers from the cached directories, without a system call.
struct CachedSearch<'a> {
    guard: &'a Guard,
    search: &'a CandidateSearch,
    tree: &'a Tree,
    verdicts: MutexGuard<'a, HashMap<Slot, bool>>,
    /// The tree has no document for a protected file, so such a tool may read all that have one.
    can_read_all_paths: bool,
}

impl<'a> CachedSearch<'a> {
    fn new(guard: &'a Guard, search: &'a CandidateSearch, tree: &'a Tree) -> Self {
        let can_read_all_paths = guard.context.authorizer.rights().covers_all_paths(Right::Read);
        Self { guard, search, tree, verdicts: search.verdicts.lock(), can_read_all_paths }
    }

    fn list(
        &mut self,
        directory: &CachedDirectory,
        start: &str,
        mut visit: impl FnMut(&str, Candidate),
    ) -> ListingEnd {
        let is_shown = self.guard.build_entry_filter(&directory.path);
        let start_index = directory.entries.partition_point(|entry| &*entry.name < start);
        for entry in &directory.entries[start_index..] {
            let retain = || self.search.query.retain(&entry.name, entry.kind());
            if let Some(candidate) = self.test_entry(directory, entry).or_else(retain)
                && is_shown(&entry.name, entry.kind())
            {
                visit(&entry.name, candidate);
            }
        }
        self.search.selection.record_cached(directory);
        ListingEnd { next_start: None, non_utf8_count: directory.non_utf8_count }
    }

    #[inline]
    fn test_entry(
        &mut self,
        directory: &CachedDirectory,
        entry: &CachedEntry,
    ) -> Option<Candidate> {
        let CachedEntry { name, detail } = entry;
        let selection = &self.search.selection;
        match *detail {
            EntryDetail::File { document, .. } => {
                let can_read = |_: &_| {
                    self.can_read_all_paths
                        || self.guard.allows_on_child(
                            Operation::Read,
                            &directory.path,
                            name,
                            FileKind::File,
                        )
                };
                selection.test_entry(name, FileKind::File, document.filter(can_read))
            }
            EntryDetail::Directory(location) => {
                selection.test_entry(name, FileKind::Directory, None).or_else(|| {
                    let has_candidate =
                        location.is_none_or(|location| self.has_candidate(location));
                    has_candidate.then_some(Candidate::Entry(FileKind::Directory))
                })
            }
            EntryDetail::Other(kind) => selection.test_entry(name, kind, None),
        }
    }

    /// A directory that is not cached may have a candidate.
    fn has_candidate(&mut self, location: Subdirectory) -> bool {
        let selection = &self.search.selection;
        let Some(directory) = selection.find_directory(self.tree, location) else { return true };
        let may_use_outline = self.can_read_all_paths || !selection.is_by_content();
        if may_use_outline && selection.is_ruled_out(location.slot, directory) {
            return false;
        }
        if let Some(&verdict) = self.verdicts.get(&location.slot) {
            return verdict;
        }
        let verdict = directory.non_utf8_count > 0
            || directory.entries.iter().any(|entry| {
                self.test_entry(directory, entry).is_some()
                    && self.guard.build_entry_filter(&directory.path)(&entry.name, entry.kind())
            });
        self.verdicts.insert(location.slot, verdict);
        verdict
    }
}
