//! Lists the entries of a walk, one per line, for `list-files` and `search-files`.
//!
//! A [`Lister`] selects and formats entries. In name order it is the [`Visitor`] of a search, and
//! `sorted` provides the other orders. `sizes` computes the total size of a directory.

mod sizes;
mod sorted;

use std::borrow::Cow;
use std::ops::RangeInclusive;

use file_manager_sdk::prelude::*;

use self::sizes::{DirectorySize, DirectorySizes};
use crate::format::{escape_path, format_timestamp};
use crate::fs::{self, FileKind};
use crate::search::{FilePosition, JobResult, SearchCursor, SearchPage, Visitor};
use crate::walk::{Entry, SkippedEntries};

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SortOrder {
    #[default]
    Name,
    Size,
    Modified,
}

/// Selects the entries to list. The provided methods select all.
pub trait EntryFilter {
    fn is_match(&self, _entry: &Entry) -> bool {
        true
    }

    /// Returns the range that the total size of a directory must also be in, if there is one.
    fn get_total_size_range(&self) -> Option<&RangeInclusive<u64>> {
        None
    }
}

pub struct AllEntries;

impl EntryFilter for AllEntries {}

pub struct ListFormat {
    pub order: SortOrder,
    /// Adds the size and the modification time to each line.
    pub details: bool,
    /// Shows paths relative to the root of the walk, instead of sandbox paths.
    pub has_relative_paths: bool,
}

/// One page of a listing, in any order.
pub struct ListPage {
    pub text: String,
    pub line_count: usize,
    /// Whether no entry follows the page.
    pub is_complete: bool,
    pub remarks: Vec<String>,
}

impl TryFrom<SearchPage> for ListPage {
    type Error = anyhow::Error;

    fn try_from(page: SearchPage) -> Result<Self> {
        Ok(Self {
            text: page.hits.as_text().into(),
            line_count: page.hits.len(),
            is_complete: page.next_cursor.is_none(),
            remarks: page.into_remarks()?,
        })
    }
}

pub struct Lister<F> {
    filter: F,
    format: ListFormat,
    sizes: DirectorySizes,
}

/// An entry that the filter accepted.
struct Selected {
    /// Set for a directory whose total is filtered by, sorted by or shown.
    total: Option<DirectorySize>,
}

impl<F: EntryFilter> Lister<F> {
    pub fn new(filter: F, format: ListFormat) -> Self {
        Self { filter, format, sizes: DirectorySizes::default() }
    }

    /// Returns `None` if the filter rejects `entry`. Records an incomplete total in `skipped`.
    fn select_entry(&mut self, entry: &Entry, skipped: &mut SkippedEntries) -> Option<Selected> {
        if !self.filter.is_match(entry) {
            return None;
        }
        let size_range = self.filter.get_total_size_range();
        let needs_total =
            self.format.details || self.format.order == SortOrder::Size || size_range.is_some();
        if entry.kind != FileKind::Directory || !needs_total {
            return Some(Selected { total: None });
        }
        let total = self.sizes.measure_directory(entry.path);
        if let Some(reason) = total.incomplete_reason {
            skipped.add(reason, entry.path);
        }
        let is_in_range = size_range.is_none_or(|range| range.contains(&total.bytes));
        is_in_range.then_some(Selected { total: Some(total) })
    }
}

impl ListFormat {
    fn format_path<'a>(&self, entry: &Entry<'a>) -> Cow<'a, str> {
        escape_path(if self.has_relative_paths { entry.relative_path } else { entry.path })
    }

    /// Formats the part of a line after the path: `/` for a directory, and any detail columns.
    fn format_suffix(&self, entry: &Entry, total: Option<DirectorySize>) -> Cow<'static, str> {
        let slash = if entry.kind == FileKind::Directory { "/" } else { "" };
        if !self.details {
            return slash.into();
        }
        let Ok(metadata) = fs::lstat(entry.path) else { return slash.into() };
        let size = match (entry.kind, total) {
            (_, Some(total)) => total.to_string(),
            (FileKind::File, None) => metadata.size.to_string(),
            (FileKind::Symlink, None) => "symlink".into(),
            (FileKind::Directory | FileKind::Special, None) => "-".into(),
        };
        format!("{slash}\t{size}\t{}", format_timestamp(metadata.modified)).into()
    }
}

impl<F: EntryFilter> Visitor for Lister<F> {
    fn visit_entry(&mut self, entry: &Entry, _: Option<FilePosition>, result: &mut JobResult) {
        if let Some(Selected { total }) = self.select_entry(entry, &mut result.skipped) {
            let suffix = self.format.format_suffix(entry, total);
            result.add_entry_hit(entry, &[&self.format.format_path(entry), &suffix]);
        }
        // Ends the page, so that the next call has its whole timeout for the later directories.
        if self.sizes.has_timed_out() {
            let path = entry.path.into();
            result.timeout_cursor = Some(SearchCursor { path, file_position: None });
        }
    }
}
