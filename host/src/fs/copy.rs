//! Moves a file or tree to another filesystem, where a rename cannot take it.
//!
//! [`Entry::copy_tree`] can be interrupted, and leaves the source intact. [`Entry::drain_into`] then
//! removes the source, and first copies again whatever another program has written in between.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use file_manager_policy::FileKind;
use tokio_util::sync::CancellationToken;

use super::directory::Directory;
use super::entry::Entry;
use super::file::File;
use super::metadata::{FileId, Metadata};
use super::platform;
use super::remove::make_accessible;
use super::sync_batch::SyncBatch;
use crate::deadline::Deadline;

/// Bounds the recursion, and the number of open directories.
const MAX_DEPTH: usize = 2000;

/// How often a directory that another program keeps filling is emptied again.
const MAX_DRAIN_ROUND_COUNT: usize = 1000;

/// When long work must stop. The default never does.
#[derive(Clone, Default)]
pub struct Interrupt {
    pub deadline: Option<Deadline>,
    pub cancellation: Option<CancellationToken>,
}

impl Interrupt {
    pub fn check(&self) -> io::Result<()> {
        if self.deadline.as_ref().is_some_and(Deadline::has_passed) {
            return Err(CopyError::Timeout.into());
        }
        if self.cancellation.as_ref().is_some_and(CancellationToken::is_cancelled) {
            return Err(CopyError::Cancelled.into());
        }
        Ok(())
    }
}

/// Why a tree cannot be moved to another filesystem.
#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error("the call exceeded its time limit")]
    Timeout,
    #[error("the call was cancelled")]
    Cancelled,
    #[error("it is more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("the directory {} belongs to another user", .0.display())]
    NotRemovable(OsString),
    #[error("another filesystem is mounted at {}", .0.display())]
    MountPoint(OsString),
    #[error(
        "another program has a file in it open for writing, and its later writes would be lost"
    )]
    OpenForWriting,
}

impl From<CopyError> for io::Error {
    fn from(error: CopyError) -> Self {
        Self::other(error)
    }
}

/// Whether a copy fails on a file that another program still has open for writing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OpenWriters {
    Refuse,
    Ignore,
}

impl Entry {
    /// Returns the bytes that a copy would write, or some larger number once that exceeds
    /// `max_bytes`.
    pub fn measure_tree(&self, max_bytes: u64, interrupt: &Interrupt) -> io::Result<u64> {
        let mut total_bytes = 0;
        visit_tree(self, 0, &mut |_, metadata| {
            interrupt.check()?;
            if metadata.kind == FileKind::File {
                total_bytes += metadata.size.min(metadata.allocated_bytes);
            }
            Ok(total_bytes <= max_bytes)
        })?;
        Ok(total_bytes)
    }

    /// Fails if the tree could be copied but not removed afterwards.
    pub fn check_removable(&self, interrupt: &Interrupt) -> io::Result<()> {
        let device = self.require_metadata()?.id.device;
        let result = visit_tree(self, 0, &mut |entry, metadata| {
            interrupt.check()?;
            if metadata.kind != FileKind::Directory {
                return Ok(true);
            }
            if metadata.id.device != device {
                return Err(CopyError::MountPoint(entry.name().into()).into());
            }
            if !platform::can_empty_directory(
                entry.directory.get_handle(),
                &entry.path,
                metadata.owner,
            ) {
                return Err(CopyError::NotRemovable(entry.name().into()).into());
            }
            Ok(true)
        });
        result.map(drop)
    }

    /// Copies a tree with its modes, owners, times, extended attributes, holes, special files and
    /// the hard links within it, and syncs the copy. A failed copy leaves nothing at `destination`.
    pub fn copy_tree(
        &self,
        destination: &Self,
        interrupt: &Interrupt,
        open_writers: OpenWriters,
    ) -> io::Result<()> {
        let mut copier = TreeCopier {
            base: &destination.directory,
            interrupt,
            open_writers,
            linked_files: HashMap::new(),
            sync_batch: SyncBatch::default(),
        };
        let result = copier.copy_entry(self, destination, &destination.path, 0);
        result
            .and_then(|()| copier.sync_batch.finish())
            .inspect_err(|_| _ = destination.remove_tree())
    }

    /// Removes this tree, after bringing `copy` up to date with it. It can be repeated after a crash.
    pub fn drain_into(&self, copy: &Self) -> io::Result<()> {
        drain_entry(self, copy, 0)
    }
}

fn list_children(
    directory: &Entry,
    depth: usize,
) -> io::Result<impl Iterator<Item = Entry> + use<>> {
    if depth == MAX_DEPTH {
        return Err(CopyError::TooDeep.into());
    }
    Ok(directory.list_children()?.into_iter().map(|(child, _kind)| child))
}

