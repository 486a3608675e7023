//! Traverses a directory tree depth first, with the names of each directory in byte order.
//!
//! The unvisited part of a walk is always a stack of serializable `DirectoryChunk`s, so
//! [`crate::search`] can suspend a walk, split it and distribute it to workers.

mod chunk;
mod ignore;
mod options;
mod page;
pub mod pattern;
mod selection;
mod skipped;

use std::mem;

use file_manager_sdk::host::listings::ListingPart;
use file_manager_sdk::prelude::*;

pub(crate) use self::chunk::DirectoryChunk;
pub(crate) use self::ignore::IGNORE_SOURCE_NAMES;
use self::ignore::{IgnoreFiles, IgnoreMatcher, is_version_control_entry};
pub use self::options::{IgnoreMode, ListDirectory, WalkOptions};
pub use self::page::collect_page;
pub use self::selection::{Glob, Selection};
pub use self::skipped::{SkipReason, SkippedEntries};
use crate::fs::{self, FileKind};
use crate::pagination::InvalidCursor;
use crate::path;

pub struct Entry<'a> {
    /// The sandbox path.
    pub path: &'a str,
    /// The path relative to the root of the walk.
    pub relative_path: &'a str,
    pub kind: FileKind,
    /// The index knows that the file is binary, so a search need not open it.
    pub is_known_binary: bool,
}

/// Calls `visit` for every entry that `options` selects, and stops at its first error.
///
/// Fails if the root cannot be listed. Any other directory that cannot be listed is skipped.
pub fn visit_entries(
    options: WalkOptions,
    mut visit: impl FnMut(&Entry) -> Result<()>,
) -> Result<SkippedEntries> {
    let mut walker = Walker::new(options);
    walker.start()?;
    while let Some(entry) = walker.next_entry() {
        visit(&entry)?;
    }
    Ok(walker.take_skipped())
}

pub struct Walker {
    options: WalkOptions,
    ignore_matcher: IgnoreMatcher,
    /// The last chunk is visited first.
    stack: Vec<DirectoryChunk>,
    /// The path of the current entry. The buffer is reused, so an entry costs no allocation.
    current_path: String,
    is_current_binary: bool,
    skipped: SkippedEntries,
}

impl Walker {
    /// Creates a walker that has no entries until it is started.
    pub fn new(options: WalkOptions) -> Self {
        Self {
            options,
            ignore_matcher: IgnoreMatcher::default(),
            stack: Vec::new(),
            current_path: String::new(),
            is_current_binary: false,
            skipped: SkippedEntries::default(),
        }
    }

    pub(crate) fn root(&self) -> &str {
        &self.options.root
    }

    /// Lists the root, which must be a directory.
    pub fn start(&mut self) -> fs::Result<()> {
        self.push_root("")
    }

    fn push_root(&mut self, start: &str) -> fs::Result<()> {
        let root = self.options.root.clone();
        let ignore_files = if self.needs_ignore_files(1) {
            IgnoreFiles::from_ancestors(&root)
        } else {
            IgnoreFiles::default()
        };
        self.push_directory(root, start, 1, ignore_files)
    }

    /// Starts a walk whose only entry is the root, which must be a file. Ignore rules do not apply.
    pub(crate) fn start_at_file(&mut self) {
        let file_path = mem::take(&mut self.options.root);
        self.options.root = path::parent(&file_path).into();
        self.options.ignore_mode = IgnoreMode::Disabled;
        let entries = fs::pack_file_entry(path::file_name(&file_path));
        self.stack.push(DirectoryChunk::new(self.options.root.clone(), entries, 1));
    }

    /// Starts a walk of `chunk` and its descendants only.
    pub(crate) fn start_at_chunk(&mut self, chunk: DirectoryChunk) {
        self.stack = vec![chunk];
    }

    /// Ends the walk, and returns the stack of unvisited chunks.
    pub(crate) fn take_stack(&mut self) -> Vec<DirectoryChunk> {
        mem::take(&mut self.stack)
    }

    /// Returns the entries that were skipped since the previous call.
    pub fn take_skipped(&mut self) -> SkippedEntries {
        mem::take(&mut self.skipped)
    }

    /// Starts at the first entry at or after `target`, and lists only the ancestors of `target`.
    /// Fails if `target` is outside the root.
    pub(crate) fn start_at_path(&mut self, target: &str) -> Result<()> {
        let relative_target =
            path::strip_prefix(target, &self.options.root).ok_or(InvalidCursor)?;
        let components: Vec<_> = relative_target.split('/').collect();
        self.push_root(components[0])?;
        for &[name, child_name] in components.array_windows() {
            let stack_size = self.stack.len();
            let chunk = self.stack.last().ok_or(InvalidCursor)?;
            let next_entry = fs::parse_entries(chunk.remaining_entries()).next();
            if next_entry != Some((FileKind::Directory, name)) {
                break;
            }
            self.consume_entry(child_name);
            let has_descended = self.stack.len() > stack_size;
            if !has_descended {
                break;
            }
        }
        // An earlier page has reported whatever was skipped on the way.
        self.skipped = SkippedEntries::default();
        Ok(())
    }

