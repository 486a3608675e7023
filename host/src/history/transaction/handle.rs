//! The guard's access to a transaction that the dispatcher owns.

use std::sync::Weak;

use bytes::Bytes;
use file_manager_policy::{Authorized, Provenance, RootPath};
use parking_lot::Mutex;

use super::staged_files::OpenFileId;
use super::state::TransactionState;
use super::undo::{self, UndoPlan, UndoRequest};
use crate::fs::{File, Metadata};
use crate::history::error::{Error, Result, UndoError};
use crate::history::log::format::Step;
use crate::history::selection::Selection;

/// Borrows a transaction until it is committed or rolled back. The default handle, which a
/// read-only instance has, borrows none.
///
/// Without a transaction every change fails with [`Error::NoTransaction`], and every query answers
/// as if the call had changed nothing.
#[derive(Clone, Default)]
pub struct TransactionHandle(pub(super) Weak<Mutex<TransactionState>>);

impl TransactionHandle {
    /// Performs an authorized operation that creates, deletes, renames or changes metadata.
    ///
    /// # Errors
    ///
    /// [`Error::Io`] from the filesystem, [`Error::Conflict`] if another program changed an entry
    /// that the tool had read, or another [`Error`] if the change cannot be logged or backed up.
    ///
    /// # Panics
    ///
    /// If the operation is of any other kind.
    pub fn apply(&self, authorized: &Authorized) -> Result<()> {
        self.with_state(|state| state.apply(authorized))?
    }

    /// Opens the target of an authorized `Write`, creating it if it is missing.
    ///
    /// # Errors
    ///
    /// [`Error::ReadOnlyFile`] for a file without write permission, and otherwise as [`Self::apply`].
    ///
    /// # Panics
    ///
    /// If the operation is not `Write`.
    pub fn open(&self, authorized: &Authorized) -> Result<WritableFile> {
        let id = self.with_state(|state| state.open(authorized))??;
        Ok(WritableFile { id, transaction: self.clone() })
    }

    /// Declares that this call reverts `selection`.
    ///
    /// # Errors
    ///
    /// [`UndoError::NotFirstChange`] if the call has changed something, or [`Error::LogWriteFailed`].
    pub fn begin_undo(&self, selection: &Selection) -> Result<()> {
        self.with_state(|state| undo::begin(state, selection))?
    }

    /// Adjusts an inverse step to the files as they are now.
    ///
    /// # Errors
    ///
    /// [`Error::Undo`] if it would displace a later change, or its backup was pruned. Any error
    /// fails the transaction, since a partial undo must not be committed.
    pub fn plan_undo_step(&self, request: &UndoRequest) -> Result<UndoPlan> {
        self.with_state(|state| {
            let result = undo::plan_step(&mut state.tree.journal, request);
            state.poison_on_error(request.step.path(), result)
        })?
    }

    /// Applies a step that [`Self::plan_undo_step`] returned.
    ///
    /// # Errors
    ///
    /// As [`Self::apply`]. Any error fails the transaction.
    ///
    /// # Panics
    ///
    /// If `authorized` is for another path than `step`.
    pub fn apply_undo_step(&self, authorized: &Authorized, step: &Step) -> Result<()> {
        assert_eq!(authorized.target().path, step.path());
        self.with_state(|state| {
            let result = state.tree.apply_step(step.clone());
            state.poison_on_error(step.path(), result)
        })?
    }

    /// Fails the transaction because a step of its undo was denied.
    pub fn abort_undo(&self) {
        _ = self.with_state(|state| _ = state.failure.get_or_insert(UndoError::Denied.into()));
    }

    /// Remembers the version of a file that the tool reads. If another program changes the file,
    /// this call can no longer replace or remove it.
    pub fn record_read(&self, path: &RootPath, file: &File) {
        _ = self.with_state(|state| {
            if state.files.find_staged(path).is_none()
                && let Ok(metadata) = file.get_metadata()
            {
                state.tree.observations.record_read(path, metadata);
            }
        });
    }

    /// Returns the hidden name of what the tool has written to `path`, until that is published.
    pub fn get_staged_name(&self, path: &RootPath) -> Option<String> {
        self.with_state(|state| Some(state.files.find_staged(path)?.id.to_staged_name())).ok()?
    }

    /// Returns whether this call has begun to change anything.
    pub fn has_changes(&self) -> bool {
        let has_changes = |state: &mut TransactionState| {
            state.tree.journal.has_begun() || !state.files.is_empty()
        };
        self.with_state(has_changes).unwrap_or(false)
    }

    /// Returns whether this call has published a file or created a directory.
    pub fn has_created_entries(&self) -> bool {
        self.with_state(|state| !state.tree.observations.created_ids.is_empty()).unwrap_or(false)
    }

    /// Returns what this call has done to the existing entry at `path`. Its `metadata` is needed
    /// only if [`Self::has_created_entries`].
    pub fn get_provenance(&self, path: &RootPath, metadata: Option<&Metadata>) -> Provenance {
        self.with_state(|state| state.get_provenance(path, metadata))
            .unwrap_or(Provenance::Preexisting)
    }

    /// Returns the new files at any depth beneath `directory` that only this call can see so far.
    pub fn list_unpublished(&self, directory: &RootPath) -> Vec<RootPath> {
        self.with_state(|state| state.files.list_unpublished(directory)).unwrap_or_default()
    }

    /// Returns how many more bytes the call may write.
    pub fn get_remaining_write_bytes(&self) -> u64 {
        self.with_state(|state| state.tree.budget.get_remaining_bytes()).unwrap_or(0)
    }

    fn with_state<T>(&self, operation: impl FnOnce(&mut TransactionState) -> T) -> Result<T> {
        let state = self.0.upgrade().ok_or(Error::NoTransaction)?;
        Ok(operation(&mut state.lock()))
    }
}

/// A file that is open for writing. Dropping it closes the file.
///
/// A write fails with [`Error::WriteLimitExceeded`] or as [`TransactionHandle::apply`] does, and any
/// failed write also fails the transaction.
pub struct WritableFile {
    id: OpenFileId,
    transaction: TransactionHandle,
}

impl WritableFile {
    /// Returns the file that holds what the tool has written so far, for reading it back.
    ///
    /// # Errors
    ///
    /// [`Error::NoTransaction`] once the call has ended.
    pub fn get_content(&self) -> Result<File> {
        self.transaction.with_state(|state| state.files.get_handle(self.id))
    }

    /// Writes all of `bytes` at `offset`.
    ///
    /// # Errors
    ///
    /// See [`WritableFile`].
    pub fn write_at(&self, offset: u64, bytes: Bytes) -> Result<()> {
        let id = self.id;
        self.transaction.with_state(|state| {
            state.write(id, |files, tree| files.write_at(tree, id, offset, bytes))
        })?
    }

    /// Writes all of `bytes` at the end.
    ///
    /// # Errors
    ///
    /// See [`WritableFile`].
    pub fn append(&self, bytes: Bytes) -> Result<()> {
        let id = self.id;
        self.transaction
            .with_state(|state| state.write(id, |files, tree| files.append(tree, id, bytes)))?
    }

    /// Truncates or extends the file to `size` bytes.
    ///
    /// # Errors
    ///
    /// See [`WritableFile`].
    pub fn set_size(&self, size: u64) -> Result<()> {
        let id = self.id;
        self.transaction
            .with_state(|state| state.write(id, |files, tree| files.set_size(tree, id, size)))?
    }
}

impl Drop for WritableFile {
    fn drop(&mut self) {
        _ = self.transaction.with_state(|state| state.close(self.id));
    }
}
