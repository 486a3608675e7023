//! Changes to names, modes and times, each expressed as journal steps.

use std::io::ErrorKind;
use std::time::SystemTime;

use file_manager_policy::{FileKind, RootPath, join_paths};

use super::conflicts::Observations;
use super::journal::Journal;
use crate::fs::{Entry, Metadata, OpenMode, OpenWriters, platform};
use crate::history::backup_store::DisplacedEntry;
use crate::history::content::take_fingerprint;
use crate::history::error::{Error, Result};
use crate::history::log::format::{Backup, BackupId, ContentDigest, FileFingerprint, Step};

/// Whether an operation was authorized to replace what is at its destination.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overwrite {
    Yes,
    No,
}

/// Counts the bytes that a call writes against its limit.
pub struct WriteBudget {
    pub limit_bytes: u64,
    pub used_bytes: u64,
}

impl WriteBudget {
    pub fn get_remaining_bytes(&self) -> u64 {
        self.limit_bytes.saturating_sub(self.used_bytes)
    }

    pub fn charge(&mut self, byte_count: u64) -> Result<()> {
        if byte_count > self.get_remaining_bytes() {
            return Err(Error::WriteLimitExceeded { limit_bytes: self.limit_bytes });
        }
        self.used_bytes += byte_count;
        Ok(())
    }
}

pub struct TreeChanges {
    pub journal: Journal,
    pub observations: Observations,
    pub budget: WriteBudget,
    /// `Ignore` while the tool itself has a file open for writing.
    pub open_writers: OpenWriters,
    /// Set while an operation is half done. If it then fails, the transaction must too.
    pub is_inconsistent: bool,
}

impl TreeChanges {
    pub fn get_entry(&self, path: &RootPath) -> Result<Entry> {
        Ok(self.journal.executor.get_entry(path)?)
    }

    pub fn build_conflict_error(&self, path: &RootPath) -> Error {
        Error::Conflict { path: self.journal.roots().format_path(path) }
    }

    pub fn create_directory(&mut self, path: &RootPath) -> Result<()> {
        self.journal.apply_step(Step::CreateDirectory { path: path.clone(), mode: None })?;
        let metadata = self.get_entry(path)?.require_metadata()?;
        self.observations.created_ids.insert(metadata.id);
        Ok(())
    }

    pub fn remove_empty_directory(&mut self, path: &RootPath) -> Result<()> {
        let metadata = self.get_entry(path)?.require_metadata()?;
        let step = Step::RemoveDirectory { path: path.clone(), mode: Some(metadata.mode) };
        self.journal.apply_step(step)?;
        self.observations.record_removal(path, &metadata);
        Ok(())
    }

    /// Moves a file, a symlink or a whole tree into the history, and returns its backup.
    pub fn remove(&mut self, path: &RootPath) -> Result<Backup> {
        let (_, metadata) = self.require_unchanged(path)?;
        let old = self.reserve_backup(path, &metadata)?;
        self.apply_step(Step::Replace { path: path.clone(), old: Some(old.clone()), new: None })?;
        self.observations.record_removal(path, &metadata);
        Ok(old)
    }

    /// Applies any step, and moves what it displaces into the history.
    pub fn apply_step(&mut self, step: Step) -> Result<()> {
        let Some(old) = step.displaced_backup().cloned() else {
            return self.journal.apply_step(step).map(drop);
        };
        if old.fingerprint.kind == FileKind::Directory {
            self.check_has_no_mount_point(step.path())?;
        }
        match self.journal.apply_step(step)? {
            Some(displaced) => self.secure_backup(&displaced, &old.id),
            None => Ok(()),
        }
    }

    /// Removes what is at `to` if one rename cannot replace it by `from`: a directory, or another
    /// hard link to the same file. Returns whether it did.
    pub fn clear_destination(&mut self, from: &RootPath, to: &RootPath) -> Result<bool> {
        let moved = self.get_entry(from)?.require_metadata()?;
        let (_, replaced) = self.require_unchanged(to)?;
        if replaced.is_read_only_file() {
            return Err(Error::ReadOnlyFile);
        }
        if replaced.id == moved.id {
            return self.remove(to).map(|_| true);
        }
        if replaced.kind != FileKind::Directory {
            return Ok(false);
        }
        self.remove_empty_directory(to).map(|()| true)
    }

