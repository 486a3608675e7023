//! Layer 2 of the containment: narrows the WASI sandbox to what the policy allows.
//!
//! Every operation takes the same three steps.
//!
//! 1. `resolve` finds the real path behind a tool's path, on handles that wasmtime-wasi issues.
//! 2. The policy's `authorize` decides on that path and on every alias that led to it.
//!    `protected_links` and `content` supply what it needs to know beyond the path.
//! 3. `open`, `list` and `candidates` read through [`crate::fs`]. `mutate` and `undo` pass the resulting
//!    `Authorized` to the call's transaction, which accepts no change without one.
//!
//! The guard returns errors that carry their data. `runtime::imports` exposes it as
//! `wasi:filesystem`, and records those errors in the call's [`AccessLog`].

mod access_log;
mod candidates;
mod changes;
mod content;
mod context;
mod error;
mod find;
mod list;
mod listing;
mod mutate;
mod open;
mod protected_links;
mod resolve;
mod spelling;
mod state;
mod undo;

pub use self::access_log::{AccessLog, Walk};
pub use self::candidates::CandidateQuery;
pub use self::changes::ReadableChanges;
pub use self::context::{CallContext, Preopens};
pub use self::error::{Error, Escape, Result, Unsupported};
pub use self::list::ListingEnd;
pub use self::listing::Listing;
pub use self::open::{Content, OpenHandle, OpenOptions};
pub use self::resolve::{AliasedPath, FollowSymlinks, ResolvedPath};
pub use self::state::Guard;
pub use self::undo::{UndoOptions, UndoReport};

#[cfg(test)]
mod tests;
