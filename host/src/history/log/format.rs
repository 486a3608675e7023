//! Every type that is stored in `log.jsonl`. The serialized names are released and never change.
//! A key that is added must be optional, so that every release reads every log of version 1.
//!
//! A call is a [`Marker::Begin`] line, a line for each [`Step`], and a [`Marker::End`] line.

use std::fmt;
use std::num::ParseIntError;
use std::path::PathBuf;
use std::str::FromStr;

use file_manager_policy::{FileKind, RootPath};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::fs::{Metadata, UnixNanoseconds};

pub const VERSION: u32 = 1;

/// Milliseconds since 1970, increased where necessary so that a later call has a larger ID.
/// A segment is named after a `CallId` too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CallId(u64);

impl CallId {
    pub(in crate::history) fn now() -> Self {
        Self(Timestamp::now().as_millisecond().unsigned_abs())
    }

    pub(in crate::history) fn next(self) -> Self {
        Self(self.0.saturating_add(1)).max(Self::now())
    }

    pub(in crate::history) fn elapsed(self) -> std::time::Duration {
        std::time::Duration::from_millis(Self::now().0.saturating_sub(self.0))
    }
}

impl fmt::Display for CallId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:x}", self.0)
    }
}

impl FromStr for CallId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        u64::from_str_radix(text, 16).map(Self)
    }
}

/// The first or last line of a call.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Marker {
    /// The root index of each path in the call's steps refers to `roots`.
    Begin {
        version: u32,
        id: CallId,
        time: Timestamp,
        tool: String,
        roots: Vec<PathBuf>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        client: Option<ClientLabel>,
    },
    End {
        id: CallId,
        #[serde(flatten)]
        outcome: CallOutcome,
    },
}

/// The client that made a call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClientLabel {
    /// Unique to one connection.
    pub id: String,
    /// What the client calls itself.
    pub name: String,
}

/// How a finished call relates to the others.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallOutcome {
    /// The call that this one reverted.
    pub undoes: Option<CallId>,
    /// Set if every call between `undoes` and this one was reverted by another in that range, so
    /// that a search for the latest call in effect can skip them all.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_contiguous: bool,
    /// Set if the call failed, and its steps are those that its rollback had to leave.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_leftover: bool,
}

/// One atomic change to a root.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// A staged file may exist at `path`. Rollback removes it.
    Stage {
        #[serde(rename = "at")]
        path: RootPath,
    },
    /// What is at `path` becomes the backup `old`, and `new` takes its name. A creation has no
    /// `old`, and a deletion has no `new`.
    #[serde(rename = "swap")]
    Replace {
        #[serde(rename = "at")]
        path: RootPath,
        #[serde(rename = "store")]
        old: Option<Backup>,
        #[serde(rename = "fetch")]
        new: Option<Backup>,
    },
    #[serde(rename = "move")]
    Rename {
        from: RootPath,
        to: RootPath,
        #[serde(rename = "stamp")]
        fingerprint: FileFingerprint,
    },
    #[serde(rename = "make_directory")]
    CreateDirectory {
        #[serde(rename = "at")]
        path: RootPath,
        mode: Option<u32>,
    },
    RemoveDirectory {
        #[serde(rename = "at")]
        path: RootPath,
        mode: Option<u32>,
    },
    #[serde(rename = "grow")]
    Append(AppendedRange),
    #[serde(rename = "shrink")]
    Truncate(AppendedRange),
    SetMode {
        #[serde(rename = "at")]
        path: RootPath,
        from: u32,
        to: u32,
    },
    SetTime {
        #[serde(rename = "at")]
        path: RootPath,
        from: UnixNanoseconds,
        to: UnixNanoseconds,
    },
}

/// A file or tree, and where the history holds it while it is not in the root.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Backup {
    #[serde(rename = "slot")]
    pub id: BackupId,
    #[serde(rename = "stamp")]
    pub fingerprint: FileFingerprint,
}

/// `SEGMENT/NAME`, relative to the root's history directory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackupId(pub(in crate::history) String);

/// The bytes of a file from `offset` on. The backup holds a copy of them, and its own mtime is that
/// of the file just after the append.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AppendedRange {
    #[serde(rename = "at")]
    pub path: RootPath,
    pub offset: u64,
    #[serde(rename = "slot")]
    pub backup_id: BackupId,
    #[serde(rename = "modified")]
    pub previous_mtime: UnixNanoseconds,
}

/// The metadata that shows a change, and that survives a copy to another filesystem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileFingerprint {
    pub kind: FileKind,
    pub size: u64,
    pub modified: UnixNanoseconds,
    /// The XXH3-128 of a file that a call wrote. It decides instead of `modified`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<ContentDigest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContentDigest(#[serde(with = "hex")] pub(in crate::history) [u8; 16]);

impl From<&Metadata> for FileFingerprint {
    fn from(metadata: &Metadata) -> Self {
        let blank = Self {
            kind: metadata.kind,
            size: 0,
            modified: UnixNanoseconds::default(),
            digest: None,
        };
        match metadata.kind {
            FileKind::File => Self { size: metadata.size, modified: metadata.modified, ..blank },
            FileKind::Symlink => Self { size: metadata.size, ..blank },
            // A directory is only ever moved whole, so a change inside it is never lost.
            FileKind::Directory | FileKind::Special => blank,
        }
    }
}

impl Step {
    /// Yields every stored path, so that a reader can validate and renumber the roots.
    pub(in crate::history) fn paths_mut(&mut self) -> impl Iterator<Item = &mut RootPath> {
        let paths = match self {
            Self::Rename { from, to, .. } => [Some(from), Some(to)],
            Self::Stage { path }
            | Self::Replace { path, .. }
            | Self::CreateDirectory { path, .. }
            | Self::RemoveDirectory { path, .. }
            | Self::Append(AppendedRange { path, .. })
            | Self::Truncate(AppendedRange { path, .. })
            | Self::SetMode { path, .. }
            | Self::SetTime { path, .. } => [Some(path), None],
        };
        paths.into_iter().flatten()
    }
}
