//! Reverting a past call. Each inverse step is authorized like any other change.

use std::collections::{HashMap, HashSet};

use file_manager_policy::{
    Authorized, FileKind, ListDescendants, Operation, Provenance, Right, RootPath, Target,
};

use super::error::Error;
use super::state::Guard;
use crate::history::{self, History, HistoryEntry, NoOpReason, Step, UndoError, UndoStep};

/// A call that was reverted.
pub struct UndoneCall {
    pub entry: HistoryEntry,
    /// The paths for which a step was unnecessary or impossible.
    pub skipped: HashMap<RootPath, NoOpReason>,
}

impl Guard {
    /// Returns whether the tool may know of `entry`, which takes `undo` on every path it changed.
    pub fn can_see_entry(&self, entry: &HistoryEntry) -> bool {
        let mut paths = entry.call.steps.iter().flat_map(Step::changed_paths);
        paths.all(|path| {
            self.authorize(Operation::SeeChange, Target::existing(path, FileKind::Directory))
                .is_ok()
        })
    }

    /// Reverts the call with `id`, or else the latest one of this call's client.
    ///
    /// # Errors
    ///
    /// [`UndoError::Denied`] if the policy denies a step, with the reason in the access log, or the
    /// error of the first step that fails. After either, the transaction cannot be committed.
    pub fn undo(&self, history: &History, id: Option<&str>) -> history::Result<UndoneCall> {
        let entry = history.find_call_to_undo(id, self.transaction.get_client().as_deref())?;
        let inverse_steps: Vec<_> =
            entry.call.steps.iter().rev().filter_map(Step::inverse).collect();
        let created_paths = list_created_paths(&entry);
        // Every path is authorized before any is inspected, so that no error reveals a denied one.
        for step in &inverse_steps {
            self.authorize_undo_step(step, &created_paths, &|| Some(Vec::new()))?;
        }
        if let Some(directory) = entry.find_replaced_directory() {
            return Err(UndoError::ChangedSince(self.context.roots.format_path(directory)).into());
        }
        self.transaction.begin_undo(&entry)?;
        let mut skipped = HashMap::new();
        for inverse_step in &inverse_steps {
            match self.transaction.plan_undo_step(&entry, inverse_step)? {
                UndoStep::Skip(reason) => _ = skipped.insert(inverse_step.path().clone(), reason),
                UndoStep::Apply(step) => {
                    // A directory may have been filled since, so an undo could move what a rename may not.
                    let descendants = &|| self.list_descendants(step.path());
                    let authorized =
                        self.authorize_undo_step(&step, &created_paths, descendants)?;
                    self.transaction.apply_undo_step(&authorized, &step)?;
                }
            }
        }
        Ok(UndoneCall { entry, skipped })
    }

    fn authorize_undo_step<'a>(
        &self,
        step: &'a Step,
        created_paths: &HashSet<&RootPath>,
        descendants: ListDescendants<'a>,
    ) -> history::Result<Authorized<'a>> {
        let undo_with = |right| (Operation::Undo { right }, FileKind::File);
        let (operation, kind) = match step {
            Step::Rename { to, fingerprint, .. } => {
                let destination = Target { kind: None, ..Target::existing(to, fingerprint.kind) };
                (Operation::UndoRename { destination, descendants }, fingerprint.kind)
            }
            Step::Replace { old: Some(old), .. } if old.fingerprint.kind == FileKind::Directory => {
                (Operation::UndoCreateTree { descendants }, FileKind::Directory)
            }
            Step::Replace { old: None, .. } | Step::CreateDirectory { .. } => {
                undo_with(Right::Create)
            }
            Step::Replace { new: None, .. } | Step::RemoveDirectory { .. } => {
                undo_with(Right::Delete)
            }
            _ => undo_with(Right::Modify),
        };
        let mut target = Target::existing(step.path(), kind);
        if created_paths.contains(step.path()) {
            target.provenance = Provenance::CreatedByCall;
        }
        self.authorize(operation, target).map_err(|denial| {
            self.context.record_error(&self.conceal_hidden_path(denial));
            self.transaction.abort_undo();
            UndoError::Denied.into()
        })
    }

    /// The path comes from the history, not from the tool, which may not know it.
    fn conceal_hidden_path(&self, error: Error) -> Error {
        let Error::Denied(mut denial) = error else { return error };
        if self.authorize(Operation::Stat, Target::existing(&denial.path, FileKind::File)).is_err()
        {
            denial.path = RootPath::root(denial.path.root_index());
        }
        denial.into()
    }
}

/// Returns the paths that held only what the call itself created, so that its undo leaves nothing
/// there. What an undo restored is older than that undo.
fn list_created_paths(entry: &HistoryEntry) -> HashSet<&RootPath> {
    let mut created_paths = HashSet::new();
    if entry.call.outcome.undoes.is_some() {
        return created_paths;
    }
    let mut touched_paths = HashSet::new();
    let mut previous_step: Option<&Step> = None;
    for step in &entry.call.steps {
        let moved_id = previous_step.and_then(Step::displaced_backup).map(|backup| &backup.id);
        let created_path = match step {
            Step::Replace { path, old: None, new: Some(new) } if moved_id != Some(&new.id) => {
                Some(path)
            }
            Step::CreateDirectory { path, .. } => Some(path),
            Step::Rename { from, to, fingerprint } if fingerprint.kind == FileKind::File => {
                created_paths.contains(from).then_some(to)
            }
            _ => None,
        };
        created_paths.extend(created_path.filter(|path| !touched_paths.contains(path)));
        touched_paths.extend(step.changed_paths());
        previous_step = Some(step);
    }
    created_paths
}