/// Stops, and returns `false`, as soon as `visit` does.
fn visit_tree(
    entry: &Entry,
    depth: usize,
    visit: &mut dyn FnMut(&Entry, &Metadata) -> io::Result<bool>,
) -> io::Result<bool> {
    let Some(metadata) = entry.get_metadata()? else { return Ok(true) };
    if !visit(entry, &metadata)? {
        return Ok(false);
    }
    if metadata.kind == FileKind::Directory {
        for child in list_children(entry, depth)? {
            if !visit_tree(&child, depth + 1, visit)? {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

struct TreeCopier<'a> {
    /// The directory that holds the copy.
    base: &'a Directory,
    interrupt: &'a Interrupt,
    open_writers: OpenWriters,
    /// The first copy of each file that has several links, relative to `base`.
    linked_files: HashMap<FileId, PathBuf>,
    sync_batch: SyncBatch,
}

impl TreeCopier<'_> {
    fn copy_entry(
        &mut self,
        source: &Entry,
        destination: &Entry,
        destination_path: &Path,
        depth: usize,
    ) -> io::Result<()> {
        self.interrupt.check()?;
        let Some(metadata) = source.get_metadata()? else { return Ok(()) };
        match metadata.kind {
            FileKind::File => {
                return self.copy_file(source, &metadata, destination, destination_path);
            }
            FileKind::Directory => {
                destination.create_any_directory()?;
                let directory = destination.open_any_directory()?;
                for child in list_children(source, depth)? {
                    let child_copy = Entry::new(&directory, child.name());
                    self.copy_entry(
                        &child,
                        &child_copy,
                        &destination_path.join(child.name()),
                        depth + 1,
                    )?;
                }
                let original = source.open_any_directory()?;
                let handle = directory.get_writable_handle()?;
                platform::inherit_attributes(
                    original.get_handle(),
                    handle,
                    metadata.mode,
                    metadata.owner,
                )?;
            }
            FileKind::Symlink => {
                source.copy_symlink(destination)?;
                destination.try_set_owner(metadata.owner)?;
            }
            FileKind::Special => {
                source.copy_special_file(destination)?;
                destination.try_set_owner(metadata.owner)?;
            }
        }
        destination.restore_mtime(metadata.modified)
    }

    fn copy_file(
        &mut self,
        source: &Entry,
        metadata: &Metadata,
        destination: &Entry,
        destination_path: &Path,
    ) -> io::Result<()> {
        if let Some(first_copy) = self.linked_files.get(&metadata.id)
            && destination.link_to(self.base, first_copy).is_ok()
        {
            return Ok(());
        }
        let original = source.open_any_file()?;
        if self.open_writers == OpenWriters::Refuse && !original.wait_for_writers() {
            return Err(CopyError::OpenForWriting.into());
        }
        let copy = copy_open_file(&original, destination, self.interrupt)?;
        if metadata.link_count > 1 {
            self.linked_files.insert(metadata.id, destination_path.into());
        }
        self.sync_batch.add(copy)
    }
}

/// The copy gets the mtime from before the read, so that a concurrent write shows as a difference.
fn copy_open_file(original: &File, destination: &Entry, interrupt: &Interrupt) -> io::Result<File> {
    let metadata = original.get_metadata()?;
    let copy = destination.create_private_file()?;
    copy.copy_content(original, &metadata, metadata.size, &|| interrupt.check())?;
    copy.inherit_attributes(original, &metadata)?;
    copy.copy_mtime(&metadata)?;
    Ok(copy)
}

fn drain_entry(source: &Entry, copy: &Entry, depth: usize) -> io::Result<()> {
    let Some(metadata) = source.get_metadata()? else { return Ok(()) };
    if copy.get_metadata()?.is_none_or(|copied| copied.kind != metadata.kind) {
        copy.remove_tree()?;
        source.copy_tree(copy, &Interrupt::default(), OpenWriters::Ignore)?;
    }
    match metadata.kind {
        FileKind::Directory => drain_directory(source, copy, depth),
        FileKind::File => drain_file(source, copy),
        FileKind::Symlink | FileKind::Special => source.remove_any(metadata.kind),
    }
}

/// `rmdir` fails on an entry that was created since the listing, so none is removed uncopied.
fn drain_directory(source: &Entry, copy: &Entry, depth: usize) -> io::Result<()> {
    make_accessible(source)?;
    let directory = copy.open_any_directory()?;
    for _ in 0..MAX_DRAIN_ROUND_COUNT {
        for child in list_children(source, depth)? {
            drain_entry(&child, &Entry::new(&directory, child.name()), depth + 1)?;
        }
        match source.remove_any(FileKind::Directory) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
            result => return result,
        }
    }
    Err(ErrorKind::DirectoryNotEmpty.into())
}

/// Compares once more after the unlink, through a handle, when no program can open the file anymore.
fn drain_file(source: &Entry, copy: &Entry) -> io::Result<()> {
    let original = source.open_any_file()?;
    let copied = copy.require_metadata()?;
    let mut copied_version = (copied.size, copied.modified);
    let mut update_copy = || {
        let current = original.get_metadata()?;
        if (current.size, current.modified) != copied_version {
            copy.remove_any(FileKind::File)?;
            copy_open_file(&original, copy, &Interrupt::default())?.sync()?;
            copied_version = (current.size, current.modified);
        }
        io::Result::Ok(())
    };
    update_copy()?;
    source.remove_any(FileKind::File)?;
    original.wait_for_writers();
    update_copy()
}
