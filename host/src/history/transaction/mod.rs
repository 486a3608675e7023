//! The changes of one call. Each layer uses only those listed after it.
//!
//! | Module | Job |
//! |---|---|
//! | `owner` | [`Transaction`], which the dispatcher commits or rolls back |
//! | `handle` | what the guard borrows: [`TransactionHandle`] and [`WritableFile`] |
//! | `undo` | plans and applies the inverse steps of a past call |
//! | `state` | performs an authorized operation, and remembers the first failed write |
//! | `staged_files` | the files that are open for writing |
//! | `tree` | changes to names, modes and times, and the write limit |
//! | `conflicts` | what the call has read and created |
//! | `journal` | logs each step, then applies it |

mod conflicts;
mod handle;
mod journal;
mod owner;
mod path_map;
mod staged_files;
mod state;
mod tree;
mod undo;

pub use self::handle::{TransactionHandle, WritableFile};
pub use self::journal::TransactionOptions;
pub use self::owner::{CommitError, CommitReport, RollbackReport, Transaction};
pub use self::undo::UndoStep;
