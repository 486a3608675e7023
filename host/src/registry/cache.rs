//! An on-disk cache of compilation results. A corrupt entry is a miss.

use std::path::PathBuf;
use std::sync::Once;
use std::time::Duration;
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::fs::{compute_checksum, open_or_create, read_checksummed, write_atomically};
use crate::runtime::{self, CompiledComponent, ComponentError};

const MAX_UNUSED_ENTRY_AGE: Duration = Duration::from_hours(30 * 24);

#[derive(Clone, Copy)]
pub(super) enum EntryKind {
    /// Machine code, keyed by the component's digest.
    CompiledCode,
    /// The validated manifest of a drop-in tool, keyed by the component's digest.
    Manifest,
    /// Likewise, of a drop-in extractor.
    ExtractorManifest,
    /// The digest of a plugin file or its error message, keyed by the file's cache key.
    LoadResult,
    /// The message of a `describe` that timed out, keyed likewise. It is separate from
    /// `LoadResult` because the cause may be system load, so the file is retried.
    DescribeTimeout,
}

impl EntryKind {
    fn extension(self) -> &'static str {
        match self {
            Self::CompiledCode => {
                if runtime::is_compact_layout() {
                    "compact-cwasm"
                } else {
                    "cwasm"
                }
            }
            Self::Manifest => "manifest",
            Self::ExtractorManifest => "extractor-manifest",
            Self::LoadResult => "load-result",
            Self::DescribeTimeout => "describe-timeout",
        }
    }
}

/// Returns the SHA-256 of `bytes` in hexadecimal.
pub fn compute_digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[derive(Clone)]
pub(super) struct Cache {
    directory: PathBuf,
}

impl Cache {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    fn get_entry_path(&self, key: &str, kind: EntryKind) -> PathBuf {
        self.directory.join(format!("{key}-{}.{}", env!("CARGO_PKG_VERSION"), kind.extension()))
    }

    fn get(&self, key: &str, kind: EntryKind) -> Option<Vec<u8>> {
        read_checksummed(&self.get_entry_path(key, kind))
    }

    /// Does not verify the entry.
    pub fn has_machine_code(&self, digest: &str) -> bool {
        self.get_entry_path(digest, EntryKind::CompiledCode).exists()
    }

    #[expect(unsafe_code, reason = "wasmtime cannot validate machine code")]
    pub fn get_machine_code(&self, digest: &str) -> Option<CompiledComponent> {
        let serialized = self.get(digest, EntryKind::CompiledCode)?;
        // SAFETY: only this server writes the cache, which is private to the user and inaccessible
        // to tools, and the entry has passed its checksum.
        unsafe { CompiledComponent::deserialize(&serialized) }.ok()
    }

    pub fn compile_and_store(
        &self,
        digest: &str,
        wasm: &[u8],
    ) -> Result<CompiledComponent, ComponentError> {
        CompiledComponent::compile(wasm, |code| _ = self.put(digest, EntryKind::CompiledCode, code))
    }

    /// Opens the file that the background compiler locks. Fails if the cache is not writable.
    pub fn open_compiler_lock(&self) -> io::Result<fs::File> {
        open_or_create(&self.directory.join("compiler.lock"))
    }

    /// Returns whether the entry was stored. The server also works without a writable cache.
    pub fn put(&self, key: &str, kind: EntryKind, content: &[u8]) -> bool {
        static LOG_WARNING: Once = Once::new();
        let checksum = compute_checksum(&[content]);
        let result = write_atomically(&self.get_entry_path(key, kind), &[content, &checksum]);
        if let Err(error) = &result {
            let directory = self.directory.display();
            LOG_WARNING.call_once(|| {
                tracing::warn!("cannot write to {directory}, so each start will be slow: {error}");
            });
        }
        result.is_ok()
    }

    pub fn get_json<T: DeserializeOwned>(&self, key: &str, kind: EntryKind) -> Option<T> {
        serde_json::from_slice(&self.get(key, kind)?).ok()
    }

    pub fn put_json(&self, key: &str, kind: EntryKind, value: &impl Serialize) {
        self.put(key, kind, &serde_json::to_vec(value).expect("a cache entry is serializable"));
    }

    /// Removes expired entries, except those whose key is in `keys_in_use`.
    pub fn remove_expired(&self, keys_in_use: &[&str]) {
        let Ok(entries) = fs::read_dir(&self.directory) else { return };
        for entry in entries.flatten() {
            let file_name = entry.file_name();
            if keys_in_use.iter().any(|key| file_name.to_string_lossy().starts_with(key)) {
                continue;
            }
            let Ok(modified) = entry.metadata().and_then(|metadata| metadata.modified()) else {
                continue;
            };
            if modified.elapsed().is_ok_and(|age| age > MAX_UNUSED_ENTRY_AGE) {
                _ = fs::remove_file(entry.path());
            }
        }
    }
}
