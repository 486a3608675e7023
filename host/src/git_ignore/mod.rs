//! The git ignore rules that lie outside a root or inside `.git`.
//!
//! These files are read by host path, so nothing but a verdict on a name may leave this module.
//! As in git, a file that is missing or unreadable contributes no rules.

mod config;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use gix_ignore::search::Ignore;
use serde::{Deserialize, Serialize};

use crate::confinement::{self, Request};
use crate::fs::platform;

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Finds the repository of a directory. It lives for one instance, so each call sees current rules.
#[derive(Default)]
pub struct RepositoryFinder {
    rules_by_directory: HashMap<PathBuf, Option<Arc<RepositoryRules>>>,
}

impl RepositoryFinder {
    /// Returns the rules of the innermost repository that contains `directory`, which is in `root`.
    pub fn find_rules(&mut self, directory: &Path, root: &Path) -> Option<Arc<RepositoryRules>> {
        let mut rules = None;
        for ancestor in directory.ancestors() {
            if let Some(known_rules) = self.rules_by_directory.get(ancestor) {
                rules = known_rules.clone();
                break;
            }
            if ancestor.join(".git").exists() {
                rules = Some(Arc::new(RepositoryRules::load(ancestor, root)));
                self.rules_by_directory.insert(ancestor.into(), rules.clone());
                break;
            }
        }
        self.rules_by_directory.insert(directory.into(), rules.clone());
        rules
    }
}

pub struct RepositoryRules {
    work_tree: PathBuf,
    search: Search,
}

impl RepositoryRules {
    fn load(work_tree: &Path, root: &Path) -> Self {
        let mut search = Search::default();
        for IgnoreFile { content, directory } in request_ignore_files(work_tree, root) {
            let source = directory.join(".gitignore");
            _ = search.add_patterns_buffer(
                content.as_bytes(),
                source,
                Some(work_tree),
                Ignore::default(),
            );
        }
        Self { work_tree: work_tree.into(), search }
    }

    pub fn is_empty(&self) -> bool {
        self.search.patterns.iter().all(|list| list.patterns.is_empty())
    }

    /// Returns a matcher for the entries of `directory`, which is in the work tree.
    pub fn build_matcher(&self, directory: &Path) -> EntryMatcher<'_> {
        let relative_directory = directory.strip_prefix(&self.work_tree).unwrap_or(directory);
        let mut path = platform::normalize_separators(relative_directory.to_string_lossy().into());
        if !path.is_empty() {
            path.push('/');
        }
        EntryMatcher { search: &self.search, directory_length: path.len(), path }
    }
}

pub struct EntryMatcher<'a> {
    search: &'a Search,
    /// Relative to the work tree. The buffer is reused, so an entry costs no allocation.
    path: String,
    directory_length: usize,
}

impl EntryMatcher<'_> {
    pub fn is_ignored(&mut self, name: &str, is_directory: bool) -> bool {
        self.path.truncate(self.directory_length);
        self.path.push_str(name);
        let path = self.path.as_str().into();
        self.search
            .pattern_matching_relative_path(path, Some(is_directory), Case::Sensitive)
            .is_some_and(|found| !found.pattern.is_negative())
    }
}

#[derive(Serialize, Deserialize)]
pub struct IgnoreFile {
    content: String,
    /// What the patterns are relative to.
    directory: PathBuf,
}

/// Returns the rules for `work_tree` that a tool in `root` cannot read, lowest precedence first.
pub fn list_ignore_files(work_tree: &Path, root: &Path) -> Vec<IgnoreFile> {
    let mut files = Vec::new();
    let mut add_file = |path: PathBuf, directory: &Path| {
        let directory = directory.to_owned();
        files.extend(read_file(&path).map(|content| IgnoreFile { content, directory }));
    };
    let git_directory = resolve_git_directory(work_tree);
    let common_directory = resolve_common_directory(&git_directory);
    if let Some(path) = config::find_excludes_file(&git_directory, &common_directory) {
        add_file(work_tree.join(path), work_tree);
    }
    add_file(common_directory.join("info/exclude"), work_tree);
    let parents: Vec<_> =
        root.ancestors().skip(1).take_while(|parent| parent.starts_with(work_tree)).collect();
    for parent in parents.into_iter().rev() {
        add_file(parent.join(".gitignore"), parent);
    }
    files
}

/// A confined server cannot read outside its roots, so its helper reads the files.
fn request_ignore_files(work_tree: &Path, root: &Path) -> Vec<IgnoreFile> {
    let request = Request::ListIgnoreFiles { work_tree: work_tree.into(), root: root.into() };
    if let Some(response) = confinement::send_request(&request) {
        match response.and_then(|json| Ok(serde_json::from_slice(&json)?)) {
            Ok(files) => return files,
            Err(error) => {
                tracing::warn!("git ignore rules outside the roots do not apply: {error}")
            }
        }
    }
    list_ignore_files(work_tree, root)
}

/// In a linked worktree or a submodule, `.git` is a file that names the git directory.
fn resolve_git_directory(work_tree: &Path) -> PathBuf {
    let dot_git = work_tree.join(".git");
    let content = read_file(&dot_git).unwrap_or_default();
    match content.strip_prefix("gitdir:") {
        Some(target) => work_tree.join(target.trim()),
        None => dot_git,
    }
}

/// Linked worktrees share the config and `info/exclude` of the main one.
fn resolve_common_directory(git_directory: &Path) -> PathBuf {
    match read_file(&git_directory.join("commondir")) {
        Some(target) => git_directory.join(target.trim()),
        None => git_directory.into(),
    }
}

/// Reads only a regular file, since opening a FIFO would block.
fn read_file(path: &Path) -> Option<String> {
    if !fs::metadata(path).ok()?.is_file() {
        return None;
    }
    let mut content = Vec::new();
    File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut content).ok()?;
    Some(String::from_utf8_lossy(&content).into())
}
