//! Decides which tool may perform which operation on which path.
//!
//! This crate performs no I/O: the caller describes each path, and gets a decision. It only
//! narrows the WASI sandbox. Keeping a tool inside a root is the job of wasmtime-wasi, and a
//! [`RootPath`] cannot even name anything outside one.
//!
//! # Threat model
//!
//! The model, every tool, and the names and symlinks in a root are untrusted. The user, their
//! config and grants, and the caller's description of a path are trusted.
//!
//! # The decision
//!
//! ```text
//! effective rights = requested by the tool ∩ granted by the user − deny rules
//! ```
//!
//! [`EffectiveRights`] is the intersection, and a [`Policy`] holds the [`DenyRule`]s and reserved
//! paths that bind every tool. An [`Authorizer`] combines the two for one tool.
//! [`Authorizer::authorize`] is the only source of an [`Authorized`], without which the history
//! changes no file.
//!
//! | [`Operation`] | Required right | Further conditions |
//! |---|---|---|
//! | `Stat` | any right; none for a directory | no deny rule hides the path |
//! | `List` | `list`, on any path | as `Stat` |
//! | `ListEntry` | `list`; none for a directory | as `Stat` |
//! | `Read` | `read` | |
//! | `Write` | `create` for a new file, otherwise `modify` | |
//! | `CreateDirectory` | `create` | |
//! | `CreateLink` | never allowed | |
//! | `CopySymlink` | `read` on the source; as `Write` on the copy | the name does not shadow a protected directory |
//! | `SetMode` | none beyond `Stat` | the call created or is rewriting the entry |
//! | `SetTimes` | `modify` | |
//! | `Delete` | `delete` | no reserved path is inside |
//! | `DeleteTree` | `delete`, on every descendant too | no descendant loses a protection that depends on its location |
//! | `Rename` | `move` on both paths; `modify` to replace | every moved entry keeps its deny rules and gains no right |
//! | `SeeChange` | `undo` | |
//! | `Undo`, `UndoRename`, `UndoCreateTree` | `undo` | the deny rules and conditions of the same change outside an undo |
//!
//! A right must cover the real path and every alias through which it was reached. `create` stands
//! in for the other rights on an entry that the same call created.

mod authorizer;
mod denial;
mod deny_rules;
mod glob_list;
mod grants;
mod operation;
mod path_aliases;
mod policy;
mod reserved_paths;
mod rights;
mod root_path;

pub use authorizer::{Authorized, Authorizer};
pub use denial::{Action, Denial, DenialReason};
pub use deny_rules::{CustomRule, DenyRule, DenySettings};
pub use glob_list::{GlobError, GlobList};
pub use grants::{Grant, GrantStatus, Grants, PendingReason};
pub use operation::{Descendant, ListDescendants, Operation, Provenance, Target};
pub use path_aliases::FoldedPath;
pub use policy::{Policy, RootPolicy};
pub use reserved_paths::STAGED_PREFIX;
pub use rights::{EffectiveRights, Right, RightSet};
pub use root_path::{FileKind, InvalidPath, RootPath, join_paths, split_path, strip_directory};
