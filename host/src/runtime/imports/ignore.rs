//! The `ignore` interface: the verdicts of the git ignore rules that a tool cannot read.

use std::path::PathBuf;

use crate::guard::{FollowSymlinks, ResolvedPath};
use crate::runtime::bindings::ignore::{self, RepositoryStatus};
use crate::runtime::state::StoreState;

/// A directory that the tool may list.
struct ListableDirectory {
    resolved: ResolvedPath,
    root_host_path: PathBuf,
    host_path: PathBuf,
}

impl StoreState {
    fn resolve_listable_directory(&self, path: &str) -> Option<ListableDirectory> {
        let resolved = self.guard.resolve_sandbox_path(path, FollowSymlinks::Yes).ok()?;
        self.guard.check_listable(&resolved).ok()?;
        let real_path = resolved.real_path();
        let root_host_path = self.guard.context().roots[real_path.root_index()].path.clone();
        let mut host_path = root_host_path.clone();
        host_path.extend(real_path.as_str().split_terminator('/'));
        Some(ListableDirectory { resolved, root_host_path, host_path })
    }
}

impl ignore::Host for StoreState {
    fn get_repository_status(&mut self, directory: String) -> RepositoryStatus {
        let Some(directory) = self.resolve_listable_directory(&directory) else {
            return RepositoryStatus::Outside;
        };
        match self.repositories.find_rules(&directory.host_path, &directory.root_host_path) {
            None => RepositoryStatus::Outside,
            Some(rules) if rules.is_empty() => RepositoryStatus::WithoutRules,
            Some(_) => RepositoryStatus::WithRules,
        }
    }

    fn find_ignored(&mut self, directory: String, entries: String) -> Vec<String> {
        let Some(directory) = self.resolve_listable_directory(&directory) else {
            return Vec::new();
        };
        let ListableDirectory { resolved, root_host_path, host_path } = directory;
        let Some(rules) = self.repositories.find_rules(&host_path, &root_host_path) else {
            return Vec::new();
        };
        let mut matcher = rules.build_matcher(&host_path);
        let mut ignored_names = Vec::new();
        for entry in entries.split_terminator('/') {
            let Some((kind_letter, name)) = entry.split_at_checked(1) else { continue };
            // Verdicts on invented names would let a tool reconstruct the rules.
            if matcher.is_ignored(name, kind_letter == "d")
                && self.guard.has_listable_entry(&resolved, name)
            {
                ignored_names.push(name.into());
            }
        }
        ignored_names
    }
}
