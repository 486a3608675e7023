//! The files that a tool has open for writing.
//!
//! The first write goes to a hidden sibling, which is renamed into place when it is complete: a new
//! file when it is closed, and a replacement at the commit, where one sync covers them all. Only an
//! append goes to the file itself.

use std::collections::HashMap;

use bytes::Bytes;
use file_manager_policy::{FileKind, RootPath};

use super::tree::{Overwrite, TreeChanges};
use crate::fs::{Entry, File, Metadata, OpenMode, SyncBatch};
use crate::history::content::RunningDigest;
use crate::history::error::{Error, Result};
use crate::history::log::format::{AppendedRange, BackupId, ContentDigest, Step};
use crate::history::path_map::{PathMap, iter_beneath, remove_beneath, rename_beneath};

/// Set-user-ID and set-group-ID, which any write clears.
const PRIVILEGE_BITS: u32 = 0o6000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct OpenFileId(u64);

#[derive(Default)]
pub struct StagedFiles {
    files: HashMap<OpenFileId, OpenFile>,
    /// Omits the files that are `Unlinked`.
    ids_by_path: PathMap<OpenFileId>,
    next_id: u64,
    unsynced: SyncBatch,
}

/// All of a tool's descriptors for one path share one of these.
struct OpenFile {
    path: RootPath,
    state: FileState,
    /// `None` only while a closed replacement waits for the commit.
    handle: Option<File>,
    digest: RunningDigest,
    digest_at_close: Option<ContentDigest>,
    open_count: usize,
}

enum FileState {
    /// The handle is the file in the root, which only an append may change.
    InPlace { append: Option<AppendInProgress> },
    /// The handle is a hidden sibling.
    Staged(StagedFile),
    /// The file was removed. Until the first write the handle is its backup, which must not change.
    Unlinked { is_private_copy: bool },
}

pub struct StagedFile {
    pub id: BackupId,
    pub replaced: Option<Metadata>,
}

struct AppendInProgress {
    backup: File,
    expected_size: u64,
}

/// Queries and bookkeeping.
impl StagedFiles {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn has_open_file_beneath(&self, path: &RootPath) -> bool {
        iter_beneath(&self.ids_by_path, path).any(|(_, id)| self.files[id].open_count > 0)
    }

    pub fn get_path(&self, id: OpenFileId) -> &RootPath {
        &self.files[&id].path
    }

    /// Returns the file that holds what the tool has written so far.
    pub fn get_handle(&self, id: OpenFileId) -> File {
        self.files[&id].handle.clone().expect("an open file has a handle")
    }

    pub fn find_staged(&self, path: &RootPath) -> Option<&StagedFile> {
        self.files[self.ids_by_path.get(path)?].as_staged()
    }

    /// Returns `None` also for a staged file that is closed.
    pub fn find_staged_handle(&self, path: &RootPath) -> Option<&File> {
        let file = &self.files[self.ids_by_path.get(path)?];
        file.as_staged().and(file.handle.as_ref())
    }

    pub fn find_id(&self, path: &RootPath) -> Option<OpenFileId> {
        self.ids_by_path.get(path).copied()
    }

    pub fn count_replacements(&self) -> usize {
        let staged_files = self.files.values().filter_map(OpenFile::as_staged);
        staged_files.filter(|staged| staged.replaced.is_some()).count()
    }

    pub fn list_all(&self) -> Vec<OpenFileId> {
        self.ids_by_path.values().copied().collect()
    }

    pub fn list_beneath(&self, directory: &RootPath) -> Vec<OpenFileId> {
        iter_beneath(&self.ids_by_path, directory).map(|(_, id)| *id).collect()
    }

    /// Returns the new files beneath `directory` that only this call can see so far.
    pub fn list_unpublished(&self, directory: &RootPath) -> Vec<RootPath> {
        let paths = iter_beneath(&self.ids_by_path, directory).map(|(path, _)| path);
        let is_new = |path: &&RootPath| {
            self.find_staged(path).is_some_and(|staged| staged.replaced.is_none())
        };
        paths.filter(is_new).cloned().collect()
    }

    pub fn record_removal(&mut self, path: &RootPath) {
        for (_, id) in remove_beneath(&mut self.ids_by_path, path) {
            self.get_mut(id).state = FileState::Unlinked { is_private_copy: false };
        }
    }

    pub fn record_rename(&mut self, from: &RootPath, to: &RootPath) {
        for id in self.list_beneath(from) {
            let file = self.get_mut(id);
            file.path = file.path.rebase(from, to).expect("it is beneath `from`");
        }
        rename_beneath(&mut self.ids_by_path, from, to);
    }

