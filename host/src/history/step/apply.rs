//! Applies steps to the roots.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use file_manager_policy::RootPath;

use crate::fs::{DirectoryCache, Entry, File, Interrupt, OpenMode, UnixNanoseconds};
use crate::history::backup_store::{BackupStore, DisplacedEntry};
use crate::history::log::format::{AppendedRange, Backup, Step};

pub struct StepExecutor {
    /// By root index. `None` for a root that cannot be opened during recovery.
    roots: Vec<Option<Arc<DirectoryCache>>>,
    pub backups: BackupStore,
}

impl StepExecutor {
    pub fn new(roots: Vec<Option<Arc<DirectoryCache>>>, backups: BackupStore) -> Self {
        Self { roots, backups }
    }

    pub fn get_entry(&self, path: &RootPath) -> io::Result<Entry> {
        self.get_root(path)?.get_entry(path.as_str())
    }

    pub fn exists(&self, path: &RootPath) -> bool {
        self.get_entry(path).and_then(|entry| entry.require_metadata()).is_ok()
    }

    /// Returns where the old content of a `Replace` went. If it is parked, the caller must evacuate
    /// or remove it. A step that fails has changed nothing.
    pub fn apply_step(
        &self,
        step: &Step,
        interrupt: &Interrupt,
    ) -> io::Result<Option<DisplacedEntry>> {
        let path = step.path();
        let entry = self.get_entry(path)?;
        self.get_root(path)?.evict(path.as_str());
        match step {
            Step::Stage { .. } => {}
            Step::Replace { old, new, .. } => {
                return self.replace(&entry, old.as_ref(), new.as_ref(), interrupt);
            }
            Step::Rename { from, to, .. } => self.rename(&entry, from, to)?,
            Step::CreateDirectory { mode, .. } => {
                entry.create_directory()?;
                mode.map_or(Ok(()), |mode| entry.set_mode(mode))?;
            }
            Step::RemoveDirectory { .. } => entry.remove_directory()?,
            Step::Append(range) => self.append(&entry, range)?,
            Step::Truncate(range) => self.truncate(&entry, range)?,
            Step::SetMode { to, .. } => entry.set_mode(*to)?,
            Step::SetTime { to, .. } => entry.restore_mtime(*to)?,
        }
        Ok(None)
    }

    fn get_root(&self, path: &RootPath) -> io::Result<&DirectoryCache> {
        self.roots[path.root_index()].as_deref().ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn replace(
        &self,
        entry: &Entry,
        old: Option<&Backup>,
        new: Option<&Backup>,
        interrupt: &Interrupt,
    ) -> io::Result<Option<DisplacedEntry>> {
        let Some(new) = new else {
            return old.map(|old| self.backups.displace(entry, entry, &old.id)).transpose();
        };
        self.backups.restore(new, entry, interrupt, |source| match old {
            Some(old) => self.backups.swap(source, entry, &old.id).map(Some),
            None => source.rename(entry).map(|()| None),
        })
    }

    fn rename(&self, source: &Entry, from: &RootPath, to: &RootPath) -> io::Result<()> {
        let destination = self.get_entry(to)?;
        let error = match source.rename(&destination) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => error,
            result => return result,
        };
        // If both spellings are listed they are hard links, and a rename would do nothing.
        if is_case_only_rename(from, source, to, &destination)
            && !destination.has_exact_spelling()?
        {
            return source.rename_replacing(&destination);
        }
        Err(error)
    }

    fn append(&self, entry: &Entry, range: &AppendedRange) -> io::Result<()> {
        let backup = self.backups.get_entry(&range.backup_id)?;
        let was_unmodified = entry.require_metadata()?.modified == range.previous_mtime;
        let appended_mtime = backup.require_metadata()?.modified;
        let file = entry.open_file(OpenMode::Write)?;
        append_all(&file, &backup.open_file(OpenMode::Read)?)
            .inspect_err(|_| _ = file.set_size(range.offset))?;
        drop(file);
        restore_mtime_if(was_unmodified, entry, appended_mtime);
        Ok(())
    }

    /// The precondition has compared the bytes. This checks the size again, with the file to itself.
    fn truncate(&self, entry: &Entry, range: &AppendedRange) -> io::Result<()> {
        let backup = self.backups.get_entry(&range.backup_id)?.require_metadata()?;
        let file = open_exclusively(entry)?;
        let metadata = file.get_metadata()?;
        if metadata.size > range.offset + backup.size {
            return Err(io::Error::new(
                ErrorKind::ResourceBusy,
                "another program has appended to it",
            ));
        }
        file.set_size(range.offset)?;
        drop(file);
        restore_mtime_if(metadata.modified == backup.modified, entry, range.previous_mtime);
        Ok(())
    }
}

fn append_all(file: &File, source: &File) -> io::Result<()> {
    source.read_chunks(source.get_metadata()?.size, |chunk| file.append(chunk.into()))
}

/// Opens a file for writing, at a moment when no other program is writing to it.
fn open_exclusively(entry: &Entry) -> io::Result<File> {
    const MAX_ATTEMPT_COUNT: usize = 20;
    for _ in 0..MAX_ATTEMPT_COUNT {
        let file = entry.open_file(OpenMode::Write)?;
        if file.try_exclude_others() {
            return Ok(file);
        }
        drop(file);
        if !entry.open_file(OpenMode::Read)?.wait_for_writers() {
            return Err(io::Error::new(
                ErrorKind::ResourceBusy,
                "another program has it open for writing",
            ));
        }
    }
    // Only readers have it open, or the OS cannot exclude anyone.
    entry.open_file(OpenMode::Write)
}

/// A file that was edited in between keeps a new mtime, or a further undo would miss the edit.
fn restore_mtime_if(was_unmodified: bool, file: &Entry, mtime: UnixNanoseconds) {
    if was_unmodified {
        // This fails for a file of another user.
        _ = file.restore_mtime(mtime);
    }
}

/// Returns whether `from` and `to` are two spellings of one entry on a case-insensitive filesystem.
pub fn is_case_only_rename(
    from: &RootPath,
    source: &Entry,
    to: &RootPath,
    destination: &Entry,
) -> bool {
    let get_id = |entry: &Entry| entry.require_metadata().ok().map(|metadata| metadata.id);
    if !from.eq_ignore_case(to) {
        return false;
    }
    let Some(destination_id) = get_id(destination) else { return false };
    // A FUSE filesystem can give each spelling an inode number of its own.
    get_id(source) == Some(destination_id)
        || (from.parent() == to.parent()
            && destination.has_exact_spelling().is_ok_and(|is_exact| !is_exact))
}
