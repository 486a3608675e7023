//! Why a file operation failed.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use file_manager_policy::{Action, Denial, RootPath, join_paths};

use crate::audit::DenialRecord;
use crate::history;
use crate::roots::Roots;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The policy denied the operation.
    #[error("{}", .0.reason)]
    Denied(Denial),
    /// wasmtime-wasi refused `path`, which the tool gave relative to `base`.
    #[error("{escape}")]
    RefusedByRuntime { base: RootPath, path: String, escape: Escape },
    /// The guard offers this to no tool, whatever its rights.
    #[error("{reason}")]
    Unsupported { path: RootPath, reason: Unsupported },
    /// The history refused to make the change.
    #[error("{cause}")]
    NotRecorded { path: RootPath, cause: history::Error },
    #[error("it does not exist")]
    NotFound { path: RootPath },
    /// `link` was followed, and `target` is the first missing path that it leads to.
    #[error("it is a dangling symlink")]
    DanglingSymlink { link: RootPath, target: RootPath },
    #[error("its symlinks form a loop")]
    SymlinkLoop,
    #[error(transparent)]
    Io(Arc<io::Error>),
}

/// How a path leaves its preopen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Escape {
    #[error("it leads outside the root, which the WASI runtime forbids")]
    OutsideRoot,
    #[error(
        "it passes through a symlink to an absolute path outside the root, which the WASI runtime forbids"
    )]
    AbsoluteSymlink,
}

/// What no right allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("it contains a reserved name")]
    ReservedName,
    #[error("on Windows a name cannot end with a dot or a space, or be a device name such as NUL")]
    RedirectedName,
    #[error("it is a FIFO, socket or device")]
    SpecialFile,
    #[error("it is a symlink to an absolute path outside the root, which would reveal a host path")]
    AbsoluteLinkTarget,
}

impl Error {
    /// Returns whether the tool should see "not permitted".
    pub fn is_refusal(&self) -> bool {
        !matches!(
            self,
            Self::NotFound { .. } | Self::DanglingSymlink { .. } | Self::SymlinkLoop | Self::Io(_)
        )
    }

    /// Describes a refusal for the model and the audit log. Returns `None` for any other error.
    pub fn to_denial_record(&self, roots: &Roots) -> Option<DenialRecord> {
        let (action, path) = match self {
            Self::Denied(denial) => (denial.action.to_string(), roots.format_path(&denial.path)),
            Self::RefusedByRuntime { base, path, .. } => {
                let directory = join_paths(roots.get_prefix(base.root_index()), base.as_str());
                (Action::Access.to_string(), join_paths(&directory, path))
            }
            Self::Unsupported { path, .. } => (Action::Access.to_string(), roots.format_path(path)),
            Self::NotRecorded { path, .. } => ("change".into(), roots.format_path(path)),
            Self::NotFound { .. }
            | Self::DanglingSymlink { .. }
            | Self::SymlinkLoop
            | Self::Io(_) => return None,
        };
        Some(DenialRecord { action, path, reason: self.to_string() })
    }

    pub(super) fn from_history_error(path: &RootPath, error: history::Error) -> Self {
        match error {
            history::Error::Io(error) => Self::Io(error),
            cause => Self::NotRecorded { path: path.clone(), cause },
        }
    }
}

impl From<Denial> for Error {
    fn from(denial: Denial) -> Self {
        Self::Denied(denial)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error.into())
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        io::Error::from(kind).into()
    }
}
