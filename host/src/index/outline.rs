//! Summarizes the cached directories, so that a query rules most of them out without reading their
//! entries. It may keep a directory that has no candidate, but never rules out one that has.

use file_manager_policy::FileKind;
use fixedbitset::FixedBitSet;
use memchr::memmem::Finder;

use super::cached_directory::{CachedDirectory, EntryDetail, Slot, Subdirectory};
use super::segment::ContentKind;
use super::selection::Condition;
use crate::fs::FileId;

#[derive(Default)]
pub struct Outline {
    /// By slot. That of a directory is less than those of its subdirectories.
    summaries: Vec<Option<Summary>>,
    /// By document number: the directory that last had the document.
    document_slots: Vec<Option<Slot>>,
}

struct Summary {
    id: FileId,
    subdirectories: Vec<Subdirectory>,
    /// In lower case, each followed by a slash.
    names: String,
    /// It has an entry that no name rules out.
    matches_any_name: bool,
    /// It has an entry that no content rules out.
    matches_any_content: bool,
    has_converted_file: bool,
}

impl Outline {
    pub fn insert(&mut self, slot: Slot, directory: &CachedDirectory) {
        let mut summary = Summary {
            id: directory.id,
            subdirectories: Vec::new(),
            names: directory.entries.iter().flat_map(|entry| [&entry.name, "/"]).collect(),
            matches_any_name: false,
            matches_any_content: !directory.has_keys,
            has_converted_file: false,
        };
        let mut is_always_listed = directory.non_utf8_count > 0;
        for entry in &directory.entries {
            match entry.detail {
                EntryDetail::Directory(Some(subdirectory)) => {
                    summary.subdirectories.push(subdirectory)
                }
                EntryDetail::Directory(None) | EntryDetail::Other(FileKind::Symlink) => {
                    is_always_listed = true
                }
                EntryDetail::File { document: Some(document), .. }
                    if matches!(document.kind, ContentKind::Text | ContentKind::Converted) =>
                {
                    summary.has_converted_file |= document.kind == ContentKind::Converted;
                    summary.matches_any_content |= !self.claim_document(document.number, slot);
                }
                EntryDetail::File { .. } | EntryDetail::Other(_) => {
                    summary.matches_any_content = true
                }
            }
        }
        summary.names.make_ascii_lowercase();
        summary.matches_any_name = is_always_listed || !summary.names.is_ascii();
        summary.matches_any_content |= is_always_listed;
        *get_or_extend(&mut self.summaries, slot) = Some(summary);
    }

    pub fn remove(&mut self, slot: Slot) {
        *get_or_extend(&mut self.summaries, slot) = None;
    }

    /// Returns false if another directory has the document too, as a hard link.
    fn claim_document(&mut self, number: u32, slot: Slot) -> bool {
        let owner = get_or_extend(&mut self.document_slots, number);
        let is_other_directory = |other: Slot| {
            other != slot && self.summaries.get(other as usize).is_some_and(Option::is_some)
        };
        if owner.is_some_and(is_other_directory) {
            return false;
        }
        *owner = Some(slot);
        true
    }

    /// Returns the slots of the directories that have no candidate at any depth.
    pub fn rule_out(&self, condition: &Condition, matching_documents: &FixedBitSet) -> FixedBitSet {
        match condition {
            Condition::Name(text) if text.is_ascii() => {
                let text = text.to_ascii_lowercase();
                let finder = Finder::new(&text);
                self.rule_out_unless(|_, summary| {
                    summary.matches_any_name || finder.find(summary.names.as_bytes()).is_some()
                })
            }
            Condition::Name(_) => FixedBitSet::new(),
            Condition::Content { converts_documents, .. } => {
                let mut matching_slots = FixedBitSet::with_capacity(self.summaries.len());
                let slots = matching_documents
                    .ones()
                    .filter_map(|number| *self.document_slots.get(number)?);
                matching_slots.extend(slots.map(|slot| slot as usize));
                self.rule_out_unless(|slot, summary| {
                    summary.matches_any_content
                        || matching_slots.contains(slot)
                        || (summary.has_converted_file && !converts_documents)
                })
            }
        }
    }

    fn rule_out_unless(&self, has_candidate: impl Fn(usize, &Summary) -> bool) -> FixedBitSet {
        let mut ruled_out = FixedBitSet::with_capacity(self.summaries.len());
        for (slot, summary) in self.summaries.iter().enumerate().rev() {
            let is_ruled_out = |&Subdirectory { slot, id }: &Subdirectory| {
                ruled_out.contains(slot as usize)
                    && self.summaries[slot as usize]
                        .as_ref()
                        .is_some_and(|summary| summary.id == id)
            };
            if let Some(summary) = summary
                && summary.subdirectories.iter().all(is_ruled_out)
                && !has_candidate(slot, summary)
            {
                ruled_out.insert(slot);
            }
        }
        ruled_out
    }
}

fn get_or_extend<T>(items: &mut Vec<Option<T>>, index: u32) -> &mut Option<T> {
    items.resize_with(items.len().max(index as usize + 1), || None);
    &mut items[index as usize]
}
