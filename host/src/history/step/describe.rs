//! The properties of a step that need no file access.

use file_manager_policy::RootPath;

use crate::history::log::format::{AppendedRange, Backup, Step};

impl Step {
    /// Returns the step that reverts this one, or `None` for `Stage`, which changes nothing visible.
    pub fn inverse(&self) -> Option<Self> {
        Some(match self.clone() {
            Self::Stage { .. } => return None,
            Self::Replace { path, old, new } => Self::Replace { path, old: new, new: old },
            Self::Rename { from, to, fingerprint } => {
                Self::Rename { from: to, to: from, fingerprint }
            }
            Self::CreateDirectory { path, mode } => Self::RemoveDirectory { path, mode },
            Self::RemoveDirectory { path, mode } => Self::CreateDirectory { path, mode },
            Self::Append(range) => Self::Truncate(range),
            Self::Truncate(range) => Self::Append(range),
            Self::SetMode { path, from, to } => Self::SetMode { path, from: to, to: from },
            Self::SetTime { path, from, to } => Self::SetTime { path, from: to, to: from },
        })
    }

    /// Returns the path that the step acts on, which for a rename is the source.
    pub fn path(&self) -> &RootPath {
        match self {
            Self::Stage { path }
            | Self::Replace { path, .. }
            | Self::Rename { from: path, .. }
            | Self::CreateDirectory { path, .. }
            | Self::RemoveDirectory { path, .. }
            | Self::Append(AppendedRange { path, .. })
            | Self::Truncate(AppendedRange { path, .. })
            | Self::SetMode { path, .. }
            | Self::SetTime { path, .. } => path,
        }
    }

    /// Yields the paths whose change is visible to the user.
    pub fn changed_paths(&self) -> impl Iterator<Item = &RootPath> {
        let paths = match self {
            Self::Stage { .. } => [None, None],
            Self::Rename { from, to, .. } => [Some(from), Some(to)],
            _ => [Some(self.path()), None],
        };
        paths.into_iter().flatten()
    }

    /// Returns the backup that holds what the step took out of the root.
    pub fn displaced_backup(&self) -> Option<&Backup> {
        match self {
            Self::Replace { old, .. } => old.as_ref(),
            _ => None,
        }
    }
}
