//! Selects records for the `audit` command.

use std::path::{Path, PathBuf};

use file_manager_policy::strip_directory;
use jiff::Timestamp;

use super::archive::Gap;
use super::entry::{AuditEntry, CallStatus, WalkRecord};
use crate::history::ChangeKind;

/// A record must meet every condition that is set.
pub struct Filter {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub tool: Option<String>,
    pub client: Option<String>,
    /// A canonical host path, or a relative path without `.` components.
    pub path: Option<PathBuf>,
    /// A canonical host path.
    pub root: Option<PathBuf>,
    pub is_denied: bool,
}

impl Filter {
    pub fn matches(&self, entry: &AuditEntry) -> bool {
        let has_root = |directory: &PathBuf| {
            entry
                .roots
                .iter()
                .any(|root| root.starts_with(directory) || directory.starts_with(root))
        };
        let has_client = |name: &String| {
            let client = entry.client.as_ref();
            client.is_some_and(|client| client.name == *name || client.connection == *name)
        };
        let is_denied = entry.denial_count > 0 || entry.status == CallStatus::Rejected;
        self.since.is_none_or(|since| entry.time >= since)
            && self.until.is_none_or(|until| entry.time < until)
            && self.tool.as_ref().is_none_or(|name| concerns_tool(entry, name))
            && self.client.as_ref().is_none_or(has_client)
            && self.root.as_ref().is_none_or(has_root)
            && self.path.as_ref().is_none_or(|path| concerns_path(entry, path))
            && (is_denied || !self.is_denied)
    }

    /// Returns whether a record that matches may be among those that `gap` stands for.
    pub fn may_match_gap(&self, gap: &Gap) -> bool {
        let is_other_tool = |name: &String| *name != gap.tool && !gap.tool.starts_with('(');
        self.since.is_none_or(|since| gap.until >= since)
            && !self.tool.as_ref().is_some_and(is_other_tool)
    }
}

fn concerns_tool(entry: &AuditEntry, name: &str) -> bool {
    entry.tool == name
        || entry.event.as_ref().is_some_and(|event| event.subject.trim_suffix(".wasm") == name)
}

/// Returns whether the call named something at or beneath `query`, moved or deleted a directory
/// above it, or may have read it in a walk.
fn concerns_path(entry: &AuditEntry, query: &Path) -> bool {
    let is_beneath =
        |path: &String| list_spellings(entry, path).iter().any(|path| path.starts_with(query));
    let is_above = |path: &String| {
        let is_comparable = |path: &PathBuf| path.is_absolute() == query.is_absolute();
        list_spellings(entry, path)
            .iter()
            .any(|path| is_comparable(path) && query.starts_with(path))
    };
    let concerns_walk = |walk: &WalkRecord| {
        let has_unnamed_reads = walk.read_count > walk.read_paths.len() as u64;
        is_beneath(&walk.path)
            || walk.read_paths.iter().any(is_beneath)
            || (has_unnamed_reads && is_above(&walk.path))
    };
    let mut detached_paths = entry
        .operations
        .iter()
        .filter(|operation| matches!(operation.action, ChangeKind::Move | ChangeKind::Delete))
        .flat_map(|operation| std::iter::once(&operation.path).chain(&operation.destination));
    let denied_paths = entry.denials.iter().map(|denial| &denial.path);
    entry.changed_paths.iter().chain(&entry.read_paths).chain(denied_paths).any(is_beneath)
        || detached_paths.any(is_above)
        || entry.walks.iter().any(concerns_walk)
}

/// Returns a logged path as it was logged, relative to its root, and on the host. Of these, the
/// second and third are missing if the path is outside the roots.
fn list_spellings(entry: &AuditEntry, logged_path: &str) -> Vec<PathBuf> {
    let mut spellings = vec![logged_path.into()];
    for (index, root) in entry.roots.iter().enumerate() {
        // The first release did not log the names, which default to those of the directories.
        let directory_name = root.file_name().and_then(|name| name.to_str());
        let name = entry.root_names.get(index).map(String::as_str).or(directory_name);
        let prefix = name.filter(|_| entry.roots.len() > 1).unwrap_or_default();
        if let Some(path) = strip_directory(prefix, logged_path) {
            let path = if path == "." { "" } else { path };
            spellings.extend([path.into(), root.join(path)]);
        }
    }
    spellings
}
