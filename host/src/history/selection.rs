//! Selects the calls that an undo reverts, or whose net change is shown.

use std::collections::{HashMap, HashSet};

use file_manager_policy::{FileKind, RootPath};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use super::client::Client;
use super::error::UndoError;
use super::log::format::{Backup, CallId, ClientLabel, Step};
use super::query::{EntryReader, HistoryEntry};
use super::store::History;

/// A shorter hexadecimal number, such as `30d`, is more likely a duration than an ID.
const MIN_UNAMBIGUOUS_ID_LENGTH: usize = 8;

/// Which calls to select, in the user's words.
#[derive(Clone, Copy)]
pub enum CallRange<'a> {
    /// The latest call that is in effect and is not an undo: among the client's own once it has
    /// changed anything, and otherwise among all.
    Latest,
    /// The call with this ID.
    Call(&'a str),
    /// A call's ID, `start`, a duration or a time, and every call after it.
    Since(&'a str),
}

/// Invariant: it has at least one call.
pub struct Selection {
    /// Newest first. Their backup IDs are relative to the history of the first one's root.
    pub entries: Vec<HistoryEntry>,
    /// Set if `start` stood for the latest client's calls, since the caller has made none.
    pub is_other_client: bool,
    /// Set for one call after which all others cancel out.
    pub(super) is_latest_in_effect: bool,
    vacated_paths: VacatedPaths,
}

/// The paths from which unselected calls moved or removed something, with the latest such call.
type VacatedPaths = HashMap<RootPath, (FileKind, CallId)>;

impl History {
    /// Returns the calls in `range`, as `client` means it.
    ///
    /// # Errors
    ///
    /// [`UndoError`] if `range` is malformed, is empty, or is one call that is already undone.
    pub fn select_calls(
        &self,
        range: CallRange,
        client: Option<&Client>,
    ) -> Result<Selection, UndoError> {
        let mut selection = match range {
            CallRange::Latest => self.select_latest(client)?,
            CallRange::Call(id) => self.select_by_id(id)?,
            CallRange::Since(since) => self.select_since(since.trim(), client)?,
        };
        let get_name = |root_index: usize| self.root_histories[root_index].name();
        let base_name = get_name(selection.get_root_index());
        for entry in &mut selection.entries {
            for id in entry.call.steps.iter_mut().flat_map(Step::backup_ids_mut) {
                id.rebase(get_name(entry.root_index), base_name);
            }
        }
        Ok(selection)
    }

    fn select_by_id(&self, id_text: &str) -> Result<Selection, UndoError> {
        let unknown_call = || UndoError::UnknownCall(id_text.into());
        let id: CallId = id_text.parse().map_err(|_| unknown_call())?;
        let mut vacated_paths = VacatedPaths::new();
        for entry in self.list_entries().take_while(|entry| entry.call.id >= id) {
            if entry.call.id == id && entry.is_undone {
                return Err(UndoError::AlreadyUndone(id.to_string()));
            }
            if entry.call.id == id {
                return Ok(Selection::new(vec![entry], vacated_paths));
            }
            // An undo of a later call cancels out with that call.
            if !entry.is_undone && entry.call.outcome.undoes < Some(id) {
                record_vacated_paths(&mut vacated_paths, &entry);
            }
        }
        Err(unknown_call())
    }

    fn select_latest(&self, client: Option<&Client>) -> Result<Selection, UndoError> {
        let own_label = client.and_then(Client::get_label_if_active);
        let first_own_id = own_label.as_ref().map(|label| label.first_change_id);
        let mut reader = EntryReader::new(self);
        let mut vacated_paths = VacatedPaths::new();
        let mut has_skipped_changes = false;
        while let Some(entry) = reader.next().filter(|entry| Some(entry.call.id) >= first_own_id) {
            if entry.is_undone || entry.call.outcome.undoes.is_some() {
                reader.skip_undone_range(&entry);
                continue;
            }
            let is_own = own_label.is_none() || is_same_client(&entry.call.client, &own_label);
            if is_own && !entry.call.outcome.is_leftover {
                let is_latest_in_effect =
                    !has_skipped_changes && reader.has_read_only_cancelled_calls();
                return Ok(Selection {
                    is_latest_in_effect,
                    ..Selection::new(vec![entry], vacated_paths)
                });
            }
            has_skipped_changes = true;
            record_vacated_paths(&mut vacated_paths, &entry);
        }
        Err(if own_label.is_some() {
            UndoError::NothingToUndoForClient
        } else {
            UndoError::NothingToUndo
        })
    }

    fn select_since(&self, since: &str, client: Option<&Client>) -> Result<Selection, UndoError> {
        if since == "start" {
            return self.select_session(client);
        }
        let is_id = since.len() >= MIN_UNAMBIGUOUS_ID_LENGTH && since.parse::<CallId>().is_ok();
        let entries: Vec<_> = match parse_time(since).filter(|_| !is_id) {
            Some(time) => self.list_entries().take_while(|entry| entry.call.time >= time).collect(),
            None => {
                let id: CallId =
                    since.parse().map_err(|_| UndoError::InvalidSince(since.into()))?;
                let entries: Vec<_> =
                    self.list_entries().take_while(|entry| entry.call.id >= id).collect();
                if entries.last().is_none_or(|earliest| earliest.call.id != id) {
                    return Err(UndoError::UnknownCall(since.into()));
                }
                entries
            }
        };
        if entries.is_empty() {
            return Err(UndoError::NoCallsSince);
        }
        Ok(Selection::new(entries, VacatedPaths::new()))
    }

    /// Selects the calls of `client`, or those of the latest client if it has made none.
    fn select_session(&self, client: Option<&Client>) -> Result<Selection, UndoError> {
        let own_label = client.and_then(Client::get_label_if_active);
        let is_other_client = own_label.is_none();
        let label = match own_label {
            Some(label) => Some(label),
            None => {
                let latest = self.list_entries().find(|entry| entry.call.outcome.undoes.is_none());
                latest.ok_or(UndoError::NoCallsSince)?.call.client
            }
        };
        let mut entries = Vec::new();
        let mut vacated_paths = VacatedPaths::new();
        let mut undone_by_selection = HashSet::new();
        for entry in self.list_entries() {
            let is_own = is_same_client(&entry.call.client, &label);
            let is_before_start = match &label {
                Some(label) => entry.call.id < label.first_change_id,
                // Calls from the command line have no client, so a run of them counts as one.
                None => !is_own && entry.call.outcome.undoes.is_none(),
            };
            if is_before_start {
                break;
            }
            // A call that somebody else has undone is no longer part of the client's changes.
            if is_own && (!entry.is_undone || undone_by_selection.contains(&entry.call.id)) {
                undone_by_selection.extend(entry.call.list_undone_ids());
                entries.push(entry);
            } else if !entry.is_undone && entry.call.outcome.undoes.is_none() {
                record_vacated_paths(&mut vacated_paths, &entry);
            }
        }
        if entries.is_empty() {
            return Err(UndoError::NoCallsSince);
        }
        Ok(Selection { is_other_client, ..Selection::new(entries, vacated_paths) })
    }
}

fn is_same_client(left: &Option<ClientLabel>, right: &Option<ClientLabel>) -> bool {
    left.as_ref().map(|label| &label.id) == right.as_ref().map(|label| &label.id)
}

/// Parses an RFC 3339 time, or a duration before now.
/// Parses an RFC 3339 time, or a duration before now.
pub fn parse_time(text: &str) -> Option<Timestamp> {
    if let Ok(time) = text.parse() {
        return Some(time);
    }
    let span: Span = text.parse().ok()?;
    let duration: SignedDuration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
    Some(Timestamp::now().checked_sub(duration.abs()).unwrap_or(Timestamp::MIN))
}

fn record_vacated_paths(vacated_paths: &mut VacatedPaths, entry: &HistoryEntry) {
    for step in &entry.call.steps {
        let (path, kind) = match step {
            Step::Rename { from: path, fingerprint, .. }
            | Step::Replace { path, old: Some(Backup { fingerprint, .. }), new: None } => {
                (path, fingerprint.kind)
            }
            Step::RemoveDirectory { path, .. } => (path, FileKind::Directory),
            _ => continue,
        };
        vacated_paths.entry(path.clone()).or_insert((kind, entry.call.id));
    }
}

impl Selection {
    fn new(entries: Vec<HistoryEntry>, vacated_paths: VacatedPaths) -> Self {
        Self { entries, is_other_client: false, is_latest_in_effect: false, vacated_paths }
    }

    /// Returns the earliest call.
    pub fn first_entry(&self) -> &HistoryEntry {
        self.entries.last().expect("a selection is not empty")
    }

    /// Returns a directory that a selected call put in place, and that another call has moved away.
    /// All directories have one fingerprint, so only the log shows that another is there now.
    pub fn find_replaced_directory(&self) -> Option<&RootPath> {
        for entry in &self.entries {
            for step in &entry.call.steps {
                if let Step::Rename { to: path, fingerprint, .. }
                | Step::Replace { path, new: Some(Backup { fingerprint, .. }), .. } = step
                    && fingerprint.kind == FileKind::Directory
                    && self.find_vacated_kind(path, entry.call.id) == Some(FileKind::Directory)
                {
                    return Some(path);
                }
            }
        }
        None
    }

    /// Returns what an unselected call after `id` moved or removed at or above `path`.
    pub(super) fn find_vacated_kind(&self, path: &RootPath, id: CallId) -> Option<FileKind> {
        if self.vacated_paths.is_empty() {
            return None;
        }
        let mut vacancies =
            path.ancestors().filter_map(|ancestor| self.vacated_paths.get(&ancestor));
        vacancies.find(|(_, vacating_id)| *vacating_id > id).map(|(kind, _)| *kind)
    }

    /// Returns the root whose history the backup IDs are relative to, and whose log records an undo.
    pub fn get_root_index(&self) -> usize {
        self.entries[0].root_index
    }

    /// Returns an upper bound on the bytes that the calls put in place.
    pub(super) fn get_written_bytes(&self) -> u64 {
        let sizes =
            self.entries.iter().flat_map(|entry| &entry.call.steps).map(|step| match step {
                Step::Replace { new: Some(new), .. }
                    if new.fingerprint.kind == FileKind::Directory =>
                {
                    u64::MAX
                }
                Step::Replace { new: Some(new), .. } => new.fingerprint.size,
                _ => 0,
            });
        sizes.fold(0, u64::saturating_add)
    }
}
