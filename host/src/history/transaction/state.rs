//! Performs authorized operations, and keeps the open files consistent with the tree.

use std::io::ErrorKind;
use std::time::SystemTime;

use file_manager_policy::{Authorized, FileKind, Operation, Provenance, RootPath, Target};

use super::staged_files::{OpenFileId, StagedFiles};
use super::tree::{Overwrite, TreeChanges};
use crate::fs::{Metadata, OpenWriters};
use crate::history::error::{Error, Result};

pub struct TransactionState {
    /// Declared before `tree`, so that the files are closed before its journal rolls back.
    pub files: StagedFiles,
    pub tree: TreeChanges,
    /// The first failed write. A tool that ignores it must not commit half a file.
    pub failure: Option<Error>,
}

impl TransactionState {
    pub fn apply(&mut self, authorized: &Authorized) -> Result<()> {
        let result = self.apply_operation(authorized);
        self.tree.open_writers = OpenWriters::Refuse;
        if std::mem::take(&mut self.tree.is_inconsistent) {
            return self.poison_on_error(authorized.target().path, result);
        }
        result
    }

    fn apply_operation(&mut self, authorized: &Authorized) -> Result<()> {
        let target = authorized.target();
        let path = target.path;
        match authorized.operation() {
            Operation::CreateDirectory => self.tree.create_directory(path),
            Operation::Delete if target.kind == Some(FileKind::Directory) => {
                self.publish_beneath(path)?;
                self.tree.remove_empty_directory(path)
            }
            Operation::Delete | Operation::DeleteTree { .. } => self.remove(path),
            Operation::Rename { destination, .. } => self.rename(path, destination),
            Operation::CopySymlink { source } => self.copy_symlink(source.path, target),
            Operation::SetMode { mode } => self.set_mode(path, mode),
            Operation::SetTimes { accessed, modified } => self.set_times(path, accessed, modified),
            _ => unreachable!("the guard applies only the operations above"),
        }
    }

    pub fn open(&mut self, authorized: &Authorized) -> Result<OpenFileId> {
        assert!(matches!(authorized.operation(), Operation::Write));
        let target = authorized.target();
        self.files.open(&mut self.tree, target.path, target.kind.is_some())
    }

    /// Runs a write to an open file. On `Err`, marks the transaction as failed.
    pub fn write(
        &mut self,
        id: OpenFileId,
        write: impl FnOnce(&mut StagedFiles, &mut TreeChanges) -> Result<()>,
    ) -> Result<()> {
        let Err(error) = write(&mut self.files, &mut self.tree) else { return Ok(()) };
        let path = self.files.get_path(id).clone();
        self.poison_on_error(&path, Err(error))
    }

    /// WASI cannot report an error from closing, so one surfaces at the commit.
    pub fn close(&mut self, id: OpenFileId) {
        let can_publish = self.failure.is_none();
        _ = self.write(id, |files, tree| {
            let is_complete = files.close(id)?;
            if is_complete && can_publish { files.publish(tree, id) } else { Ok(()) }
        });
        self.files.remove_if_idle(id);
    }

    pub fn publish_all(&mut self) -> Result<()> {
        self.publish(self.files.list_all())
    }

    pub fn get_provenance(&self, path: &RootPath, metadata: Option<&Metadata>) -> Provenance {
        let created_ids = &self.tree.observations.created_ids;
        if let Some(staged) = self.files.find_staged(path) {
            let is_new = staged.replaced.is_none_or(|replaced| created_ids.contains(&replaced.id));
            return if is_new { Provenance::CreatedByCall } else { Provenance::BeingRewritten };
        }
        let is_new = metadata.is_some_and(|metadata| created_ids.contains(&metadata.id));
        if is_new { Provenance::CreatedByCall } else { Provenance::Preexisting }
    }

    /// Returns `result` unchanged. On `Err`, marks the transaction as failed, so that `commit`
    /// returns that error.
    pub fn poison_on_error<T>(&mut self, path: &RootPath, result: Result<T>) -> Result<T> {
        if let Err(error) = &result
            && self.failure.is_none()
        {
            self.failure = Some(match error {
                Error::Conflict { .. } | Error::Undo(_) => error.clone(),
                _ => Error::WriteFailed {
                    path: self.tree.journal.roots().format_path(path),
                    cause: error.clone().into(),
                },
            });
        }
        result
    }

    /// What was written beneath a path must be in place before the path is moved or removed.
    fn publish_beneath(&mut self, path: &RootPath) -> Result<()> {
        self.publish(self.files.list_beneath(path))?;
        if self.files.has_open_file_beneath(path) {
            self.tree.open_writers = OpenWriters::Ignore;
        }
        Ok(())
    }

    fn publish(&mut self, ids: Vec<OpenFileId>) -> Result<()> {
        for id in ids {
            if let Some(failure) = &self.failure {
                return Err(failure.clone());
            }
            self.write(id, |files, tree| files.publish(tree, id))?;
        }
        Ok(())
    }

    fn remove(&mut self, path: &RootPath) -> Result<()> {
        self.publish_beneath(path)?;
        self.tree.remove(path)?;
        self.files.record_removal(path);
        Ok(())
    }

    fn rename(&mut self, from: &RootPath, destination: Target) -> Result<()> {
        let to = destination.path;
        if from == to {
            return Ok(());
        }
        if to.starts_with(from) {
            return Err(ErrorKind::InvalidInput.into());
        }
        self.publish_beneath(from)?;
        self.publish_beneath(to)?;
        let overwrite = get_overwrite(destination);
        if overwrite == Overwrite::Yes && self.tree.clear_destination(from, to)? {
            // The operation is half done, so a failure now must fail the call.
            let result = self.tree.rename(from, to, Overwrite::No);
            self.poison_on_error(to, result)?;
        } else {
            self.tree.rename(from, to, overwrite)?;
        }
        self.files.record_removal(to);
        self.files.record_rename(from, to);
        Ok(())
    }

    fn copy_symlink(&mut self, source: &RootPath, copy: Target) -> Result<()> {
        self.publish_beneath(copy.path)?;
        let replaced = self.tree.get_entry(copy.path)?.get_metadata()?;
        if replaced.is_some_and(|replaced| replaced.is_read_only_file()) {
            return Err(Error::ReadOnlyFile);
        }
        let link = self.tree.get_entry(source)?;
        let (id, ()) = self.tree.create_staged(copy.path, |staged| link.copy_symlink(staged))?;
        let result = self.tree.publish_staged(copy.path, id, None, get_overwrite(copy));
        self.poison_on_error(copy.path, result)
    }

    /// A staged file is invisible, so changing it needs no step.
    fn set_mode(&mut self, path: &RootPath, mode: u32) -> Result<()> {
        match self.files.find_staged_handle(path) {
            Some(handle) => Ok(handle.set_mode(mode)?),
            None => {
                self.publish(self.files.find_id(path).into_iter().collect())?;
                self.tree.set_mode(path, mode)
            }
        }
    }

    fn set_times(
        &mut self,
        path: &RootPath,
        accessed: Option<SystemTime>,
        modified: Option<SystemTime>,
    ) -> Result<()> {
        let Some(staged) = self.files.find_staged(path) else {
            return self.tree.set_times(path, accessed, modified);
        };
        let entry = self.tree.get_entry(path)?.with_name(staged.id.to_staged_name());
        Ok(entry.set_times(accessed, modified)?)
    }
}

/// Only a destination that existed when it was authorized was checked for the `modify` right.
fn get_overwrite(destination: Target) -> Overwrite {
    if destination.kind.is_some() { Overwrite::Yes } else { Overwrite::No }
}
