//! Layer 1 of the containment: file access through wasmtime-wasi.
//!
//! A [`Directory`] is either a preopen, or was issued by wasmtime-wasi's `open-at` beneath one and
//! has inherited its permissions. An [`Entry`] is one name in such a directory. Every operation
//! that WASI defines is performed by wasmtime-wasi (`wasi.rs`), which refuses a path that leaves
//! the handle and any change through a read-only preopen.
//!
//! What WASI lacks is in `extensions.rs`. Each of those operations takes one name on a handle that
//! wasmtime-wasi issued, and changes something only if wasmtime-wasi reports it as writable.
//!
//! No operation here follows a symlink. What differs between operating systems is in [`platform`].

mod atomic_write;
mod checksummed;
mod content_version;
mod copy;
mod directory;
mod directory_cache;
mod entry;
mod extensions;
mod file;
mod metadata;
pub mod platform;
mod remove;
mod symlink_cache;
mod sync_batch;
mod temporary;
mod wasi;

pub use atomic_write::{open_or_create, write_atomically};
pub use checksummed::{compute_checksum, read_checksummed};
pub use content_version::ContentVersion;
pub use copy::{Interrupt, OpenWriters};
pub use directory::Directory;
pub use directory_cache::DirectoryCache;
pub use entry::{Entry, OpenMode};
pub use file::File;
pub use metadata::{FileId, FileIdentity, Metadata, Stat, UnixNanoseconds};
pub use symlink_cache::SymlinkCache;
pub use sync_batch::SyncBatch;
pub use temporary::{TemporaryDirectory, TemporaryFile, remove_abandoned_directories};
pub use wasi::WasiError;

#[cfg(test)]
mod tests;
