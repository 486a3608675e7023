//! Checks that the files are in the state that a step expects, before rollback or undo applies it.

use std::io;

use file_manager_policy::{FileKind, RootPath};

use super::apply::{StepExecutor, is_case_only_rename};
use crate::fs::{Entry, File, Metadata, OpenMode};
use crate::history::content::{matches_fingerprint, take_fingerprint};
use crate::history::log::format::{AppendedRange, Backup, FileFingerprint, Step};

pub enum Precondition {
    /// This step can be applied. It is the given one, adjusted to what is there now.
    Met(Step),
    NoOp(NoOpReason),
    /// The step would displace a change that was made since.
    Conflict,
    BackupMissing,
}

/// Why a step is skipped. Skipping it loses nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoOpReason {
    AlreadyInEffect,
    PathMissing,
    DirectoryNotEmpty,
}

/// How much of an append must be in the file for it to be truncated.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AppendMatch {
    Complete,
    /// For an append that a crash or a full disk interrupted.
    AnyPrefix,
}

pub fn check_precondition(
    executor: &StepExecutor,
    step: &Step,
    append_match: AppendMatch,
) -> io::Result<Precondition> {
    let met_if =
        |is_met| if is_met { Precondition::Met(step.clone()) } else { Precondition::Conflict };
    let entry = executor.get_entry(step.path()).ok();
    let metadata = entry.as_ref().map(Entry::get_metadata).transpose()?.flatten();
    let (Some(entry), Some(metadata)) = (&entry, metadata) else {
        return Ok(check_on_missing_path(executor, step, entry.as_ref()));
    };
    let is_directory = metadata.kind == FileKind::Directory;
    // A change in place must not reach another name of the file.
    let is_unshared_file = metadata.kind == FileKind::File && metadata.link_count == 1;

    Ok(match step {
        Step::Stage { .. } => met_if(true),
        Step::Replace { path, old, new } => {
            check_replace(executor, path, entry, &metadata, old.as_ref(), new.as_ref())
        }
        Step::Rename { from, to, fingerprint } => {
            // A rename loses no content, so a new mtime alone does not prevent it.
            let current = FileFingerprint::from(&metadata);
            let is_same = current.kind == fingerprint.kind && current.size == fingerprint.size;
            met_if(is_same && is_vacant(executor, from, entry, to))
        }
        Step::CreateDirectory { .. } if is_directory => {
            Precondition::NoOp(NoOpReason::AlreadyInEffect)
        }
        Step::CreateDirectory { .. } => Precondition::Conflict,
        Step::RemoveDirectory { .. } if !is_directory => {
            Precondition::NoOp(NoOpReason::PathMissing)
        }
        Step::RemoveDirectory { .. } if entry.list_children()?.is_empty() => met_if(true),
        Step::RemoveDirectory { .. } => Precondition::NoOp(NoOpReason::DirectoryNotEmpty),
        Step::Append(range) | Step::Truncate(range)
            if executor.backups.locate(&range.backup_id, entry).is_none() =>
        {
            Precondition::BackupMissing
        }
        Step::Append(range) => met_if(is_unshared_file && metadata.size == range.offset),
        Step::Truncate(range)
            if metadata.size == range.offset && append_match == AppendMatch::Complete =>
        {
            Precondition::NoOp(NoOpReason::AlreadyInEffect)
        }
        Step::Truncate(range) => met_if(
            is_unshared_file && ends_with_range(executor, entry, &metadata, range, append_match)?,
        ),
        Step::SetMode { from, .. } if metadata.mode == *from => met_if(true),
        Step::SetTime { from, .. } if is_directory || metadata.modified == *from => met_if(true),
        // The newer mode or time stays.
        Step::SetMode { .. } | Step::SetTime { .. } => {
            Precondition::NoOp(NoOpReason::AlreadyInEffect)
        }
    })
}

