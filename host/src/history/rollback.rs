//! Reverts the steps of an unfinished call: after a failure in this process, or a crash of another.
//!
//! Each reverted step is truncated from the log, so an interrupted rollback resumes where it stopped.
//! Steps that cannot be reverted are logged again as a finished call, so their backups stay reachable.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::Arc;

use file_manager_policy::{FileKind, RootPath, STAGED_PREFIX};

use super::backup_store::{BackupStore, DisplacedEntry, remove_atomically};
use super::content::matches_fingerprint;
use super::log::format::{Backup, CallId, CallOutcome, Marker, Step, VERSION};
use super::log::reader::read_last_call;
use super::log::segment::{SegmentLog, push_line};
use super::step::{AppendMatch, NoOpReason, Precondition, StepExecutor, check_precondition};
use crate::fs::{Directory, DirectoryCache, Entry, Interrupt, OpenMode, OpenWriters};

/// A step, and the offset of its line in the log.
pub struct LoggedStep {
    pub step: Step,
    pub offset: u64,
}

/// A change that a rollback did not revert.
pub struct Leftover {
    pub path: RootPath,
    pub reason: LeftoverReason,
    /// What the history lists for it.
    pub(super) step: Step,
}

/// Why a change was not reverted.
#[derive(Debug, thiserror::Error)]
pub enum LeftoverReason {
    #[error("another program has changed it")]
    Conflict,
    #[error("another program wrote to it during the rollback, and that version is in the history")]
    DisplacedForeignWrite(Box<Backup>),
    #[error("the directory is not empty")]
    DirectoryInUse,
    #[error(transparent)]
    Failed(#[from] io::Error),
}

pub struct Rollback<'a> {
    pub executor: &'a StepExecutor,
    pub steps: &'a [LoggedStep],
    /// After a crash, the last steps may have been logged and not applied.
    pub is_recovery: bool,
}

