//! Why a change or an undo was not made. The model receives these texts.

use std::io;
use std::sync::Arc;

use crate::text::format_size;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// It can be cloned because a transaction both returns its first write error and keeps it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The filesystem's answer to the operation that the tool requested.
    #[error(transparent)]
    Io(Arc<io::Error>),
    #[error("the change cannot be recorded in the history, so it is not made: {0}")]
    LogWriteFailed(Arc<io::Error>),
    #[error("the audit log cannot be written, so the change is not made: {0}")]
    AuditFailed(Arc<io::Error>),
    #[error("it would have to be copied to another filesystem, and a call may write at most {}", format_size(*limit_bytes))]
    BackupTooLarge { limit_bytes: u64 },
    #[error("it cannot be copied to or from the history, which is on another filesystem: {0}")]
    BackupFailed(Arc<io::Error>),
    #[error("another filesystem is mounted at {path}; unmount it first")]
    ContainsMountPoint { path: String },
    #[error("a call may write at most {}", format_size(*limit_bytes))]
    WriteLimitExceeded { limit_bytes: u64 },
    #[error("another program changed {path} during the call, and its change was kept")]
    Conflict { path: String },
    #[error("the file has no write permission")]
    ReadOnlyFile,
    #[error("its root is read-only")]
    RootNotLocked,
    #[error("this instance can only read")]
    NoTransaction,
    /// The error that made a transaction fail, with the path that it concerns.
    #[error("cannot write {path}: {cause}")]
    WriteFailed { path: String, cause: Box<Error> },
    #[error(transparent)]
    Undo(#[from] UndoError),
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum UndoError {
    #[error("there is nothing to undo")]
    NothingToUndo,
    #[error(
        "there is nothing to undo among this client's calls. Another client's call needs its id"
    )]
    NothingToUndoForClient,
    #[error("this directory's history has no call {0:?}")]
    UnknownCall(String),
    #[error("no call has changed files since then")]
    NoCallsSince,
    #[error(
        "`since` is {0:?}; expected a call's id, `start`, a duration such as 30m, or an RFC 3339 time"
    )]
    InvalidSince(String),
    #[error(
        "this client has changed nothing yet. To revert the previous client's calls, pass `since` {0}"
    )]
    OtherClient(String),
    #[error("{0} is already undone")]
    AlreadyUndone(String),
    #[error(
        "{0} has been changed since, and undoing would lose that. If a later call changed it, \
         undo that first. `force` undoes anyway, and keeps the changed version in the history"
    )]
    ChangedSince(String),
    #[error("the directory {0} no longer exists. Restore it first, or use `force`")]
    DirectoryMissing(String),
    #[error(
        "the backup of {0} was pruned from the history. An earlier call can still be undone by its id"
    )]
    BackupPruned(String),
    #[error("an undo must be the first change of its call")]
    NotFirstChange,
    #[error("that call cannot be undone by this tool")]
    Denied,
}

impl Error {
    pub(super) fn from_log_error(error: io::Error) -> Self {
        Self::LogWriteFailed(error.into())
    }

    pub(super) fn has_io_kind(&self, kind: io::ErrorKind) -> bool {
        matches!(self, Self::Io(error) if error.kind() == kind)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error.into())
    }
}

impl From<io::ErrorKind> for Error {
    fn from(kind: io::ErrorKind) -> Self {
        io::Error::from(kind).into()
    }
}
