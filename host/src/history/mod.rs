//! Makes every writing call a transaction, and keeps it so that it can be undone.
//!
//! A [`Transaction`] changes files through [`Step`]s, each of which has an inverse. A step is
//! appended to the root's log before it is applied, so one mechanism serves the rollback of a failed
//! call, the recovery of a crashed one, and `undo`. What a step replaces or removes becomes a backup
//! beside the log. A file that a tool is writing is staged under a hidden name until it is complete.
//!
//! This module decides nothing about rights: every change requires the policy's `Authorized`.
//! `docs/architecture.md` describes the stored format, the locks and recovery.

mod backup_store;
mod client;
mod content;
mod durability;
mod error;
mod lock;
pub mod log;
mod net_change;
mod ownership;
mod path_map;
mod query;
mod retention;
mod rollback;
mod root_history;
mod selection;
mod step;
mod store;
mod transaction;

pub use self::client::Client;
pub use self::durability::sync_before_exit;
pub use self::error::{Error, Result, UndoError};
pub use self::log::format::{CallId, Step};
pub use self::net_change::{ContentReader, FileChange, FileVersion, NetChanges};
pub use self::query::HistoryEntry;
pub use self::retention::{Retention, RetentionNotice};
pub use self::rollback::{Leftover, LeftoverReason};
pub use self::selection::{CallRange, Selection, parse_time};
pub use self::step::{Change, ChangeKind, NoOpReason, is_case_only_rename};
pub use self::store::{History, WriteLock};
pub use self::transaction::{
    CommitError, CommitReport, RollbackReport, Transaction, TransactionHandle, TransactionOptions,
    UndoPlan, UndoRequest, WritableFile,
};
