use file_manager_sdk::host::listings::ListingPart;

use super::Selection;
use crate::fs;

/// Has the signature of [`fs::list_directory_from`].
pub type ListDirectory = dyn Fn(&str, &str) -> fs::Result<ListingPart>;

/// Selects the entries that a walk visits.
pub struct WalkOptions {
    /// The directory to traverse.
    pub root: String,
    /// 1 visits only the direct children of `root`.
    pub max_depth: u32,
    pub selection: Selection,
    pub ignore_mode: IgnoreMode,
    /// Counts each symlink as skipped, since a walk does not follow it.
    pub reports_symlinks: bool,
    /// The source of the entries. [`Self::with_index`] replaces it.
    pub list_directory: Box<ListDirectory>,
}

impl WalkOptions {
    /// Selects every descendant of `root`.
    pub fn new(root: &str) -> Self {
        Self {
            root: root.into(),
            max_depth: u32::MAX,
            selection: Selection::default(),
            ignore_mode: IgnoreMode::Disabled,
            reports_symlinks: false,
            list_directory: Box::new(fs::list_directory_from),
        }
    }
}

/// How a walk treats version control metadata, `node_modules`, and entries that match ignore rules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IgnoreMode {
    Disabled,
    /// Skips version control metadata, and nothing else.
    SkipVersionControl,
    /// Visits an ignored entry, but does not descend into it.
    SkipContents,
    /// Neither visits nor descends into an ignored entry.
    SkipEntries,
}

impl IgnoreMode {
    /// Applies a tool's `include_ignored` argument.
    #[must_use]
    pub fn disable_if(self, include_ignored: bool) -> Self {
        if include_ignored { Self::Disabled } else { self }
    }
}
