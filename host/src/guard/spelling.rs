//! Finds the spelling on disk of a path on a case-insensitive filesystem, so that rights and the
//! history see one path for one file, and a replacement keeps the file's name.

use std::collections::HashMap;
use std::io;

use file_manager_policy::{FoldedPath, RootPath, join_paths};
use parking_lot::Mutex;

use crate::fs::{DirectoryCache, Entry};

/// Bounds the host memory that a tool can occupy by visiting directories.
const MAX_CACHED_DIRECTORY_COUNT: usize = 256;

/// What one instance has learnt about the directories that it used. A case-sensitive directory
/// costs one `stat`, and any other one listing.
#[derive(Default)]
pub(super) struct SpellingCache(Mutex<Spellings>);

#[derive(Default)]
struct Spellings {
    /// The path on disk of each directory, by its path as written.
    directory_paths: HashMap<RootPath, RootPath>,
    /// By the path on disk.
    directories: HashMap<RootPath, DirectorySpellings>,
}

enum DirectorySpellings {
    CaseSensitive,
    /// The names on disk, by folded name.
    Listed(HashMap<String, Vec<String>>),
}

impl SpellingCache {
    /// Returns `path` as it is spelled on disk. Its directory must exist. The last component is
    /// kept as it is unless it `exists`.
    pub(super) fn respell_path(
        &self,
        root: &DirectoryCache,
        path: &RootPath,
        exists: bool,
    ) -> io::Result<RootPath> {
        let Some(parent) = path.parent() else { return Ok(path.clone()) };
        let mut spellings = self.0.lock();
        let directory = spellings.respell_directory(root, &parent)?;
        let name = path.file_name();
        if exists {
            return spellings.respell_child(root, &directory, name);
        }
        // The call may create it, in this spelling.
        spellings.directory_paths.remove(path);
        if let Some(names) = spellings.directories.get_mut(&directory) {
            names.insert(name);
        }
        directory.join(name).map_err(io::Error::other)
    }

    /// Must follow a rename that changes the case of a name, or moves a directory.
    pub(super) fn clear(&self) {
        *self.0.lock() = Spellings::default();
    }
}

impl Spellings {
    /// Starts at the nearest known ancestor, so that the cost does not grow with the depth.
    fn respell_directory(
        &mut self,
        root: &DirectoryCache,
        path: &RootPath,
    ) -> io::Result<RootPath> {
        if let Some(known) = self.directory_paths.get(path) {
            return Ok(known.clone());
        }
        // The ascent from a deep directory finds no known ancestor.
        let mut known_paths = self.directory_paths.iter();
        if known_paths.any(|(written, on_disk)| written.starts_with(path) && written == on_disk) {
            return Ok(path.clone());
        }
        let mut on_disk = RootPath::root(path.root_index());
        let mut unknown_path = path.as_str();
        for ancestor in path.ancestors() {
            if let Some(known) = self.directory_paths.get(&ancestor) {
                on_disk = known.clone();
                unknown_path = path.strip_prefix(&ancestor).expect("it is an ancestor");
                break;
            }
        }
        if unknown_path.is_empty() {
            return Ok(on_disk);
        }
        for name in unknown_path.split('/') {
            on_disk = self.respell_child(root, &on_disk, name)?;
        }
        insert_bounded(&mut self.directory_paths, path, on_disk.clone());
        Ok(on_disk)
    }

    /// `name` must exist in `directory`, which is spelled as on disk.
    fn respell_child(
        &mut self,
        root: &DirectoryCache,
        directory: &RootPath,
        name: &str,
    ) -> io::Result<RootPath> {
        if !self.directories.contains_key(directory) {
            let entry = root.get_entry(&join_paths(directory.as_str(), name))?;
            if let Some(names) = DirectorySpellings::read(&entry, name)? {
                insert_bounded(&mut self.directories, directory, names);
            }
        }
        let spelling = self.directories.get(directory).and_then(|names| names.find_other(name));
        directory.join(spelling.unwrap_or(name)).map_err(io::Error::other)
    }
}

fn insert_bounded<T>(cache: &mut HashMap<RootPath, T>, path: &RootPath, value: T) {
    if cache.len() >= MAX_CACHED_DIRECTORY_COUNT {
        cache.clear();
    }
    cache.insert(path.clone(), value);
}

impl DirectorySpellings {
    /// Probes the directory of `entry`, which exists, by looking up `name` in another case.
    /// Returns `None` if `name` is spelled as on disk, but proves nothing about the directory.
    fn read(entry: &Entry, name: &str) -> io::Result<Option<Self>> {
        let spellings = [
            name.to_ascii_uppercase(),
            name.to_ascii_lowercase(),
            name.to_uppercase(),
            name.to_lowercase(),
        ];
        let Some(other_case) = spellings.into_iter().find(|spelling| spelling != name) else {
            return Ok(None);
        };
        if !matches!(entry.with_name(&other_case).stat(), Ok(Some(_))) {
            // Filesystems agree only on the case of ASCII letters.
            return Ok(other_case.eq_ignore_ascii_case(name).then_some(Self::CaseSensitive));
        }
        let mut spellings = Self::Listed(HashMap::new());
        let mut exact_count = 0;
        let listing = entry.with_name(".").list(|listed, _| {
            exact_count += usize::from(listed == name || listed == other_case.as_str());
            spellings.insert(&listed.to_string_lossy());
        });
        match listing {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(None),
            // Both spellings are listed if they are two files.
            result => {
                result.map(|_| Some(if exact_count == 2 { Self::CaseSensitive } else { spellings }))
            }
        }
    }

    fn insert(&mut self, name: &str) {
        let Self::Listed(names) = self else { return };
        let spellings = names.entry(FoldedPath::new(name).as_str().into()).or_default();
        if !spellings.iter().any(|spelling| spelling == name) {
            spellings.push(name.into());
        }
    }

    /// Returns the spelling of `name` on disk, if that differs and is unambiguous.
    fn find_other(&self, name: &str) -> Option<&str> {
        let Self::Listed(names) = self else { return None };
        match names.get(FoldedPath::new(name).as_str())?.as_slice() {
            [spelling] if spelling != name => Some(spelling),
            _ => None,
        }
    }
}