    /// Returns the next selected entry, or `None` at the end of the walk.
    pub fn next_entry(&mut self) -> Option<Entry<'_>> {
        let kind = loop {
            if self.stack.last()?.is_exhausted() {
                self.finish_chunk();
            } else if let Some(kind) = self.consume_entry("") {
                break kind;
            }
        };
        let relative_path = path::strip_prefix(&self.current_path, &self.options.root)?;
        let is_known_binary = self.is_current_binary;
        Some(Entry { path: &self.current_path, relative_path, kind, is_known_binary })
    }

    /// Replaces the last chunk, which is exhausted, with the next part of its directory, if any.
    fn finish_chunk(&mut self) {
        let Some(chunk) = self.stack.pop() else { return };
        let DirectoryChunk { directory, depth, ignore_files, next_start, .. } = chunk;
        let Some(start) = next_start else { return };
        match (self.options.list_directory)(&directory, &start) {
            Ok(ListingPart { entries, next_start, .. }) => {
                let chunk = DirectoryChunk::new(directory, entries, depth);
                self.stack.push(DirectoryChunk { ignore_files, next_start, ..chunk });
            }
            Err(error) => self.skipped.add(SkipReason::from(&error), &directory),
        }
    }

    /// Makes the next entry of the last chunk current. If it is a directory, descends into it at
    /// the name `child_start`. Returns its kind, or `None` if the options filter it out.
    fn consume_entry(&mut self, child_start: &str) -> Option<FileKind> {
        let chunk = self.stack.last_mut()?;
        let (kind, name) = fs::parse_entries(&chunk.entries[chunk.offset..]).next()?;
        self.is_current_binary = fs::starts_with_binary_file(chunk.remaining_entries());
        chunk.offset += fs::get_packed_length(name);
        self.current_path.clear();
        if chunk.directory != path::ROOT {
            self.current_path.extend([&chunk.directory, "/"]);
        }
        self.current_path.push_str(name);

        let WalkOptions { max_depth, selection, ignore_mode, reports_symlinks, .. } = &self.options;
        if !selection.contains(&self.current_path, kind) {
            return None;
        }
        if *ignore_mode == IgnoreMode::SkipVersionControl && is_version_control_entry(name, kind) {
            self.skipped.add(SkipReason::VersionControl, &self.current_path);
            return None;
        }
        let is_above_max_depth = chunk.depth < *max_depth;
        let can_descend = kind == FileKind::Directory && is_above_max_depth;
        let checks_ignore_rules = match ignore_mode {
            IgnoreMode::Disabled | IgnoreMode::SkipVersionControl => false,
            IgnoreMode::SkipContents => can_descend,
            IgnoreMode::SkipEntries => true,
        };
        if checks_ignore_rules && self.ignore_matcher.is_ignored(chunk, &self.current_path, kind) {
            self.skipped.add(SkipReason::Ignored, &self.current_path);
            return (*ignore_mode == IgnoreMode::SkipContents).then_some(kind);
        }
        if kind == FileKind::Symlink && *reports_symlinks && is_above_max_depth {
            self.skipped.add(SkipReason::Symlink, &self.current_path);
        }
        if can_descend {
            let directory = self.current_path.clone();
            let depth = chunk.depth + 1;
            let ignore_files = chunk.ignore_files.clone();
            if let Err(error) = self.push_directory(directory, child_start, depth, ignore_files) {
                self.skipped.add(SkipReason::from(&error), &self.current_path);
            }
        }
        Some(kind)
    }

    /// Lists `directory` from the name `start`. Its entries are at `depth` and inherit
    /// `ignore_files`.
    fn push_directory(
        &mut self,
        directory: String,
        start: &str,
        depth: u32,
        mut ignore_files: IgnoreFiles,
    ) -> fs::Result<()> {
        let ListingPart { entries, non_utf8_count, next_start } =
            (self.options.list_directory)(&directory, start)?;
        for _ in 0..non_utf8_count {
            self.skipped.add(SkipReason::NonUtf8Name, &directory);
        }
        if self.needs_ignore_files(depth) {
            let is_whole_directory = start.is_empty() && next_start.is_none();
            if is_whole_directory {
                ignore_files.add_listing(&directory, &entries);
            } else {
                ignore_files.probe_directory(&directory);
            }
        }
        let chunk = DirectoryChunk::new(directory, entries, depth);
        self.stack.push(DirectoryChunk { ignore_files, next_start, ..chunk });
        Ok(())
    }

    fn needs_ignore_files(&self, depth: u32) -> bool {
        matches!(self.options.ignore_mode, IgnoreMode::SkipContents | IgnoreMode::SkipEntries)
            && depth < self.options.max_depth
    }
}
