//! Everything other than the files themselves that decides what the index holds.

use std::io;
use std::sync::Arc;

use file_manager_policy::{Authorizer, FileKind, RootPath, Target};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::segment::FileKey;
use crate::fs::{ContentVersion, File};

/// What a search reads in place of a file's own bytes.
pub enum Conversion {
    /// No extractor makes text of the file.
    None,
    Text(Vec<u8>),
    /// A search reports something about the file whether or not it matches.
    Incomplete,
    /// No search has converted this version of the file yet.
    NotCached,
}

/// Implemented by the runtime, which this layer cannot import. It never runs an extractor.
pub trait ConversionSource: Send + Sync {
    /// Returns the digests of the enabled extractors.
    fn describe_extractors(&self) -> String;

    /// Looks up `file`, which is named `name`.
    fn find_conversion(&self, name: &str, file: &File) -> io::Result<Conversion>;
}

#[derive(Clone)]
pub struct Inputs {
    /// Only its deny rules matter, which are the same for every tool.
    authorizer: Arc<Authorizer>,
    pub(super) conversions: Arc<dyn ConversionSource>,
    key_seed: u64,
}

impl Inputs {
    /// `authorizer` must know the protected symlinks.
    pub fn new(authorizer: Arc<Authorizer>, conversions: Arc<dyn ConversionSource>) -> Self {
        // Case folding depends on the Unicode tables of the build.
        let build = (env!("CARGO_PKG_VERSION"), char::UNICODE_VERSION);
        let description = format!("{build:?} {}", conversions.describe_extractors());
        Self { authorizer, conversions, key_seed: xxh3_64(description.as_bytes()) }
    }

    pub(super) fn is_equivalent(&self, other: &Self) -> bool {
        self.key_seed == other.key_seed
            && self.authorizer.policy().protects_same_paths(other.authorizer.policy())
    }

    /// A protected file is never opened, and has no key.
    pub(super) fn is_protected(&self, path: &RootPath) -> bool {
        self.authorizer.is_protected(Target::existing(path, FileKind::File))
    }

    /// Includes the `name`, because its extension selects the extractor.
    pub(super) fn compute_key(&self, name: &str, version: &ContentVersion) -> FileKey {
        let name_hash = xxh3_64_with_seed(name.as_bytes(), self.key_seed);
        FileKey(xxh3_64_with_seed(version.to_bytes().as_flattened(), name_hash).to_le_bytes())
    }
}
