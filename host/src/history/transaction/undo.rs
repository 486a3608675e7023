//! Plans the inverse steps of a past call against the files as they are now.

use file_manager_policy::RootPath;

use super::state::TransactionState;
use super::tree::TreeChanges;
use crate::history::error::{Result, UndoError};
use crate::history::log::format::Step;
use crate::history::query::HistoryEntry;
use crate::history::step::{AppendMatch, NoOpReason, Precondition, check_precondition};

/// What it takes to revert one step.
pub enum UndoStep {
    Apply(Step),
    Skip(NoOpReason),
}

pub fn begin(state: &mut TransactionState, entry: &HistoryEntry) -> Result<()> {
    let journal = &mut state.tree.journal;
    if journal.has_begun() || !state.files.is_empty() {
        return Err(UndoError::NotFirstChange.into());
    }
    // The backups of the reverted call are in the history of this root.
    journal.begin(entry.root_index)?;
    journal.outcome.undoes = Some(entry.call.id);
    journal.outcome.is_contiguous = entry.is_latest_in_effect;
    // What was within the limit when it was written must not exceed it on its way back.
    state.tree.budget.limit_bytes =
        state.tree.budget.limit_bytes.saturating_add(entry.get_written_bytes());
    // Recorded even if every step is skipped, so that the next undo goes further back.
    journal.apply_step(Step::Stage { path: RootPath::root(entry.root_index) }).map(drop)
}

pub fn plan_step(tree: &TreeChanges, entry: &HistoryEntry, step: &Step) -> Result<UndoStep> {
    let journal = &tree.journal;
    let format_path = |path: &RootPath| journal.roots().format_path(path);
    journal.options.interrupt.check()?;
    // If a later call moved it away, it is neither lost nor in a state that this undo can handle.
    if entry.was_vacated_later(step.path())
        && !is_pure_creation(step)
        && !journal.executor.exists(step.path())
    {
        return Err(UndoError::ChangedSince(format_path(step.path())).into());
    }
    match check_precondition(&journal.executor, step, AppendMatch::Complete)? {
        Precondition::Met(step) => Ok(UndoStep::Apply(step)),
        Precondition::NoOp(reason) => Ok(UndoStep::Skip(reason)),
        Precondition::BackupMissing => {
            Err(UndoError::BackupPruned(format_path(step.path())).into())
        }
        Precondition::Conflict => {
            let mut parents = step.changed_paths().filter_map(RootPath::parent);
            if let Some(missing) = parents.find(|parent| !journal.executor.exists(parent)) {
                return Err(UndoError::DirectoryMissing(format_path(&missing)).into());
            }
            let paths: Vec<_> = step.changed_paths().map(format_path).collect();
            Err(UndoError::ChangedSince(paths.join(" or ")).into())
        }
    }
}

fn is_pure_creation(step: &Step) -> bool {
    matches!(step, Step::Replace { old: None, .. } | Step::CreateDirectory { .. })
}
