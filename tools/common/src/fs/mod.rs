//! Filesystem access through `wasi:filesystem` directly, which makes fewer host calls than
//! `std::fs`. Every [`Error`] carries its path and an [`ErrorKind`].

mod error;
mod extraction;
mod file;
mod listing;
mod metadata;
mod preopens;
mod source;

use std::time::Duration;

use file_manager_sdk::SandboxPath;
use file_manager_sdk::host::{files, modes};
use wasip2::filesystem::types::{Datetime, Descriptor, ErrorCode, NewTimestamp, PathFlags};

pub use self::error::{Error, ErrorKind, Result};
pub use self::extraction::ExtractedFile;
pub use self::file::File;
pub(crate) use self::listing::{get_packed_length, pack_file_entry, starts_with_binary_file};
pub use self::listing::{list_directory, list_directory_from, parse_entries};
pub use self::metadata::{
    FileId, FileKind, Metadata, get_entry_id, get_entry_kind, get_target_id, is_directory,
    is_same_entry, lstat, stat,
};
use self::preopens::{call_at, resolve_preopen};
pub use self::preopens::{is_root, is_virtual_root};
pub use self::source::{FileWriter, Source, SourceReader};
use crate::path::{self, ROOT};

/// Returns the final path of a move or copy of `source`. If `destination` is a directory or ends in
/// a slash, that is the file name of `source` inside it.
pub fn resolve_destination(source: &str, destination: &SandboxPath) -> String {
    let names_directory = destination.has_trailing_slash() || is_directory(destination);
    if names_directory && !is_same_entry(source, destination) {
        return path::join(destination, path::file_name(source));
    }
    destination.to_string()
}

pub fn read_link(path: &str) -> Result<String> {
    call_at(path, Descriptor::readlink_at)
}

pub fn create_directory(path: &str) -> Result<()> {
    call_at(path, Descriptor::create_directory_at)
}

/// Creates the directory `path` and its missing ancestors. Returns whether it created any.
pub fn create_directories(path: &str) -> Result<bool> {
    let ancestors = Vec::from_iter(std::iter::successors(Some(path), |child| {
        Some(path::parent(child)).filter(|parent| *parent != ROOT)
    }));
    let mut obstacle = None;
    // A binary search, since each `stat` costs as much as its path is long.
    let missing_count = ancestors.partition_point(|ancestor| {
        obstacle = match stat(ancestor) {
            Err(error) if error.kind == ErrorKind::NotFound && *ancestor != ROOT => return true,
            Err(error) => Some(error),
            Ok(metadata) if metadata.kind == FileKind::Directory => return false,
            Ok(_) => Some(Error::new(ancestor, ErrorCode::NotDirectory)),
        };
        false
    });
    if let Some(error) = obstacle {
        return Err(error);
    }
    let missing_directories = &ancestors[..missing_count];
    for directory in missing_directories.iter().rev() {
        create_directory(directory)?;
    }
    Ok(!missing_directories.is_empty())
}

/// Calls `create`. On `NotFound`, creates the missing ancestors of `path` and retries once.
pub fn create_with_parents<T>(path: &str, create: impl Fn() -> Result<T>) -> Result<T> {
    match create() {
        Err(error) if error.kind == ErrorKind::NotFound => {
            create_directories(path::parent(path))?;
            create()
        }
        result => result,
    }
}

/// Renames `source` to `destination`, creating the missing ancestors of `destination`.
pub fn move_with_parents(source: &str, destination: &str) -> Result<()> {
    let mut source = source.to_owned();
    // In a move such as `other` to `other/other`, the source occupies the path of its new parent.
    if is_same_entry(&source, path::parent(destination)) {
        let temporary_path = find_unused_sibling(&source)?;
        rename(&source, &temporary_path)?;
        source = temporary_path;
    }
    create_with_parents(destination, || rename(&source, destination))
}

/// Appends `_` to `path` until no entry has that path.
pub fn find_unused_sibling(path: &str) -> Result<String> {
    let mut candidate = path.to_owned();
    while get_entry_kind(&candidate)?.is_some() {
        candidate.push('_');
    }
    Ok(candidate)
}

fn rename(source: &str, destination: &str) -> Result<()> {
    let (source_root, relative_source) = resolve_preopen(source)?;
    let (destination_root, relative_destination) = resolve_preopen(destination)?;
    match source_root.rename_at(relative_source, destination_root, relative_destination) {
        Ok(()) => Ok(()),
        Err(ErrorCode::Exist) => Err(Error::new(destination, ErrorKind::AlreadyExists)),
        Err(ErrorCode::Invalid) if is_directory(source) => {
            Err(Error::new(source, ErrorKind::InvalidRename))
        }
        Err(code) => Err(Error::new(source, code)),
    }
}

pub fn remove_file(path: &str) -> Result<()> {
    call_at(path, Descriptor::unlink_file_at)
}

/// Removes an empty directory.
pub fn remove_directory(path: &str) -> Result<()> {
    call_at(path, Descriptor::remove_directory_at)
}

/// Removes a directory and its contents in one host call.
pub fn remove_tree(path: &str) -> Result<()> {
    files::remove_tree(path).map_err(|failure| Error::new(path, failure))
}

/// Returns the Unix permission bits of `path`. Follows no final symlink.
pub fn get_mode(path: &str) -> Result<u32> {
    files::mode(path).map_err(|failure| Error::new(path, failure))
}

/// Sets the permission bits of an entry that this call created or is rewriting.
pub fn set_mode(path: &str, mode: u32) -> Result<()> {
    modes::set_mode(path, mode).map_err(|failure| Error::new(path, failure))
}

pub fn set_modified_time(path: &str, since_epoch: Duration) -> Result<()> {
    let time = Datetime { seconds: since_epoch.as_secs(), nanoseconds: since_epoch.subsec_nanos() };
    call_at(path, |root, relative_path| {
        let modified = NewTimestamp::Timestamp(time);
        root.set_times_at(PathFlags::empty(), relative_path, NewTimestamp::NoChange, modified)
    })
}

pub fn copy_mode(source: &str, destination: &str) -> Result<()> {
    files::copy_mode(source, destination).map_err(|failure| Error::new(destination, failure))
}

pub fn copy_symlink(source: &str, destination: &str) -> Result<()> {
    files::copy_symlink(source, destination).map_err(|failure| Error::new(source, failure))
}
