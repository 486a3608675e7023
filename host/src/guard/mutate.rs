//! Changes to names and metadata. Each function validates, authorizes, and passes the `Authorized`
//! to the transaction.
//!
//! Each fails with [`Error::Denied`] if the policy denies it, with [`Error::NotRecorded`] if the
//! history refuses it, and otherwise as the POSIX function of the same meaning does.

use std::io::ErrorKind;
use std::time::SystemTime;

use file_manager_policy::{Authorized, FileKind, Operation, RootPath, Target};

use super::error::{Error, Result};
use super::resolve::{ResolvedPath, resolve_lexically};
use super::state::Guard;
use crate::history::is_case_only_rename;

const PERMISSION_BITS: u32 = 0o777;
const READ_BITS: u32 = 0o444;
const EXECUTE_BITS: u32 = 0o111;

impl Guard {
    /// Creates a directory.
    ///
    /// # Errors
    ///
    /// A denial, or the errors of `mkdir`.
    pub fn create_directory(&self, resolved: &ResolvedPath) -> Result<()> {
        if resolved.stat.is_some() {
            return Err(self.reveal_error(resolved, ErrorKind::AlreadyExists.into()));
        }
        self.apply(&self.authorize(Operation::CreateDirectory, resolved.to_target())?)
    }

    /// Moves anything but a directory into the history.
    ///
    /// # Errors
    ///
    /// A denial, or the errors of `unlink`.
    pub fn remove_file(&self, resolved: &ResolvedPath) -> Result<()> {
        let kind = self.stat(resolved)?.kind;
        let authorized = self.authorize(Operation::Delete, resolved.to_target())?;
        if kind == FileKind::Directory {
            return Err(ErrorKind::IsADirectory.into());
        }
        self.apply(&authorized)
    }

    /// Removes an empty directory.
    ///
    /// # Errors
    ///
    /// A denial, or the errors of `rmdir`.
    pub fn remove_directory(&self, resolved: &ResolvedPath) -> Result<()> {
        self.require_directory(resolved)?;
        self.apply(&self.authorize(Operation::Delete, resolved.to_target())?)
    }

    /// Moves a directory and everything in it into the history, in one step.
    ///
    /// # Errors
    ///
    /// A denial for the directory or a descendant, or the errors of `rename`.
    pub fn remove_tree(&self, resolved: &ResolvedPath) -> Result<()> {
        self.require_directory(resolved)?;
        let descendants = &|| self.list_descendants(resolved.real_path());
        self.apply(&self.authorize(Operation::DeleteTree { descendants }, resolved.to_target())?)
    }

    /// Renames `source`, moving what is at `destination` into the history.
    ///
    /// # Errors
    ///
    /// A denial for either path or a descendant, or the errors of `rename`.
    pub fn rename(&self, source: &ResolvedPath, destination: &ResolvedPath) -> Result<()> {
        let is_directory = self.stat(source)?.kind == FileKind::Directory;
        let from = source.real_path();
        let respelled = self.resolve_respelling(source, destination)?;
        let destination = respelled.as_ref().unwrap_or(destination);
        // A change of case finds the source itself at the destination, and replaces nothing.
        let is_respelling =
            is_case_only_rename(from, &source.entry, destination.real_path(), &destination.entry);
        let replaced_kind = destination.kind().filter(|_| !is_respelling);
        let operation = Operation::Rename {
            destination: Target { kind: replaced_kind, ..destination.to_target() },
            descendants: &|| self.list_descendants(from),
        };
        let authorized = self.authorize(operation, source.to_target())?;
        if replaced_kind.is_some_and(|kind| (kind == FileKind::Directory) != is_directory) {
            let error =
                if is_directory { ErrorKind::NotADirectory } else { ErrorKind::IsADirectory };
            return Err(error.into());
        }
        self.apply(&authorized)?;
        if let Some(spellings) = &self.spellings
            && (is_directory || is_respelling)
        {
            spellings.clear();
        }
        Ok(())
    }

