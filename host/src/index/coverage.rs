//! Selects the directories that the `index` command builds. A server needs no such selection: it
//! indexes the directories that searches have entered.
//!
//! A wrong guess here affects only speed, so this knows only the most common ignore rules.

use std::io;
use std::path::Path;

use file_manager_policy::{FileKind, RootPath};
use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use gix_ignore::search::Ignore;

use super::RootIndex;
use super::inputs::Inputs;
use crate::fs::{Entry, File, OpenMode};

const IGNORED_NAMES: [&str; 2] = [".git", "node_modules"];

/// Returns paths relative to the root. Enters no protected directory.
pub fn list_directories(
    index: &RootIndex,
    inputs: &Inputs,
    includes_ignored: bool,
) -> io::Result<Vec<String>> {
    let root = index.open_root()?;
    let mut rules = Search::default();
    let mut directories = Vec::new();
    let mut stack = vec![(index.root.clone(), 0)];
    while let Some((directory, inherited_count)) = stack.pop() {
        rules.patterns.truncate(inherited_count);
        let Ok(children) =
            root.get_entry(directory.as_str()).and_then(|entry| entry.list_children())
        else {
            continue;
        };
        let mut subdirectories = Vec::new();
        for (entry, kind) in children {
            let Some(Ok(path)) = entry.name().to_str().map(|name| directory.join(name)) else {
                continue;
            };
            if kind == FileKind::Directory {
                subdirectories.push(path);
            } else if kind == FileKind::File
                && path.file_name() == ".gitignore"
                && !inputs.is_protected(&path)
            {
                _ = add_rules(&mut rules, &entry, &path);
            }
        }
        for path in subdirectories {
            if !inputs.is_protected(&path) && (includes_ignored || !is_ignored(&rules, &path)) {
                stack.push((path, rules.patterns.len()));
            }
        }
        directories.push(directory.as_str().into());
    }
    Ok(directories)
}

fn add_rules(rules: &mut Search, entry: &Entry, path: &RootPath) -> io::Result<()> {
    let content = entry.open_file(OpenMode::Read)?.read_at(0, File::MAX_READ_BYTES as u64)?;
    _ = rules.add_patterns_buffer(&content, path.as_str(), Some(Path::new("")), Ignore::default());
    Ok(())
}

fn is_ignored(rules: &Search, path: &RootPath) -> bool {
    let found =
        rules.pattern_matching_relative_path(path.as_str().into(), Some(true), Case::Sensitive);
    IGNORED_NAMES.contains(&path.file_name())
        || found.is_some_and(|found| !found.pattern.is_negative())
}
