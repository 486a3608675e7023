//! Lists the finished calls.

use std::collections::{HashMap, HashSet};
use std::iter::Peekable;
use std::path::PathBuf;

use file_manager_policy::RootPath;

use super::log::format::{CallId, Step};
use super::log::reader::LoggedCall;
use super::ownership::list_root_paths;
use super::step::{Change, NoOpReason};
use super::store::History;
use crate::roots::Roots;

/// A finished call, with its root indices translated to this server's roots.
pub struct HistoryEntry {
    pub call: LoggedCall,
    pub is_undone: bool,
    /// The root whose history holds the call and its backups.
    pub(super) root_index: usize,
}

/// Reads the logs of all roots from newest to oldest, and tracks which calls are undone.
pub(super) struct EntryReader<'a> {
    history: &'a History,
    /// By root index: the paths under which its calls name it. `None` omits the root's calls.
    root_paths: Vec<Option<Vec<PathBuf>>>,
    logs: Vec<Peekable<Box<dyn Iterator<Item = LoggedCall> + 'a>>>,
    /// The calls that are undone and not yet read.
    undone_ids: HashSet<CallId>,
    has_omitted_calls: bool,
}

impl<'a> EntryReader<'a> {
    pub(super) fn new(history: &'a History) -> Self {
        let histories = history.root_histories.iter().zip(history.roots.iter());
        let root_paths = histories
            .map(|(root_history, root)| list_root_paths(root_history, &root.path))
            .collect();
        let mut reader = Self {
            history,
            root_paths,
            logs: Vec::new(),
            undone_ids: HashSet::new(),
            has_omitted_calls: false,
        };
        reader.seek_before(None);
        reader
    }

    fn seek_before(&mut self, before: Option<CallId>) {
        self.logs.clear();
        for (root_history, paths) in self.history.root_histories.iter().zip(&self.root_paths) {
            let calls =
                paths.as_ref().map(|_| root_history.read_calls(before)).into_iter().flatten();
            self.logs.push((Box::new(calls) as Box<dyn Iterator<Item = _>>).peekable());
        }
    }

    /// Skips to before the call that `entry` undid, if everything in between cancels out. This
    /// keeps each of many successive undos from reading all the earlier ones.
    pub(super) fn skip_undone_range(&mut self, entry: &HistoryEntry) {
        let outcome = &entry.call.outcome;
        let is_skippable = outcome.is_contiguous && !entry.is_undone && self.logs.len() == 1;
        if is_skippable && self.undone_ids.len() == 1 {
            self.undone_ids.clear();
            self.seek_before(outcome.undoes);
        }
    }

    /// Returns whether each call read so far was undone by another of them, or is such an undo.
    pub(super) fn has_read_only_cancelled_calls(&self) -> bool {
        !self.has_omitted_calls && self.undone_ids.is_empty()
    }

    /// Returns `None` if the call changed a root that this server does not serve.
    fn translate_roots(&self, call: &mut LoggedCall, own_root_index: usize) -> Option<()> {
        let has_path = |index: &usize, path| {
            self.root_paths[*index].as_ref().is_some_and(|paths| paths.contains(path))
        };
        for path in call.steps.iter_mut().flat_map(Step::paths_mut) {
            let logged_root = &call.roots[path.root_index()];
            let mut candidates = std::iter::once(own_root_index).chain(0..self.root_paths.len());
            path.set_root_index(candidates.find(|index| has_path(index, logged_root))?);
        }
        Some(())
    }
}

impl Iterator for EntryReader<'_> {
    type Item = HistoryEntry;

    fn next(&mut self) -> Option<HistoryEntry> {
        loop {
            let heads = self.logs.iter_mut().enumerate();
            let (_, root_index) =
                heads.filter_map(|(index, log)| Some((log.peek()?.id, index))).max()?;
            let mut call = self.logs[root_index].next()?;
            let is_undone = self.undone_ids.remove(&call.id);
            if !is_undone {
                self.undone_ids.extend(call.list_undone_ids());
            }
            if self.translate_roots(&mut call, root_index).is_some() {
                return Some(HistoryEntry { call, is_undone, root_index });
            }
            self.has_omitted_calls = true;
        }
    }
}

impl History {
    /// Yields the finished calls, newest first. A call that cannot be parsed, or that changed a root
    /// which this server does not serve, is omitted.
    pub fn list_entries(&self) -> impl Iterator<Item = HistoryEntry> {
        EntryReader::new(self)
    }
}

impl HistoryEntry {
    /// Formats each change for a person. `skipped` has the paths whose steps an undo skipped.
    pub fn format_changes(
        &self,
        roots: &Roots,
        skipped: &HashMap<RootPath, NoOpReason>,
    ) -> Vec<String> {
        let format_change = |Change { kind, path, destination }| {
            let remark = match skipped.get(destination.as_ref().unwrap_or(&path)) {
                Some(NoOpReason::DirectoryNotEmpty) => " (it stays, as it is not empty)",
                Some(NoOpReason::PathMissing) => " (it no longer existed)",
                Some(NoOpReason::AppendEdited) => " (that text was edited since, and stays)",
                Some(NoOpReason::AlreadyInEffect) | None => "",
            };
            let destination = destination.map(|path| roots.format_path(&path));
            kind.format(&roots.format_path(&path), destination.as_deref()) + remark
        };
        Change::list(&self.call.steps).into_iter().map(format_change).collect()
    }

    /// Returns the tool's name, with a remark if the call is only what a failed one left.
    pub fn format_tool(&self) -> String {
        let suffix = if self.call.outcome.is_leftover { " (failed, not rolled back)" } else { "" };
        format!("{}{suffix}", self.call.tool)
    }
}