    pub fn rename(&mut self, from: &RootPath, to: &RootPath, overwrite: Overwrite) -> Result<()> {
        match self.rename_on_one_filesystem(from, to, overwrite) {
            Err(error) if error.has_io_kind(ErrorKind::CrossesDevices) => {
                self.move_through_history(from, to, overwrite)
            }
            result => result,
        }
    }

    fn rename_on_one_filesystem(
        &mut self,
        from: &RootPath,
        to: &RootPath,
        overwrite: Overwrite,
    ) -> Result<()> {
        let source = self.get_entry(from)?;
        let moved = source.require_metadata()?;
        let rename_step =
            Step::Rename { from: from.clone(), to: to.clone(), fingerprint: (&moved).into() };
        if overwrite == Overwrite::No {
            self.journal.apply_step(rename_step)?;
            self.observations.record_rename(from, to);
            return Ok(());
        }
        if moved.kind == FileKind::File && self.observations.created_ids.contains(&moved.id) {
            // A new file must be on disk before it replaces an old one. Windows syncs only a
            // handle that can write.
            source
                .open_file(OpenMode::Write)
                .or_else(|_| source.open_file(OpenMode::Read))?
                .sync()?;
        }
        let (destination, replaced) = self.require_unchanged(to)?;
        let old = self.reserve_backup(to, &replaced)?;
        let removal_step = Step::Replace { path: to.clone(), old: Some(old.clone()), new: None };
        let displaced =
            self.journal.apply_steps_with([removal_step, rename_step], |executor, _| {
                Ok(executor.backups.rename_over(&source, &destination, &old.id)?)
            })?;
        self.secure_backup(&displaced, &old.id)?;
        self.observations.record_removal(to, &replaced);
        self.observations.record_rename(from, to);
        Ok(())
    }

    /// Deletes `from`, and restores its backup at `to`, which is on another filesystem.
    fn move_through_history(
        &mut self,
        from: &RootPath,
        to: &RootPath,
        overwrite: Overwrite,
    ) -> Result<()> {
        let replaced =
            (overwrite == Overwrite::Yes).then(|| self.require_unchanged(to)).transpose()?;
        let used_bytes = self.budget.used_bytes;
        self.charge_copy(&self.get_entry(from)?)?;
        // The content counts once, however many filesystems it crosses.
        let charged_bytes = std::mem::replace(&mut self.budget.used_bytes, used_bytes);
        let mut moved = self.remove(from)?;
        self.budget.used_bytes = charged_bytes;

        self.is_inconsistent = true;
        let stored = self.journal.executor.backups.get_entry(&moved.id)?;
        moved.fingerprint.digest = take_fingerprint(&stored, &stored.require_metadata()?).digest;
        let old = replaced.map(|(_, replaced)| self.reserve_backup(to, &replaced)).transpose()?;
        self.apply_step(Step::Replace { path: to.clone(), old, new: Some(moved) })?;
        self.observations.record_write(to, self.get_entry(to)?.require_metadata()?);
        self.is_inconsistent = false;
        Ok(())
    }

    /// Logs a staged name beside `path`, and has `create` create it.
    pub fn create_staged<T>(
        &mut self,
        path: &RootPath,
        create: impl FnOnce(&Entry) -> std::io::Result<T>,
    ) -> Result<(BackupId, T)> {
        let id = self.journal.generate_backup_id(path.root_index())?;
        let staged_path =
            path.with_file_name(&id.to_staged_name()).expect("a staged name is valid");
        let step = Step::Stage { path: staged_path };
        let created = self.journal.apply_steps_with([step], |executor, [step]| {
            Ok(create(&executor.get_entry(step.path())?)?)
        })?;
        Ok((id, created))
    }

