//! The sorted entries of one directory.

use std::ops::Range;

use file_manager_policy::FileKind;

/// The entries of a directory, sorted by name.
#[derive(Default)]
pub struct Listing {
    /// All names in one buffer, since a walk lists many thousands.
    names: String,
    entries: Vec<(Range<usize>, FileKind)>,
    /// The number of entries that were omitted because their names are not UTF-8.
    pub non_utf8_count: u32,
}

impl Listing {
    /// Yields the name and kind of each entry.
    pub fn iter(&self) -> impl Iterator<Item = (&str, FileKind)> {
        (0..).map_while(|index| self.get(index))
    }

    /// Returns the name and kind of an entry, or `None` past the end.
    pub fn get(&self, index: usize) -> Option<(&str, FileKind)> {
        self.entries.get(index).map(|(range, kind)| (&self.names[range.clone()], *kind))
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Yields the entries whose names are not less than `start`.
    pub(super) fn iter_from(&self, start: &str) -> impl Iterator<Item = (&str, FileKind)> {
        let start_index =
            self.entries.partition_point(|(range, _)| &self.names[range.clone()] < start);
        (start_index..).map_while(|index| self.get(index))
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&str, FileKind) -> bool) {
        self.entries.retain(|(range, kind)| keep(&self.names[range.clone()], *kind));
    }

    /// Returns the host memory that the listing occupies, in bytes.
    pub fn get_memory_size(&self) -> usize {
        self.names.len() + size_of_val(self.entries.as_slice())
    }

    pub fn push(&mut self, name: &str, kind: FileKind) {
        self.entries.push((self.names.len()..self.names.len() + name.len(), kind));
        self.names.push_str(name);
    }

    /// The first bytes of a name, as one integer, decide most comparisons in one instruction.
    pub(super) fn sort(&mut self) {
        self.entries.sort_by_cached_key(|(range, _)| {
            let name = &self.names.as_bytes()[range.clone()];
            let mut prefix = [0; size_of::<u128>()];
            let prefix_length = name.len().min(prefix.len());
            prefix[..prefix_length].copy_from_slice(&name[..prefix_length]);
            (u128::from_be_bytes(prefix), name)
        });
    }
}
