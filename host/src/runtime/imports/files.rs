//! The `files` interface: the operations that `wasi:filesystem` lacks.

use std::io::ErrorKind;

use file_manager_policy::FileKind;

use crate::executor::yield_to_blocking_thread;
use crate::fs::WasiError;
use crate::guard::{self, FollowSymlinks, Guard};
use crate::runtime::bindings::files;
use crate::runtime::state::StoreState;

impl StoreState {
    /// Runs `operation`, and records its error for the reply and the audit log.
    pub(super) fn call_guard<T>(
        &self,
        operation: impl FnOnce(&Guard) -> guard::Result<T>,
    ) -> Result<T, files::Failure> {
        operation(&self.guard).map_err(|error| {
            self.guard.context().record_error(&error);
            match error {
                guard::Error::NotFound { .. } => files::Failure::Missing,
                guard::Error::Io(error) if error.kind() == ErrorKind::NotFound => {
                    files::Failure::Missing
                }
                guard::Error::Io(error) if WasiError::is_not_permitted(&error) => {
                    files::Failure::Refused
                }
                error if error.is_refusal() => files::Failure::Refused,
                error => files::Failure::Other(error.to_string()),
            }
        })
    }
}

/// Appends one entry in the form of `listing.entries`.
pub(super) fn pack_entry(entries: &mut String, name: &str, kind: FileKind) {
    let kind_letter = match kind {
        FileKind::File => "f",
        FileKind::Directory => "d",
        FileKind::Symlink => "l",
        FileKind::Special => "o",
    };
    entries.extend([kind_letter, name, "/"]);
}

impl files::Host for StoreState {
    fn entries(&mut self, path: String) -> Result<files::Listing, files::Failure> {
        let listing = self.call_guard(|guard| {
            guard.list_directory(&guard.resolve_sandbox_path(&path, FollowSymlinks::Yes)?)
        })?;
        let mut entries = String::with_capacity(listing.get_memory_size());
        for (name, kind) in listing.iter() {
            pack_entry(&mut entries, name, kind);
        }
        Ok(files::Listing { entries, unnamed: listing.non_utf8_count })
    }

    fn is_protected(&mut self, path: String) -> bool {
        self.guard.is_protected(&path)
    }

    fn mode(&mut self, path: String) -> Result<u32, files::Failure> {
        self.call_guard(|guard| {
            guard.get_mode(&guard.resolve_sandbox_path(&path, FollowSymlinks::No)?)
        })
    }

    fn copy_mode(&mut self, source: String, destination: String) -> Result<(), files::Failure> {
        self.call_guard(|guard| {
            let resolve = |path| guard.resolve_sandbox_path(path, FollowSymlinks::Yes);
            guard.copy_mode(&resolve(&source)?, &resolve(&destination)?)
        })
    }

    fn copy_symlink(&mut self, source: String, destination: String) -> Result<(), files::Failure> {
        self.call_guard(|guard| {
            let resolve = |path| guard.resolve_sandbox_path(path, FollowSymlinks::No);
            guard.copy_symlink(&resolve(&source)?, &resolve(&destination)?)
        })
    }

    async fn remove_tree(&mut self, path: String) -> Result<(), files::Failure> {
        yield_to_blocking_thread().await;
        self.call_guard(|guard| {
            guard.remove_tree(&guard.resolve_sandbox_path(&path, FollowSymlinks::No)?)
        })
    }
}
