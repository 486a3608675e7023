//! Directory listings in the packed form of the `files` import: for each entry, one type
//! character, the name and a `/`. A listing is one string, so an entry costs no allocation.

use std::iter;

use file_manager_sdk::host::files::{self, Listing};
use file_manager_sdk::host::listings::{self, ListingPart};

use super::preopens::{get_root_names, is_virtual_root};
use super::{Error, FileKind, Result};

/// Lists the directory at `path`, sorted by name. [`parse_entries`] iterates over the result.
pub fn list_directory(path: &str) -> Result<Listing> {
    if is_virtual_root(path) {
        return Ok(Listing { entries: pack_root_names(""), unnamed: 0 });
    }
    files::entries(path).map_err(|failure| Error::new(path, failure))
}

/// Lists one part of the directory at `path`, from the name `start` on.
pub fn list_directory_from(path: &str, start: &str) -> Result<ListingPart> {
    if is_virtual_root(path) {
        let entries = pack_root_names(start);
        return Ok(ListingPart { entries, non_utf8_count: 0, next_start: None });
    }
    listings::list_from(path, start).map_err(|failure| Error::new(path, failure))
}

fn pack_root_names(start: &str) -> String {
    let mut root_names: Vec<_> = get_root_names().filter(|name| *name >= start).collect();
    root_names.sort_unstable();
    root_names.iter().flat_map(|name| ["d", name, "/"]).collect()
}

/// Iterates over the kind and name of each packed entry.
pub fn parse_entries(mut entries: &str) -> impl Iterator<Item = (FileKind, &str)> {
    iter::from_fn(move || {
        let slash_index = memchr::memchr(b'/', entries.as_bytes())?;
        let (type_character, name) = entries[..slash_index].split_at_checked(1)?;
        entries = &entries[slash_index + 1..];
        let kind = match type_character {
            "f" | "b" => FileKind::File,
            "d" => FileKind::Directory,
            "l" => FileKind::Symlink,
            _ => FileKind::Special,
        };
        Some((kind, name))
    })
}

/// Whether the `index` import has marked the first of the packed `entries` as a binary file.
pub(crate) fn starts_with_binary_file(entries: &str) -> bool {
    entries.starts_with('b')
}

/// Packs a listing whose only entry is the regular file `name`.
pub(crate) fn pack_file_entry(name: &str) -> String {
    format!("f{name}/")
}

/// Returns the length of the packed entry for `name`, with its type character and `/`.
pub(crate) fn get_packed_length(name: &str) -> usize {
    name.len() + 2
}