    /// Forgets a file that has neither a descriptor nor unpublished content.
    pub fn remove_if_idle(&mut self, id: OpenFileId) {
        let Some(file) = self.files.get(&id) else { return };
        if file.open_count > 0 || file.as_staged().is_some() {
            return;
        }
        if self.ids_by_path.get(&file.path) == Some(&id) {
            self.ids_by_path.remove(&file.path);
        }
        self.files.remove(&id);
    }

    fn get_mut(&mut self, id: OpenFileId) -> &mut OpenFile {
        self.files.get_mut(&id).expect("a file is kept while it is open or staged")
    }
}

/// The operations of a descriptor.
impl StagedFiles {
    pub fn open(
        &mut self,
        tree: &mut TreeChanges,
        path: &RootPath,
        exists: bool,
    ) -> Result<OpenFileId> {
        let id = match self.ids_by_path.get(path) {
            Some(&id) => id,
            None if exists => self.insert(open_existing(tree, path)?),
            None => self.insert(create_new(tree, path)?),
        };
        let file = self.get_mut(id);
        if file.handle.is_none()
            && let Some(staged) = file.as_staged()
        {
            let entry = tree.get_entry(path)?.with_name(staged.id.to_staged_name());
            file.handle = Some(entry.open_file(OpenMode::Write)?);
        }
        file.open_count += 1;
        Ok(id)
    }

    pub fn write_at(
        &mut self,
        tree: &mut TreeChanges,
        id: OpenFileId,
        offset: u64,
        bytes: Bytes,
    ) -> Result<()> {
        let handle = self.make_private(tree, id, u64::MAX)?;
        if offset > tree.budget.get_remaining_bytes() {
            // A hole counts too, or one byte could create a file of any size.
            tree.budget.charge(offset.saturating_sub(handle.get_metadata()?.size))?;
        }
        tree.budget.charge(bytes.len() as u64)?;
        self.get_mut(id).digest.record_write(offset, &bytes);
        Ok(handle.write_at(offset, bytes)?)
    }

    pub fn set_size(&mut self, tree: &mut TreeChanges, id: OpenFileId, size: u64) -> Result<()> {
        let handle = self.make_private(tree, id, size)?;
        let old_size = handle.get_metadata()?.size;
        if size == old_size {
            return Ok(());
        }
        tree.budget.charge(size.saturating_sub(old_size))?;
        self.get_mut(id).digest = RunningDigest::default();
        Ok(handle.set_size(size)?)
    }

    pub fn append(&mut self, tree: &mut TreeChanges, id: OpenFileId, bytes: Bytes) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let handle = self.get_handle(id);
        let metadata = handle.get_metadata()?;
        let file = self.get_mut(id);
        match &mut file.state {
            // A write must not reach another name of the file.
            FileState::InPlace { append } if metadata.link_count == 1 => {
                *append = Some(append_in_place(
                    tree,
                    &file.path,
                    &handle,
                    &metadata,
                    append.take(),
                    bytes,
                )?);
                Ok(())
            }
            _ => self.write_at(tree, id, metadata.size, bytes),
        }
    }

    /// Returns whether this completed a new file, which the caller should now publish.
    pub fn close(&mut self, id: OpenFileId) -> Result<bool> {
        let file = self.get_mut(id);
        file.open_count -= 1;
        let Some(staged) = file.as_staged().filter(|_| file.open_count == 0) else {
            return Ok(false);
        };
        if staged.replaced.is_none() {
            return Ok(true);
        }
        if let Some(handle) = file.handle.take() {
            file.digest_at_close = Some(file.digest.finish(&handle)?);
            self.unsynced.add(handle)?;
        }
        Ok(false)
    }

    /// Renames the file into place if it is staged. Its descriptors stay valid.
    pub fn publish(&mut self, tree: &mut TreeChanges, id: OpenFileId) -> Result<()> {
        let file = &self.files[&id];
        let Some(staged) = file.as_staged() else { return Ok(()) };
        let backup_id = staged.id.clone();
        let overwrite = if staged.replaced.is_some() { Overwrite::Yes } else { Overwrite::No };
        if overwrite == Overwrite::Yes {
            if let Some(handle) = &file.handle {
                self.unsynced.add(handle.clone())?;
            }
            self.unsynced.finish()?;
        }
        let file = self.get_mut(id);
        let digest = match &file.handle {
            Some(handle) => Some(file.digest.finish(handle)?),
            None => file.digest_at_close,
        };
        if file.open_count == 0 {
            // On Windows closing can still change the mtime, so it precedes the fingerprint.
            file.handle = None;
        }
        tree.publish_staged(&file.path, backup_id, digest, overwrite)?;
        file.state = FileState::InPlace { append: None };
        self.remove_if_idle(id);
        Ok(())
    }

    fn insert(&mut self, file: OpenFile) -> OpenFileId {
        let id = OpenFileId(self.next_id);
        self.next_id += 1;
        self.ids_by_path.insert(file.path.clone(), id);
        self.files.insert(id, file);
        id
    }

    /// Returns a handle that no other program can see, copying up to `length` bytes if necessary.
    fn make_private(
        &mut self,
        tree: &mut TreeChanges,
        id: OpenFileId,
        length: u64,
    ) -> Result<File> {
        let original = self.get_handle(id);
        let file = self.get_mut(id);
        if matches!(
            file.state,
            FileState::Staged(_) | FileState::Unlinked { is_private_copy: true }
        ) {
            return Ok(original);
        }
        let metadata = original.get_metadata()?;
        let (state, copy) = if matches!(file.state, FileState::InPlace { .. }) {
            let (id, copy) = tree.create_staged(&file.path, Entry::create_private_file)?;
            let mode = metadata.mode & !PRIVILEGE_BITS;
            copy.inherit_attributes(&original, &Metadata { mode, ..metadata })?;
            (FileState::Staged(StagedFile { id, replaced: Some(metadata) }), copy)
        } else {
            (FileState::Unlinked { is_private_copy: true }, File::create_anonymous()?)
        };
        if length > 0 {
            tree.budget.charge(metadata.size.min(metadata.allocated_bytes).min(length))?;
            copy.copy_content(&original, &metadata, length, &|| {
                tree.journal.options.interrupt.check()
            })?;
        }
        file.state = state;
        file.digest = if length == 0 { RunningDigest::start() } else { RunningDigest::default() };
        file.handle = Some(copy.clone());
        Ok(copy)
    }
}