impl Rollback<'_> {
    /// Reverts the steps, last first, and replaces the call at `call_offset` by its leftovers.
    pub fn run(
        &self,
        log: &mut SegmentLog,
        call_offset: u64,
        begin_marker: &Marker,
        id: CallId,
    ) -> Vec<Leftover> {
        let stage_steps =
            self.steps.iter().filter(|logged| matches!(logged.step, Step::Stage { .. }));
        let staged_names: HashSet<_> =
            stage_steps.map(|logged| logged.step.path().file_name()).collect();
        let mut leftovers = Vec::new();
        for LoggedStep { step, offset } in self.steps.iter().rev() {
            // Content that the call did not stage came out of the history, and is the only copy.
            let is_own_content = matches!(step, Step::Replace { new: Some(new), .. }
                if staged_names.contains(new.id.to_staged_name().as_str()));
            if let Err(reason) = self.revert_step(step, is_own_content) {
                leftovers.extend(self.build_leftover(step, reason));
            }
            if let Err(error) = self.clean_up(step) {
                tracing::error!("cannot clean up after {step:?}: {error}");
            }
            _ = log.truncate(*offset);
        }
        _ = log.truncate(call_offset);
        leftovers.reverse();
        if let Err(error) = log_leftovers(log, begin_marker, id, &leftovers) {
            tracing::error!("cannot record what call {id} left: {error}");
        }
        leftovers
    }

    fn revert_step(&self, step: &Step, is_own_content: bool) -> Result<(), LeftoverReason> {
        if self.is_recovery {
            self.complete_interrupted_move(step)?;
        }
        let Some(inverse) = step.inverse() else { return Ok(()) };
        let inverse = match check_precondition(self.executor, &inverse, AppendMatch::AnyPrefix)? {
            Precondition::Met(inverse) => inverse,
            Precondition::NoOp(NoOpReason::DirectoryNotEmpty) => {
                return Err(LeftoverReason::DirectoryInUse);
            }
            Precondition::NoOp(_) => return Ok(()),
            Precondition::Conflict | Precondition::BackupMissing => {
                return Err(LeftoverReason::Conflict);
            }
        };
        let displaced = self.executor.apply_step(&inverse, &Interrupt::default())?;
        match (&inverse, displaced) {
            (Step::Replace { old: Some(backup), .. }, Some(displaced)) => {
                self.dispose(&displaced, backup, is_own_content)
            }
            (Step::Truncate(range), _) if self.is_own_append(step) => {
                Ok(self.executor.backups.get_entry(&range.backup_id)?.remove_tree()?)
            }
            _ => Ok(()),
        }
    }

    /// An undo that redoes an append uses the backup of the original call.
    fn is_own_append(&self, step: &Step) -> bool {
        let is_undo = self.steps.first().is_some_and(|first| first.step.path().is_root());
        matches!(step, Step::Append(_)) && !is_undo
    }

    /// Deletes the call's own content, which frees a full disk. It is checked once more now that no
    /// program can open it, and anything else goes into the history.
    fn dispose(
        &self,
        displaced: &DisplacedEntry,
        backup: &Backup,
        is_own_content: bool,
    ) -> Result<(), LeftoverReason> {
        let entry = &displaced.entry;
        if is_own_content
            && is_idle(entry, backup)
            && matches_fingerprint(entry, &entry.require_metadata()?, &backup.fingerprint)
        {
            return Ok(entry.remove_tree()?);
        }
        if displaced.is_parked {
            self.executor.backups.evacuate(
                entry,
                &backup.id,
                &Interrupt::default(),
                OpenWriters::Ignore,
            )?;
        }
        if is_own_content {
            return Err(LeftoverReason::DisplacedForeignWrite(backup.clone().into()));
        }
        Ok(())
    }

    /// Brings the backups of a `Replace` to the state before or after it.
    fn complete_interrupted_move(&self, step: &Step) -> io::Result<()> {
        let Step::Replace { path, old, new } = step else { return Ok(()) };
        let Ok(entry) = self.executor.get_entry(path) else { return Ok(()) };
        let backups = &self.executor.backups;
        for backup in old.iter().chain(new) {
            backups.remove_partial_copies(&backup.id, &entry)?;
        }
        // Right after an exchange, the old content has the name of the new.
        if let (Some(old), Some(new)) = (old, new)
            && backups.locate(&old.id, &entry).is_none()
            && let Some(DisplacedEntry { entry: source, .. }) = backups.locate(&new.id, &entry)
            && !matches_fingerprint(&source, &source.require_metadata()?, &new.fingerprint)
        {
            backups.displace(&source, &entry, &old.id)?;
        }
        // A backup that is both parked and stored was being drained, or restored from the store.
        for backup in old.iter().chain(new) {
            if backups.contains(&backup.id) {
                self.evacuate_if_parked(backup, &entry)?;
            }
        }
        Ok(())
    }

    /// Leaves nothing of `step` under a hidden name in the root.
    fn clean_up(&self, step: &Step) -> io::Result<()> {
        let Ok(entry) = self.executor.get_entry(step.path()) else { return Ok(()) };
        match step {
            Step::Stage { path } if path.file_name().starts_with(STAGED_PREFIX) => {
                entry.remove_tree()
            }
            Step::Replace { old: Some(old), .. } => self.evacuate_if_parked(old, &entry),
            _ => Ok(()),
        }
    }

    fn evacuate_if_parked(&self, backup: &Backup, entry: &Entry) -> io::Result<()> {
        let backups = &self.executor.backups;
        let Some(parked) = backups.locate(&backup.id, entry).filter(|found| found.is_parked) else {
            return Ok(());
        };
        let parked_id = parked.entry.require_metadata()?.id;
        if entry.get_metadata()?.is_some_and(|current| current.id == parked_id) {
            // The crash came between the hard link and the rename over the file.
            return remove_atomically(&parked.entry);
        }
        backups.evacuate(&parked.entry, &backup.id, &Interrupt::default(), OpenWriters::Ignore)
    }

    fn build_leftover(&self, step: &Step, reason: LeftoverReason) -> Option<Leftover> {
        let path = step.path().clone();
        if let LeftoverReason::Failed(error) = &reason {
            tracing::error!("cannot roll back {step:?}: {error}");
        }
        if let LeftoverReason::DisplacedForeignWrite(backup) = &reason {
            let step = Step::Replace { path: path.clone(), old: Some(*backup.clone()), new: None };
            return Some(Leftover { path, reason, step });
        }
        // Only a backup proves that a step of a crashed call was applied.
        let has_backup = step.displaced_backup().is_some_and(|backup| {
            let backups = &self.executor.backups;
            backups.contains(&backup.id)
                || self
                    .executor
                    .get_entry(&path)
                    .is_ok_and(|entry| backups.locate(&backup.id, &entry).is_some())
        });
        (!self.is_recovery || has_backup).then(|| Leftover { path, reason, step: step.clone() })
    }
}

