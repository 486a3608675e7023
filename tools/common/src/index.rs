//! Narrows a walk to the entries that the host's search index cannot rule out.

pub use file_manager_sdk::host::index::Condition;
use file_manager_sdk::host::index::{self, Query};

use crate::fs;
use crate::walk::{IGNORE_SOURCE_NAMES, IgnoreMode, WalkOptions};

impl WalkOptions {
    /// Lets the walk omit entries that cannot satisfy `condition`. It may still visit some of them,
    /// so the caller must test each entry. Set `ignore_mode` before calling this.
    #[must_use]
    pub fn with_index(self, condition: Condition) -> Self {
        let retained_names = match self.ignore_mode {
            IgnoreMode::Disabled | IgnoreMode::SkipVersionControl => Vec::new(),
            IgnoreMode::SkipContents | IgnoreMode::SkipEntries => {
                IGNORE_SOURCE_NAMES.map(String::from).into()
            }
        };
        let query = Query { condition, retained_names };
        let list_directory = move |path: &str, start: &str| {
            if fs::is_virtual_root(path) {
                return fs::list_directory_from(path, start);
            }
            index::list_candidates(&query, path, start)
                .map_err(|failure| fs::Error::new(path, failure))
        };
        Self { list_directory: Box::new(list_directory), ..self }
    }
}
