//! What steps did, in the terms of the person who reads the history or the audit log.

use file_manager_policy::RootPath;
use serde::{Deserialize, Serialize};

use crate::history::log::format::Step;

/// The serialized names are part of the audit log's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Create,
    Modify,
    /// Of a file, or of a directory with everything in it.
    Delete,
    Move,
    CreateDirectory,
    RemoveDirectory,
    Append,
    Truncate,
    SetMode,
    SetTime,
}

impl ChangeKind {
    /// Only a move has a `destination`.
    pub fn format(self, path: &str, destination: Option<&str>) -> String {
        match self {
            Self::Create => format!("created {path}"),
            Self::Modify => format!("changed {path}"),
            Self::Delete => format!("deleted {path}"),
            Self::Move => format!("moved {path} to {}", destination.unwrap_or_default()),
            Self::CreateDirectory => format!("created {path}/"),
            Self::RemoveDirectory => format!("deleted {path}/"),
            Self::Append => format!("appended to {path}"),
            Self::Truncate => format!("truncated {path}"),
            Self::SetMode => format!("set the mode of {path}"),
            Self::SetTime => format!("set the time of {path}"),
        }
    }
}

/// One visible operation on one path.
pub struct Change {
    pub kind: ChangeKind,
    pub path: RootPath,
    pub destination: Option<RootPath>,
}

impl Change {
    /// Lists the changes that `steps` made, in order. The two steps of a move between filesystems
    /// become one change.
    pub fn list<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Vec<Self> {
        let mut changes = Vec::new();
        let mut previous_step: Option<&Step> = None;
        for step in steps {
            let Some(mut change) = Self::from_step(step) else { continue };
            if let Some(removal) =
                previous_step.filter(|removal| is_move_through_history(removal, step))
            {
                changes.pop();
                let path = removal.path().clone();
                change = Self { kind: ChangeKind::Move, path, destination: Some(change.path) };
            }
            changes.push(change);
            previous_step = Some(step);
        }
        changes
    }

    /// Returns `None` for `Stage`, which changes nothing visible.
    fn from_step(step: &Step) -> Option<Self> {
        let kind = match step {
            Step::Stage { .. } => return None,
            Step::Replace { old: None, .. } => ChangeKind::Create,
            Step::Replace { new: None, .. } => ChangeKind::Delete,
            Step::Replace { .. } => ChangeKind::Modify,
            Step::Rename { .. } => ChangeKind::Move,
            Step::CreateDirectory { .. } => ChangeKind::CreateDirectory,
            Step::RemoveDirectory { .. } => ChangeKind::RemoveDirectory,
            Step::Append(_) => ChangeKind::Append,
            Step::Truncate(_) => ChangeKind::Truncate,
            Step::SetMode { .. } => ChangeKind::SetMode,
            Step::SetTime { .. } => ChangeKind::SetTime,
        };
        let destination = step.changed_paths().nth(1).cloned();
        Some(Self { kind, path: step.path().clone(), destination })
    }
}

fn is_move_through_history(removal: &Step, creation: &Step) -> bool {
    let Step::Replace { new: Some(new), .. } = creation else { return false };
    removal.displaced_backup().is_some_and(|old| old.id == new.id)
}