    /// Sets the times of an entry. `None` leaves a time as it is.
    ///
    /// # Errors
    ///
    /// A denial, or the errors of `utimensat`.
    pub fn set_times(
        &self,
        resolved: &ResolvedPath,
        accessed: Option<SystemTime>,
        modified: Option<SystemTime>,
    ) -> Result<()> {
        self.stat(resolved)?;
        self.apply(
            &self.authorize(Operation::SetTimes { accessed, modified }, resolved.to_target())?,
        )
    }

    /// Gives `destination` the permission bits of `source`, without set-user-ID and the like.
    ///
    /// # Errors
    ///
    /// A denial unless the call created or is rewriting `destination`, or the errors of `chmod`.
    pub fn copy_mode(&self, source: &ResolvedPath, destination: &ResolvedPath) -> Result<()> {
        self.set_mode(destination, self.get_mode(source)?)
    }

    /// Sets the permission bits, without set-user-ID and the like.
    ///
    /// # Errors
    ///
    /// A denial unless the call created or is rewriting the entry, or the errors of `chmod`.
    pub fn set_mode(&self, resolved: &ResolvedPath, mode: u32) -> Result<()> {
        self.stat(resolved)?;
        let operation = Operation::SetMode { mode: mode & PERMISSION_BITS };
        self.apply(&self.authorize(operation, resolved.to_target())?)
    }

    /// Sets the executable bit for each class of user that may read the file, or clears all three.
    ///
    /// # Errors
    ///
    /// A denial unless the call created or is rewriting the file, an error for a directory, or the
    /// errors of `chmod`.
    pub fn set_executable(&self, resolved: &ResolvedPath, is_executable: bool) -> Result<()> {
        let mut mode = self.get_mode(resolved)? & PERMISSION_BITS & !EXECUTE_BITS;
        if resolved.kind() == Some(FileKind::Directory) {
            return Err(ErrorKind::IsADirectory.into());
        }
        if is_executable {
            mode |= (mode & READ_BITS) >> 2;
        }
        self.apply(&self.authorize(Operation::SetMode { mode }, resolved.to_target())?)
    }

    /// Makes `destination` a symlink with the same target as `source`.
    ///
    /// # Errors
    ///
    /// A denial for either path, or an error if `source` is no symlink or `destination` a directory.
    pub fn copy_symlink(&self, source: &ResolvedPath, destination: &ResolvedPath) -> Result<()> {
        let operation = Operation::CopySymlink { source: source.to_target() };
        let authorized = self.authorize(operation, destination.to_target())?;
        if self.stat(source)?.kind != FileKind::Symlink {
            return Err(ErrorKind::InvalidInput.into());
        }
        if destination.kind() == Some(FileKind::Directory) {
            return Err(ErrorKind::IsADirectory.into());
        }
        self.apply(&authorized)
    }

    /// Handles a request for a hard link or a new symlink at `path`, relative to `directory`.
    ///
    /// # Errors
    ///
    /// Always: the policy denies it, and the history has no step for it.
    pub fn create_link(&self, directory: &RootPath, path: &str) -> Result<()> {
        let path = resolve_lexically(directory, path)?;
        self.authorize(Operation::CreateLink, Target::existing(&path, FileKind::Symlink))?;
        Err(ErrorKind::Unsupported.into())
    }

    fn require_directory(&self, resolved: &ResolvedPath) -> Result<()> {
        if self.stat(resolved)?.kind != FileKind::Directory {
            return Err(ErrorKind::NotADirectory.into());
        }
        Ok(())
    }

    fn apply(&self, authorized: &Authorized) -> Result<()> {
        let path = match authorized.operation() {
            Operation::Rename { destination, .. } => destination.path,
            _ => authorized.target().path,
        };
        self.transaction.apply(authorized).map_err(|error| Error::from_history_error(path, error))
    }
}