/// `entry` is `None` if the directory is missing too.
fn check_on_missing_path(
    executor: &StepExecutor,
    step: &Step,
    entry: Option<&Entry>,
) -> Precondition {
    match (step, entry) {
        (Step::Replace { path, new: Some(new), .. }, Some(entry)) => {
            match refresh_backup(executor, new, entry) {
                Some(new) => Precondition::Met(Step::Replace {
                    path: path.clone(),
                    old: None,
                    new: Some(new),
                }),
                None => Precondition::BackupMissing,
            }
        }
        (Step::CreateDirectory { .. } | Step::Stage { .. }, Some(_)) => {
            Precondition::Met(step.clone())
        }
        (
            Step::Replace { new: Some(_), .. } | Step::CreateDirectory { .. } | Step::Append(_),
            _,
        ) => Precondition::Conflict,
        (Step::Rename { to, .. }, _) if executor.exists(to) => {
            Precondition::NoOp(NoOpReason::AlreadyInEffect)
        }
        _ => Precondition::NoOp(NoOpReason::PathMissing),
    }
}

fn check_replace(
    executor: &StepExecutor,
    path: &RootPath,
    entry: &Entry,
    metadata: &Metadata,
    old: Option<&Backup>,
    new: Option<&Backup>,
) -> Precondition {
    let is_expected = old.is_some_and(|old| matches_fingerprint(entry, metadata, &old.fingerprint));
    let restored = new.and_then(|new| refresh_backup(executor, new, entry));
    if !is_expected {
        let is_restored = |backup: &Backup| {
            metadata.kind == FileKind::File
                && matches_fingerprint(entry, metadata, &backup.fingerprint)
        };
        if restored.as_ref().or(new).is_some_and(is_restored) {
            return Precondition::NoOp(NoOpReason::AlreadyInEffect);
        }
        return Precondition::Conflict;
    }
    if new.is_some() && restored.is_none() {
        return Precondition::BackupMissing;
    }
    // The mtime may be newer than the recorded one, and a redo must restore it.
    let old = old.map(|old| Backup {
        id: old.id.clone(),
        fingerprint: FileFingerprint { digest: old.fingerprint.digest, ..metadata.into() },
    });
    Precondition::Met(Step::Replace { path: path.clone(), old, new: restored })
}

/// Returns `backup` with the digest and size that it has now, or `None` if it was pruned. A program
/// that had the file open may have written to it in the history.
fn refresh_backup(executor: &StepExecutor, backup: &Backup, entry: &Entry) -> Option<Backup> {
    let location = executor.backups.locate(&backup.id, entry)?.entry;
    let mut fingerprint = take_fingerprint(&location, &location.require_metadata().ok()?);
    if fingerprint.size == backup.fingerprint.size {
        // The filesystem of the history may store coarser times.
        fingerprint.modified = backup.fingerprint.modified;
    }
    Some(Backup { id: backup.id.clone(), fingerprint })
}

fn is_vacant(executor: &StepExecutor, from: &RootPath, source: &Entry, to: &RootPath) -> bool {
    let Ok(destination) = executor.get_entry(to) else { return false };
    matches!(destination.get_metadata(), Ok(None))
        || is_case_only_rename(from, source, to, &destination)
}

fn ends_with_range(
    executor: &StepExecutor,
    entry: &Entry,
    metadata: &Metadata,
    range: &AppendedRange,
    append_match: AppendMatch,
) -> io::Result<bool> {
    let backup = executor.backups.get_entry(&range.backup_id)?;
    let Some(backup_metadata) = backup.get_metadata()? else { return Ok(false) };
    let Some(length) = metadata.size.checked_sub(range.offset) else { return Ok(false) };
    let has_expected_length = match append_match {
        AppendMatch::Complete => length == backup_metadata.size,
        AppendMatch::AnyPrefix => length <= backup_metadata.size,
    };
    if !has_expected_length {
        return Ok(false);
    }
    let file = entry.open_file(OpenMode::Read)?;
    let backup_file = backup.open_file(OpenMode::Read)?;
    for position in (0..length).step_by(File::MAX_READ_BYTES) {
        let remaining = length - position;
        if file.read_at(range.offset + position, remaining)?
            != backup_file.read_at(position, remaining)?
        {
            return Ok(false);
        }
    }
    Ok(true)
}
