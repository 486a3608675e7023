//! Observes the search index through the probe and the cache directory.

use std::fs;
use std::path::PathBuf;

use super::{Client, TestEnv, wait_until};

impl TestEnv {
    /// Builds the index until it holds `file_count` files. One that was just written is left out.
    #[track_caller]
    pub fn build_index(&self, file_count: usize) {
        wait_until(&format!("an index of {file_count} files"), || {
            let output = self.run(["index", "--build"]).expect_success();
            output.contains(&format!(" {file_count} file versions"))
        });
    }

    pub fn list_segments(&self) -> Vec<PathBuf> {
        let stores = fs::read_dir(self.home.join("cache/index")).into_iter().flatten().flatten();
        let entries = stores.flat_map(|store| fs::read_dir(store.path())).flatten().flatten();
        let paths = entries.map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|suffix| suffix == "segment")).collect()
    }
}

impl Client {
    /// Waits until the probe's listing of `path` for `regex` is `expected`, in packed form.
    #[track_caller]
    pub fn wait_for_candidates(&mut self, regex: &str, path: &str, expected: &str) {
        wait_until(&format!("the candidates {expected:?} in {path}"), || {
            self.probe(&format!("candidates {regex} {path}")) == expected
        });
    }
}
