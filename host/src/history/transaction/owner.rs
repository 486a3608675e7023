//! The two ends of a transaction: commit and rollback.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;

use super::conflicts::Observations;
use super::handle::TransactionHandle;
use super::journal::{Journal, TransactionOptions};
use super::staged_files::StagedFiles;
use super::state::TransactionState;
use super::tree::{TreeChanges, WriteBudget};
use crate::fs::{DirectoryCache, OpenWriters};
use crate::history::error::{Error, Result};
use crate::history::log::format::{CallId, Step};
use crate::history::retention::{RetentionNotice, describe_retention};
use crate::history::rollback::Leftover;
use crate::history::step::Change;
use crate::history::store::WriteLock;

const MAX_SMALL_WRITE_BYTES: u64 = 1 << 20;

/// All changes of one call. Dropping it rolls it back.
pub struct Transaction(Arc<Mutex<TransactionState>>);

/// What a committed call changed.
#[derive(Default)]
pub struct CommitReport {
    /// `None` if the call changed nothing.
    pub call_id: Option<CallId>,
    pub changes: Vec<Change>,
    /// Set if the call deleted or replaced something that may be large.
    pub retention_notice: Option<RetentionNotice>,
}

/// The result of a rollback.
pub struct RollbackReport {
    /// The failed write that had made a commit impossible, if there was one.
    pub failure: Option<Error>,
    /// Whether there was anything to revert.
    pub had_changes: bool,
    /// The changes that remain. If it is empty, the roots are as they were before the call.
    pub leftovers: Vec<Leftover>,
    /// The ID under which the history lists the leftovers, with their backups.
    pub leftover_call_id: Option<CallId>,
}

impl RollbackReport {
    /// Reports the leftovers as the changes of the call.
    pub fn to_commit_report(&self) -> CommitReport {
        let changes = Change::list(self.leftovers.iter().map(|leftover| &leftover.step));
        CommitReport { call_id: self.leftover_call_id, changes, retention_notice: None }
    }
}

/// A commit that failed, and was rolled back instead.
pub struct CommitError {
    pub cause: Error,
    pub rollback: RollbackReport,
}

impl Transaction {
    /// Begins a transaction, which holds `lock` until it ends. `directories` are the call's
    /// preopens, by root index: every change goes through them.
    pub fn new(
        lock: WriteLock,
        directories: Vec<Arc<DirectoryCache>>,
        options: TransactionOptions,
    ) -> Self {
        let tree = TreeChanges {
            budget: WriteBudget { limit_bytes: options.max_written_bytes, used_bytes: 0 },
            journal: Journal::new(lock, options, directories),
            observations: Observations::default(),
            open_writers: OpenWriters::Refuse,
            is_inconsistent: false,
        };
        let state = TransactionState { files: StagedFiles::default(), tree, failure: None };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Returns a handle that is valid until this transaction ends.
    pub fn lend(&self) -> TransactionHandle {
        TransactionHandle(Arc::downgrade(&self.0))
    }

    /// Returns whether ending it waits for the disk at most once, and briefly.
    pub fn is_small(&self) -> bool {
        let state = self.0.lock();
        state.tree.budget.used_bytes < MAX_SMALL_WRITE_BYTES
            && state.files.count_replacements() <= 1
    }

    /// Publishes every staged file, including those still open, and ends the call in the log.
    ///
    /// # Errors
    ///
    /// [`CommitError`] if an earlier write failed, another program changed a file that is to be
    /// replaced, or the log cannot be written.
    pub fn commit(self) -> Result<CommitReport, Box<CommitError>> {
        self.commit_audited(|_| Ok(()))
    }

    /// As [`Self::commit`], but a call that has changes ends in the log only after `audit` has
    /// recorded them. Until then, both a rollback and a recovery revert it.
    ///
    /// # Errors
    ///
    /// As [`Self::commit`], or if `audit` fails.
    pub fn commit_audited(
        self,
        audit: impl FnOnce(&CommitReport) -> io::Result<()>,
    ) -> Result<CommitReport, Box<CommitError>> {
        let mut state = self.into_state();
        let result = commit_state(&mut state, audit);
        result.map_err(|cause| CommitError { cause, rollback: roll_back_state(state) }.into())
    }

    /// Reverts every change, except where that would lose a change of another program.
    pub fn roll_back(self) -> RollbackReport {
        roll_back_state(self.into_state())
    }

    fn into_state(self) -> TransactionState {
        let state = Arc::into_inner(self.0).expect("the instance no longer runs");
        state.into_inner()
    }
}

fn commit_state(
    state: &mut TransactionState,
    audit: impl FnOnce(&CommitReport) -> io::Result<()>,
) -> Result<CommitReport> {
    _ = state.publish_all();
    if let Some(failure) = &state.failure {
        return Err(failure.clone());
    }
    let journal = &mut state.tree.journal;
    let is_undo = journal.outcome.undoes.is_some();
    let report = CommitReport {
        call_id: journal.get_pending_id(),
        changes: Change::list(journal.steps()),
        retention_notice: describe_retention(journal.retention(), journal.steps())
            .filter(|_| !is_undo),
    };
    if report.call_id.is_some() {
        audit(&report).map_err(|error| Error::AuditFailed(error.into()))?;
    }
    journal.commit()?;
    Ok(report)
}

fn roll_back_state(state: TransactionState) -> RollbackReport {
    let TransactionState { files, mut tree, failure } = state;
    let has_steps = tree.journal.steps().flat_map(Step::changed_paths).next().is_some();
    let had_changes = has_steps || files.count_replacements() > 0;
    drop(files);
    let (leftovers, leftover_call_id) = tree.journal.roll_back();
    RollbackReport { failure, had_changes, leftovers, leftover_call_id }
}
