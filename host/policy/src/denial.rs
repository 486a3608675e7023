//! Why an operation is not allowed. The model and the audit log receive these texts.

use std::fmt;

use crate::{Remedy, Right, RootPath};

/// A refused operation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial {
    pub action: Action,
    /// The path as the tool wrote it, or the descendant that caused the denial.
    pub path: RootPath,
    pub reason: DenialReason,
    /// `None` unless a deny rule is the reason.
    pub remedy: Option<Remedy>,
}

impl Denial {
    /// Returns a denial without a remedy.
    pub fn new(action: Action, path: &RootPath, reason: DenialReason) -> Self {
        Self { action, path: path.clone(), reason, remedy: None }
    }
}

/// The verb in "Refused to … PATH".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Exercising a right.
    Use(Right),
    /// Learning that the path exists.
    Access,
    Link,
    SetMode,
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Use(right) => right.as_str(),
            Self::Access => "access",
            Self::Link => "link",
            Self::SetMode => "set the mode of",
        })
    }
}

/// The check that failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DenialReason {
    #[error("this tool has no `{0}` right")]
    MissingRight(Right),
    #[error("this tool's `{right}` right covers only {scope}")]
    OutsideScope { right: Right, scope: String },
    #[error("no right of this tool covers it")]
    NotVisible,
    #[error("the `{0}` rule protects it")]
    DenyRule(String),
    #[error("config.toml is not valid, so its deny rules are unknown")]
    InvalidConfig,
    #[error("the protected symlink {0} depends on it")]
    ProtectedLink(String),
    #[error("it belongs to the server itself")]
    ReservedPath,
    #[error("its root is read-only")]
    ReadOnlyRoot,
    #[error("it is a root")]
    RootDirectory,
    #[error("that would change whether the `{0}` rule protects it")]
    WouldChangeRule(String),
    #[error("that would bring it under this tool's `{0}` right")]
    WouldGrantRight(Right),
    #[error("a symlink of that name would lead to files that the `{0}` rule protects")]
    SymlinkShadowsProtectedDirectory(String),
    #[error("a directory in it cannot be listed, so the deny rules cannot be checked")]
    UnreadableDescendants,
    #[error("no tool may create a link")]
    LinkCreation,
    #[error("a tool may set the mode only of an entry that it is writing")]
    NotWrittenByCall,
}