    /// Renames the staged entry `id`, whose content has `digest`, to `path`.
    pub fn publish_staged(
        &mut self,
        path: &RootPath,
        id: BackupId,
        digest: Option<ContentDigest>,
        overwrite: Overwrite,
    ) -> Result<()> {
        let destination = self.get_entry(path)?;
        let staged = destination.with_name(id.to_staged_name());
        let metadata = staged.require_metadata()?;
        let new =
            Some(Backup { id, fingerprint: FileFingerprint { digest, ..(&metadata).into() } });
        let is_created_by_call = match overwrite {
            Overwrite::Yes => {
                let (_, replaced) = self.require_unchanged(path)?;
                let old = self.reserve_backup(path, &replaced)?;
                let step = Step::Replace { path: path.clone(), old: Some(old.clone()), new };
                let displaced = self.journal.apply_steps_with([step], |executor, _| {
                    Ok(executor.backups.swap(&staged, &destination, &old.id)?)
                })?;
                // Another program may have written between the check and the swap.
                if !replaced.is_same_version(&displaced.entry.require_metadata()?) {
                    return Err(self.build_conflict_error(path));
                }
                self.secure_backup(&displaced, &old.id)?;
                self.observations.created_ids.remove(&replaced.id)
            }
            Overwrite::No => {
                let step = Step::Replace { path: path.clone(), old: None, new };
                match self.journal.apply_steps_with([step], |_, _| Ok(staged.rename(&destination)?))
                {
                    Err(error) if error.has_io_kind(ErrorKind::AlreadyExists) => {
                        return Err(self.build_conflict_error(path));
                    }
                    result => result?,
                }
                true
            }
        };
        if is_created_by_call {
            self.observations.created_ids.insert(metadata.id);
        }
        self.observations.record_write(path, metadata);
        Ok(())
    }

    pub fn set_mode(&mut self, path: &RootPath, mode: u32) -> Result<()> {
        let entry = self.get_entry(path)?;
        let from = entry.require_metadata()?.mode;
        if from == mode {
            return Ok(());
        }
        let build_step = |to| Step::SetMode { path: path.clone(), from, to };
        self.journal.apply_step(build_step(mode))?;
        // Some filesystems store no modes.
        self.journal.amend_last_step(build_step(entry.require_metadata()?.mode))
    }

    pub fn set_times(
        &mut self,
        path: &RootPath,
        accessed: Option<SystemTime>,
        modified: Option<SystemTime>,
    ) -> Result<()> {
        let (entry, before) = self.require_unchanged(path)?;
        let build_step = |to| Step::SetTime { path: path.clone(), from: before.modified, to };
        let step = build_step(modified.map_or(before.modified, Into::into));
        self.journal.apply_steps_with([step], |_, _| Ok(entry.set_times(accessed, modified)?))?;
        // The filesystem rounds a time, and clamps an extreme one.
        let after = entry.require_metadata()?;
        self.observations.record_update(path, &before, after);
        self.journal.amend_last_step(build_step(after.modified))
    }

    /// Returns what is at `path`, which must exist and be as the call last saw it.
    fn require_unchanged(&self, path: &RootPath) -> Result<(Entry, Metadata)> {
        let entry = self.get_entry(path)?;
        let metadata = entry.get_metadata()?;
        if self.observations.has_conflict(path, metadata.as_ref()) {
            return Err(self.build_conflict_error(path));
        }
        Ok((entry, metadata.ok_or(ErrorKind::NotFound)?))
    }

    fn reserve_backup(&mut self, path: &RootPath, metadata: &Metadata) -> Result<Backup> {
        let id = self.journal.generate_backup_id(path.root_index())?;
        Ok(Backup { id, fingerprint: metadata.into() })
    }

    /// A mounted filesystem would move into the history with the directory, and be pruned there.
    fn check_has_no_mount_point(&self, directory: &RootPath) -> Result<()> {
        let roots = self.journal.roots();
        let host_path = roots[directory.root_index()].path.join(directory.as_str());
        let Some(mount_point) = platform::find_mount_beneath(&host_path) else { return Ok(()) };
        let path = join_paths(&roots.format_path(directory), &mount_point.to_string_lossy());
        Err(Error::ContainsMountPoint { path })
    }

    /// Copies a parked backup into the history. That counts against the call's limits.
    fn secure_backup(&mut self, displaced: &DisplacedEntry, id: &BackupId) -> Result<()> {
        if !displaced.is_parked {
            return Ok(());
        }
        let was_inconsistent = std::mem::replace(&mut self.is_inconsistent, true);
        self.charge_copy(&displaced.entry)?;
        let journal = &self.journal;
        let result = journal.executor.backups.evacuate(
            &displaced.entry,
            id,
            &journal.options.interrupt,
            self.open_writers,
        );
        result.map_err(|error| Error::BackupFailed(error.into()))?;
        self.is_inconsistent = was_inconsistent;
        Ok(())
    }

    fn charge_copy(&mut self, entry: &Entry) -> Result<()> {
        let size =
            entry.measure_tree(self.budget.get_remaining_bytes(), &self.journal.options.interrupt);
        let limit_bytes = self.budget.limit_bytes;
        let size = size.map_err(|error| Error::BackupFailed(error.into()))?;
        self.budget.charge(size).map_err(|_| Error::BackupTooLarge { limit_bytes })
    }
}
