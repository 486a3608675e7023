//! Finds the handle of a directory beneath a preopen, one `open-at` per component.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};

use file_manager_policy::{FileKind, split_path, strip_directory};
use parking_lot::Mutex;

use super::directory::Directory;
use super::entry::Entry;

/// Enough for the ancestors of a file, for both the source and the destination of a copy.
const CACHE_CAPACITY: usize = 32;

/// A preopen, and the handles of the directories beneath it that were used last.
///
/// Its paths are normalized and contain no symlink. The empty path is the preopen itself.
pub struct DirectoryCache {
    preopen: Directory,
    /// Most recently opened first.
    cached: Mutex<VecDeque<CachedDirectory>>,
}

struct CachedDirectory {
    path: String,
    directory: Directory,
}

impl DirectoryCache {
    pub fn new(preopen: Directory) -> Self {
        Self { preopen, cached: Mutex::default() }
    }

    pub fn preopen(&self) -> &Directory {
        &self.preopen
    }

    /// Fails if an ancestor of `path` is missing or is not a directory.
    pub fn get_entry(&self, path: &str) -> io::Result<Entry> {
        if path.is_empty() {
            return Ok(Entry::new(&self.preopen, "."));
        }
        let (parent_path, name) = split_path(path);
        Ok(Entry::new(&self.get_directory(parent_path)?, name))
    }

    /// Caches a handle that the caller has opened for `path`.
    pub fn insert(&self, path: &str, directory: Directory) {
        if !path.is_empty() {
            push_front(&mut self.cached.lock(), path, directory);
        }
    }

    /// Must precede moving or removing `path`, which would leave its handles under a stale path.
    pub fn evict(&self, path: &str) {
        self.cached.lock().retain(|cached| strip_directory(path, &cached.path).is_none());
    }

    fn get_directory(&self, path: &str) -> io::Result<Directory> {
        if path.is_empty() {
            return Ok(self.preopen.clone());
        }
        let mut cached = self.cached.lock();
        if let Some(hit) = cached.iter().find(|cached| cached.path == path) {
            return Ok(hit.directory.clone());
        }
        let mut directory = self.preopen.clone();
        let mut opened_length = 0;
        if let Some(ancestor) = take_nearest_ancestor(&mut cached, path) {
            directory = ancestor.directory.clone();
            opened_length = ancestor.path.len() + 1;
            cached.push_front(ancestor);
        }
        let names = path[opened_length..].split('/');
        let mut remaining_count = names.clone().count();
        for name in names {
            directory = open_child(&directory, name)?;
            opened_length += name.len() + 1;
            remaining_count -= 1;
            // Exponential spacing keeps the ascent from a deep directory cheap.
            if remaining_count == 0 || remaining_count.is_power_of_two() {
                push_front(&mut cached, &path[..opened_length - 1], directory.clone());
            }
        }
        Ok(directory)
    }
}

fn push_front(cached: &mut VecDeque<CachedDirectory>, path: &str, directory: Directory) {
    cached.truncate(CACHE_CAPACITY - 1);
    cached.push_front(CachedDirectory { path: path.into(), directory });
}

fn take_nearest_ancestor(
    cached: &mut VecDeque<CachedDirectory>,
    path: &str,
) -> Option<CachedDirectory> {
    let ancestors =
        (0..cached.len()).filter(|&index| strip_directory(&cached[index].path, path).is_some());
    let nearest_index = ancestors.max_by_key(|&index| cached[index].path.len())?;
    cached.remove(nearest_index)
}

fn open_child(parent: &Directory, name: &str) -> io::Result<Directory> {
    let entry = Entry::new(parent, name);
    if entry.stat()?.ok_or(ErrorKind::NotFound)?.kind != FileKind::Directory {
        return Err(ErrorKind::NotADirectory.into());
    }
    match entry.open_directory() {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            Ok(parent.with_prefix(&entry.path))
        }
        result => result,
    }
}
