//! Computes the destination of each file, without changing anything.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashSet};

use file_manager_common::extension::{
    FALLBACK_DIRECTORY, get_directory_name, has_extension, split_extension,
};
use file_manager_common::format::escape_path;
use file_manager_common::fs::{self, FileKind};
use file_manager_common::path::join;
use file_manager_sdk::host::files;
use file_manager_sdk::prelude::*;

/// The extensions that browsers and download managers give to a file that they are still writing.
const PARTIAL_DOWNLOAD_EXTENSIONS: [&str; 11] = [
    "!qb",
    "!ut",
    "aria2",
    "crdownload",
    "download",
    "fdmdownload",
    "filepart",
    "opdownload",
    "part",
    "partial",
    "ytdl",
];

pub struct Move {
    pub source: String,
    pub destination: String,
}

#[derive(Default)]
pub struct Plan {
    /// In the order in which they must be applied.
    pub moves: Vec<Move>,
    /// The number of files that move into each subdirectory.
    pub file_counts: BTreeMap<String, usize>,
    /// The name of each file that is not moved, with the reason.
    pub skipped: Vec<String>,
}

impl Plan {
    fn skip_file(&mut self, name: &str, reason: &str) {
        self.skipped.push(format!("{} ({reason})", escape_path(name)));
    }
}

/// Plans the moves for `directory`, whose packed listing is `entries`.
///
/// Names are compared in lowercase, so that the plan also holds on a case-insensitive filesystem.
pub fn build_plan(directory: &str, entries: &str) -> Result<Plan> {
    let mut plan = Plan::default();
    let mut names = Vec::new();
    let download_names = list_download_names(entries);
    for (kind, name) in fs::parse_entries(entries) {
        if kind == FileKind::Directory {
            continue;
        }
        if download_names.contains(name) {
            plan.skip_file(name, "an unfinished download");
            continue;
        }
        match get_skip_reason(directory, kind, name) {
            Some(reason) => plan.skip_file(name, reason),
            None => names.push(name),
        }
    }
    // A file without an extension may have the name of a subdirectory that other files need, so
    // those files move first. `other` is the very first, since the rest of them move into it.
    names.sort_by_key(|name| (has_extension(name), !name.eq_ignore_ascii_case(FALLBACK_DIRECTORY)));

    let mut used_names_by_subdirectory = BTreeMap::new();
    // The names that earlier moves make available for subdirectories.
    let mut freed_names = HashSet::new();
    for name in names {
        let subdirectory = get_directory_name(name);
        let subdirectory_path = join(directory, &subdirectory);
        if !has_extension(name) {
            freed_names.insert(name.to_lowercase());
        }
        let used_names = match used_names_by_subdirectory.entry(subdirectory.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let is_freed = freed_names.contains(&subdirectory);
                entry.insert(list_used_names(&subdirectory_path, is_freed)?)
            }
        };
        let Some(used_names) = used_names else {
            freed_names.remove(&name.to_lowercase());
            plan.skip_file(name, &format!("{} is not a directory", escape_path(&subdirectory)));
            continue;
        };
        let destination = join(&subdirectory_path, &reserve_unique_name(name, used_names));
        plan.moves.push(Move { source: join(directory, name), destination });
        *plan.file_counts.entry(subdirectory).or_default() += 1;
    }
    Ok(plan)
}

/// Returns the name of each partial download, and its final name. Firefox and aria2 already hold a
/// file of the final name, and fail if it is moved.
fn list_download_names(entries: &str) -> HashSet<&str> {
    let mut names = HashSet::new();
    for (_, name) in fs::parse_entries(entries) {
        if let (final_name, Some(extension)) = split_extension(name)
            && PARTIAL_DOWNLOAD_EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
        {
            names.extend([name, final_name]);
        }
    }
    names
}

fn get_skip_reason(directory: &str, kind: FileKind, name: &str) -> Option<&'static str> {
    if name.starts_with('.') {
        return Some("a dotfile");
    }
    if kind != FileKind::File {
        return Some("not a regular file");
    }
    let source = join(directory, name);
    let destination = join(directory, &join(&get_directory_name(name), name));
    if files::is_protected(&source) || files::is_protected(&destination) {
        return Some("protected");
    }
    None
}

/// Returns the lowercase names in the directory at `path`, or `None` if another kind of entry
/// prevents its creation. `is_freed` means that a file at `path` will have been moved away.
fn list_used_names(path: &str, is_freed: bool) -> Result<Option<HashSet<String>>> {
    match fs::get_entry_kind(path)? {
        Some(FileKind::Directory) => {
            let listing = fs::list_directory(path)?;
            let names = fs::parse_entries(&listing.entries).map(|(_, name)| name.to_lowercase());
            Ok(Some(names.collect()))
        }
        Some(FileKind::File) if is_freed => Ok(Some(HashSet::new())),
        Some(_) => Ok(None),
        None => Ok(Some(HashSet::new())),
    }
}

/// Returns the first unused name among `a.pdf`, `a (2).pdf` and so on, and marks it as used.
fn reserve_unique_name(name: &str, used_names: &mut HashSet<String>) -> String {
    let mut candidate = name.to_owned();
    let mut suffix_number = 1;
    while !used_names.insert(candidate.to_lowercase()) {
        suffix_number += 1;
        candidate = match split_extension(name) {
            (stem, Some(extension)) => format!("{stem} ({suffix_number}).{extension}"),
            (stem, None) => format!("{stem} ({suffix_number})"),
        };
    }
    candidate
}
