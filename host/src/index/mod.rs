//! The search index, which rules files out so that a tool need not read them.
//!
//! It has two independent parts, and a query is correct without either.
//!
//! - The `store` maps the key of a file's version to its `grams`, in `segment` files. A changed file
//!   has another key, so the store can lack a file but cannot be wrong about one.
//! - The `tree` caches the listings and keys of watched directories, which otherwise take a `stat`
//!   for each file and query.
//!
//! A [`Selection`] evaluates one query. What it found missing is added in the `background`.
//! `guard::candidates` applies a tool's rights, of which this module knows nothing.

mod background;
mod cached_directory;
mod compaction;
mod content;
mod coverage;
mod grams;
mod indexer;
mod inputs;
mod outline;
mod postings;
mod query;
mod segment;
mod segment_builder;
mod selection;
mod snapshot;
mod state;
mod store;
mod tree;
mod update;
mod watch_budget;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use file_manager_policy::RootPath;
use parking_lot::Mutex;

use self::background::UpdateQueue;
pub use self::cached_directory::{CachedDirectory, CachedEntry, EntryDetail, Slot, Subdirectory};
pub use self::indexer::ProgressCallback;
pub use self::inputs::{Conversion, ConversionSource, Inputs};
pub use self::selection::{Candidate, Condition, Selection};
pub use self::snapshot::{DocumentId, Snapshot};
use self::state::State;
use self::store::Store;
pub use self::tree::Tree;
use self::update::{Request, Updater};
use crate::fs::DirectoryCache;
use crate::roots::Roots;

/// By root index.
pub type Indexes = Arc<[Arc<RootIndex>]>;

/// The index of one root.
pub struct RootIndex {
    roots: Arc<Roots>,
    root: RootPath,
    store: Store,
    watch_directory: PathBuf,
    state: Mutex<State>,
    queue: Mutex<UpdateQueue>,
}

/// Creates an index for each root, beneath `index_directory`. Accesses no file.
pub fn create_indexes(index_directory: &Path, roots: &Arc<Roots>) -> Indexes {
    let create_index = |root_index: usize| RootIndex {
        roots: roots.clone(),
        root: RootPath::root(root_index),
        store: Store::new(index_directory, &roots[root_index].path),
        watch_directory: index_directory.join("watches"),
        state: Mutex::default(),
        queue: Mutex::default(),
    };
    (0..roots.len()).map(create_index).map(Arc::new).collect()
}

impl RootIndex {
    pub fn directory(&self) -> &Path {
        &self.store.directory
    }

    /// Returns whether the root is on a filesystem whose files can be indexed.
    pub fn is_supported(&self) -> bool {
        self.open_root().is_ok_and(|root| root.preopen().reports_all_changes())
    }

    /// Returns what is stored now.
    pub fn load_snapshot(&self) -> Arc<Snapshot> {
        let mut state = self.state.lock();
        state.reload_snapshot(&self.store);
        state.snapshot.clone()
    }

    /// Indexes the whole root now, and watches nothing.
    ///
    /// # Errors
    ///
    /// If the root cannot be opened, or the store cannot be written.
    pub fn build(
        &self,
        inputs: Inputs,
        includes_ignored: bool,
        report_progress: ProgressCallback,
    ) -> io::Result<()> {
        self.load_snapshot();
        let directories = coverage::list_directories(self, &inputs, includes_ignored)?;
        let request = Request {
            inputs,
            directories: directories.into_iter().map(|path| (path, true)).collect(),
        };
        let paths = Updater::read_directories(self, &request)?;
        Updater::default().index_files(self, &request.inputs, paths, report_progress)
    }

    /// Removes the store. A running server builds it again when a search finds a file changed.
    ///
    /// # Errors
    ///
    /// If a file cannot be removed.
    pub fn clear(&self) -> io::Result<()> {
        self.store.clear()
    }

    fn open_root(&self) -> io::Result<DirectoryCache> {
        self.roots[self.root.root_index()].preopen(false).map(DirectoryCache::new)
    }
}
