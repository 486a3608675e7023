//! The question that the guard asks: an operation, and a description of its paths.

use std::time::SystemTime;

use crate::{FileKind, Right, RootPath};

/// What a tool attempts on a [`Target`]. The crate's documentation lists the required rights.
///
/// An operation carries its parameters, so that the history performs exactly what was authorized.
#[derive(Clone, Copy)]
pub enum Operation<'a> {
    /// Learn that the target exists, and its type, size and times.
    Stat,
    /// Open the target directory for listing.
    List,
    /// See the target's name in a listing.
    ListEntry,
    Read,
    /// Open the target for writing, creating it if it is missing.
    Write,
    CreateDirectory,
    /// Create a hard link, or a symlink with a target of the tool's choice.
    CreateLink,
    /// Make the target a copy of an existing symlink.
    CopySymlink {
        source: Target<'a>,
    },
    SetMode {
        mode: u32,
    },
    SetTimes {
        accessed: Option<SystemTime>,
        modified: Option<SystemTime>,
    },
    /// Delete a file, a symlink or an empty directory.
    Delete,
    DeleteTree {
        descendants: ListDescendants<'a>,
    },
    Rename {
        destination: Target<'a>,
        descendants: ListDescendants<'a>,
    },
    /// Learn of a past change to the target.
    SeeChange,
    /// Revert a past change to the target. Outside an undo, the same effect would take `right`.
    Undo {
        right: Right,
    },
    /// Revert a past rename, by moving the target to `destination`.
    UndoRename {
        destination: Target<'a>,
        descendants: ListDescendants<'a>,
    },
    /// Revert the creation of the target directory, which may have been filled since.
    UndoCreateTree {
        descendants: ListDescendants<'a>,
    },
}

/// The path that an operation acts on, and what is there now.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    /// The real path, with every symlink in its directories resolved.
    pub path: &'a RootPath,
    /// The paths through symlinks by which it was reached. The first is what the tool wrote.
    pub aliases: &'a [RootPath],
    /// `None` if nothing exists at the path.
    pub kind: Option<FileKind>,
    pub provenance: Provenance,
}

impl<'a> Target<'a> {
    /// Describes an entry that existed before the call and was reached through no symlink.
    pub fn existing(path: &'a RootPath, kind: FileKind) -> Self {
        Self { path, aliases: &[], kind: Some(kind), provenance: Provenance::Preexisting }
    }

    /// Returns the path as the tool wrote it.
    pub fn requested_path(&self) -> &'a RootPath {
        self.aliases.first().unwrap_or(self.path)
    }

    pub(crate) fn all_paths(&self) -> impl Iterator<Item = &'a RootPath> + use<'a> {
        self.aliases.iter().chain([self.path])
    }
}

/// What the current call has done to an entry so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    Preexisting,
    /// It existed, and the call is writing its replacement.
    BeingRewritten,
    /// The call created it where nothing existed. In an undo, the reverted call did.
    CreatedByCall,
}

/// An entry at any depth beneath a directory.
pub struct Descendant {
    pub path: RootPath,
    pub kind: FileKind,
}

/// Lists the descendants of the target, or returns `None` if some cannot be listed.
///
/// It is called only when the decision can depend on them.
pub type ListDescendants<'a> = &'a dyn Fn() -> Option<Vec<Descendant>>;