/// Returns whether no program that opened the file earlier can still write to it.
fn is_idle(entry: &Entry, backup: &Backup) -> bool {
    backup.fingerprint.kind != FileKind::File
        || entry.open_file(OpenMode::Read).ok().is_none_or(|file| file.wait_for_writers())
}

fn log_leftovers(
    log: &mut SegmentLog,
    begin_marker: &Marker,
    id: CallId,
    leftovers: &[Leftover],
) -> io::Result<()> {
    if leftovers.is_empty() {
        return Ok(());
    }
    let mut lines = Vec::new();
    push_line(&mut lines, begin_marker);
    for leftover in leftovers {
        push_line(&mut lines, &leftover.step);
    }
    let outcome = CallOutcome { is_leftover: true, ..CallOutcome::default() };
    push_line(&mut lines, &Marker::End { id, outcome });
    log.append(&lines)
}

/// Rolls back the unfinished call at the end of `log`. `locate_root` returns where the root with a
/// logged path is now. A call that cannot be parsed, such as one from a later version, is left as it
/// is, and the log stays unfinished.
pub fn recover_log<'a>(
    log: &mut SegmentLog,
    history_directory: &Path,
    locate_root: impl Fn(&Path) -> Option<&'a Path>,
) -> io::Result<()> {
    let bytes = log.read_all()?;
    let Some(tail) = read_last_call(&bytes).filter(|tail| !tail.is_finished) else {
        // Only an incomplete line follows the last finished call.
        log.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |index| index as u64 + 1))?;
        return log.refresh_last_call_id();
    };
    let Some(call) = tail.call else { return Ok(()) };
    tracing::warn!("rolling back an interrupted call to {}", call.tool);

    let roots =
        call.roots.iter().map(|path| open_root(locate_root(path).unwrap_or(path))).collect();
    let executor = StepExecutor::new(roots, BackupStore::new(history_directory.to_owned()));
    let steps = call.steps.into_iter().zip(tail.step_offsets);
    let steps: Vec<_> =
        steps.map(|(step, offset)| LoggedStep { step, offset: offset as u64 }).collect();
    let begin_marker = Marker::Begin {
        version: VERSION,
        id: call.id,
        time: call.time,
        tool: call.tool,
        roots: call.roots,
        client: call.client,
        also_undoes: Vec::new(),
    };
    let rollback = Rollback { executor: &executor, steps: &steps, is_recovery: true };
    for Leftover { path, reason, .. } in
        rollback.run(log, tail.offset as u64, &begin_marker, call.id)
    {
        tracing::warn!(
            "{:?} was not rolled back: {reason}. See call {} in `history`",
            path.as_str(),
            call.id
        );
    }
    log.refresh_last_call_id()
}

fn open_root(path: &Path) -> Option<Arc<DirectoryCache>> {
    Some(DirectoryCache::new(Directory::preopen(path, true).ok()?).into())
}