impl OpenFile {
    fn new(path: &RootPath, state: FileState, handle: File) -> Self {
        Self {
            path: path.clone(),
            state,
            handle: Some(handle),
            digest: RunningDigest::default(),
            digest_at_close: None,
            open_count: 0,
        }
    }

    fn as_staged(&self) -> Option<&StagedFile> {
        match &self.state {
            FileState::Staged(staged) => Some(staged),
            _ => None,
        }
    }
}

fn open_existing(tree: &mut TreeChanges, path: &RootPath) -> Result<OpenFile> {
    // This checks the write permission, although the file may never be written in place.
    let handle = tree.get_entry(path)?.open_file(OpenMode::Write)?;
    let metadata = handle.get_metadata()?;
    if metadata.kind != FileKind::File {
        return Err(tree.build_conflict_error(path));
    }
    if metadata.is_read_only_file() {
        return Err(Error::ReadOnlyFile);
    }
    tree.observations.record_read(path, metadata);
    Ok(OpenFile::new(path, FileState::InPlace { append: None }, handle))
}

fn create_new(tree: &mut TreeChanges, path: &RootPath) -> Result<OpenFile> {
    let (id, handle) = tree.create_staged(path, |entry| entry.open_file(OpenMode::CreateNew))?;
    let file = OpenFile::new(path, FileState::Staged(StagedFile { id, replaced: None }), handle);
    Ok(OpenFile { digest: RunningDigest::start(), ..file })
}

/// Writes `bytes` to a backup first, by which rollback and undo recognize them in the file.
fn append_in_place(
    tree: &mut TreeChanges,
    path: &RootPath,
    handle: &File,
    before: &Metadata,
    previous: Option<AppendInProgress>,
    bytes: Bytes,
) -> Result<AppendInProgress> {
    let length = bytes.len() as u64;
    tree.budget.charge(length)?;
    let is_last_step = matches!(tree.journal.steps().next_back(), Some(Step::Append(range)) if range.path == *path);
    let backup = match previous {
        Some(previous) if is_last_step && previous.expected_size == before.size => previous.backup,
        _ => begin_append(tree, path, before)?,
    };
    backup.append(bytes.clone()).map_err(Error::from_log_error)?;
    let result = handle.append(bytes);
    let after = handle.get_metadata()?;
    _ = backup.copy_mtime(&after);
    result?;
    tree.observations.record_update(path, before, after);
    Ok(AppendInProgress { backup, expected_size: before.size + length })
}

fn begin_append(tree: &mut TreeChanges, path: &RootPath, before: &Metadata) -> Result<File> {
    let backup_id = tree.journal.generate_backup_id(path.root_index())?;
    let range = AppendedRange {
        path: path.clone(),
        offset: before.size,
        backup_id: backup_id.clone(),
        previous_mtime: before.modified,
    };
    tree.journal.apply_steps_with([Step::Append(range)], |executor, _| {
        let backup = executor.backups.get_entry(&backup_id);
        backup.and_then(|backup| backup.create_private_file()).map_err(Error::from_log_error)
    })
}
