//! Applies `.ignore` files everywhere, and git's ignore rules inside a repository. The host applies
//! the rules that a tool cannot read.

use std::collections::BTreeMap;

use file_manager_sdk::host::ignore::{self, RepositoryStatus};
use file_manager_sdk::prelude::*;
use gix_ignore::glob::Pattern;
use gix_ignore::glob::pattern::Case;
use gix_ignore::glob::wildmatch::Mode;

use super::DirectoryChunk;
use crate::fs::{self, File, FileKind};
use crate::path::{self, ROOT};

const VERSION_CONTROL_DIRECTORIES: [&str; 9] =
    [".git", ".hg", ".svn", ".bzr", ".jj", ".sl", ".pijul", "_darcs", "CVS"];
/// The entries of a directory that determine its ignore rules, in byte order.
pub(crate) const IGNORE_SOURCE_NAMES: [&str; 3] = [".git", ".gitignore", ".ignore"];
const MAX_IGNORE_FILE_BYTES: usize = 1 << 20;

/// The paths of the ignore files that apply in one directory, outermost first.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct IgnoreFiles {
    is_in_repository: bool,
    has_host_rules: bool,
    gitignore_paths: Vec<String>,
    ignore_paths: Vec<String>,
}

impl IgnoreFiles {
    /// Collects the ignore files of the ancestors of `directory`.
    pub fn from_ancestors(directory: &str) -> Self {
        let mut files = Self::default();
        if directory != ROOT && !fs::is_virtual_root(ROOT) {
            files.probe_directory(ROOT);
        }
        for (slash_index, _) in directory.match_indices('/') {
            files.probe_directory(&directory[..slash_index]);
        }
        files
    }

    /// Adds the ignore files in `directory` without listing it.
    pub fn probe_directory(&mut self, directory: &str) {
        self.enter_directory(directory);
        for name in IGNORE_SOURCE_NAMES {
            if let Ok(metadata) = fs::lstat(&path::join(directory, name)) {
                self.add_entry(directory, metadata.kind, name);
            }
        }
    }

    /// Adds the ignore files among the packed `entries` of `directory`.
    pub fn add_listing(&mut self, directory: &str, entries: &str) {
        self.enter_directory(directory);
        // Entries are sorted, so `.git` precedes `.gitignore`, and none after `.ignore` matters.
        for (kind, name) in fs::parse_entries(entries).take_while(|&(_, name)| name <= ".ignore") {
            self.add_entry(directory, kind, name);
        }
    }

    /// Only the host can see a repository that starts above a root.
    fn enter_directory(&mut self, directory: &str) {
        if fs::is_root(directory) && !fs::is_virtual_root(directory) {
            self.enter_repository(directory);
        }
    }

    /// A nested repository does not inherit the rules of the outer one.
    fn enter_repository(&mut self, directory: &str) {
        let status = ignore::get_repository_status(directory);
        self.is_in_repository = status != RepositoryStatus::Outside;
        self.has_host_rules = status == RepositoryStatus::WithRules;
        self.gitignore_paths.clear();
    }

    fn add_entry(&mut self, directory: &str, kind: FileKind, name: &str) {
        match (kind, name) {
            (_, ".git") => self.enter_repository(directory),
            (FileKind::File, ".gitignore") if self.is_in_repository => {
                self.gitignore_paths.push(path::join(directory, name));
            }
            (FileKind::File, ".ignore") => self.ignore_paths.push(path::join(directory, name)),
            _ => {}
        }
    }
}

/// In a worktree or a submodule, `.git` is a file.
pub(super) fn is_version_control_entry(name: &str, kind: FileKind) -> bool {
    name == ".git" || (kind == FileKind::Directory && VERSION_CONTROL_DIRECTORIES.contains(&name))
}

/// Matches paths against ignore files, each of which is parsed once, on first use.
#[derive(Default)]
pub(super) struct IgnoreMatcher {
    patterns_by_file: BTreeMap<String, Vec<Pattern>>,
}

impl IgnoreMatcher {
    /// `path` is the sandbox path of an entry of `chunk`.
    pub fn is_ignored(&mut self, chunk: &mut DirectoryChunk, path: &str, kind: FileKind) -> bool {
        let name = path::file_name(path);
        let is_directory = kind == FileKind::Directory;
        if is_version_control_entry(name, kind) || (is_directory && name == "node_modules") {
            return true;
        }
        if let Some(is_ignored) = self.find_verdict(&chunk.ignore_files, path, is_directory) {
            return is_ignored;
        }
        if !chunk.ignore_files.has_host_rules {
            return false;
        }
        let ignored_names = (chunk.host_ignored_names)
            .get_or_insert_with(|| ignore::find_ignored(&chunk.directory, &chunk.entries));
        ignored_names.binary_search_by(|ignored| ignored.as_str().cmp(name)).is_ok()
    }

    /// Returns whether `files` ignore `path`, or `None` if none of their patterns matches it.
    fn find_verdict(
        &mut self,
        files: &IgnoreFiles,
        path: &str,
        is_directory: bool,
    ) -> Option<bool> {
        // The last matching pattern decides, and `.ignore` takes precedence over `.gitignore`.
        for ignore_file in files.gitignore_paths.iter().chain(&files.ignore_paths).rev() {
            let Some(relative_path) = path::strip_prefix(path, path::parent(ignore_file)) else {
                continue;
            };
            let name_start = relative_path.rfind('/').map(|slash_index| slash_index + 1);
            for pattern in self.load_patterns(ignore_file).iter().rev() {
                let is_match = pattern.matches_repo_relative_path(
                    relative_path.into(),
                    name_start,
                    Some(is_directory),
                    Case::Sensitive,
                    Mode::NO_MATCH_SLASH_LITERAL,
                );
                if is_match {
                    return Some(!pattern.is_negative());
                }
            }
        }
        None
    }

    fn load_patterns(&mut self, ignore_file: &str) -> &[Pattern] {
        if !self.patterns_by_file.contains_key(ignore_file) {
            // An unreadable ignore file has no patterns, as in git.
            let content = File::open(ignore_file)
                .and_then(|file| file.read_at(0, MAX_IGNORE_FILE_BYTES))
                .unwrap_or_default();
            let patterns = gix_ignore::parse(&content, false).map(|(pattern, ..)| pattern);
            self.patterns_by_file.insert(ignore_file.into(), patterns.collect());
        }
        &self.patterns_by_file[ignore_file]
    }
}
