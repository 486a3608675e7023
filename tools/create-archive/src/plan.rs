//! Lists the entries to pack, and rejects an archive that would silently lack any.

use std::collections::BTreeMap;

use file_manager_codecs::{ArchiveEntry, EntryKind};
use file_manager_common::format::{escape_path, format_summary};
use file_manager_common::fs::{self, ErrorKind, File, FileKind, Metadata};
use file_manager_common::path::{self, ROOT};
use file_manager_common::walk::{self, Glob, Selection, WalkOptions};
use file_manager_sdk::host::files;
use file_manager_sdk::prelude::*;

const PERMISSION_BITS: u32 = 0o777;
const EXCLUDE_ADVICE: &str = "To pack the rest, exclude";

#[derive(Default)]
pub struct Plan {
    /// By sandbox path, so a directory precedes its contents and no entry is repeated.
    pub entries: BTreeMap<String, ArchiveEntry>,
    /// The directory that the paths in the archive are relative to.
    base_directory: String,
    denied_paths: Vec<String>,
    /// A line for each entry that the caller might not expect to be packed as it is.
    exception_lines: Vec<String>,
}

impl Plan {
    pub fn build(filenames: &[SandboxPath], exclude: &[Glob]) -> Result<Self> {
        ensure!(!filenames.is_empty(), "filenames is empty. Specify at least one path.");
        let mut plan =
            Self { base_directory: find_common_parent(filenames).into(), ..Self::default() };
        for source in filenames {
            plan.add_tree(source, exclude)?;
        }
        if !plan.denied_paths.is_empty() {
            let heading = format!(
                "No archive was created, since {} file(s) are protected. {EXCLUDE_ADVICE} them:",
                plan.denied_paths.len()
            );
            bail!(format_summary(heading, plan.denied_paths.into_iter()));
        }
        Ok(plan)
    }

    pub fn get_file_count(&self) -> usize {
        self.entries.values().filter(|entry| entry.kind == EntryKind::File).count()
    }

    pub fn get_total_bytes(&self) -> u64 {
        self.entries.values().map(|entry| entry.size).sum()
    }

    pub fn into_remarks(self) -> Option<String> {
        if self.exception_lines.is_empty() {
            return None;
        }
        Some(format_summary("Note these entries:".into(), self.exception_lines.into_iter()))
    }

    /// Follows `source` if it is a symlink, but none below it.
    fn add_tree(&mut self, source: &str, exclude: &[Glob]) -> Result<()> {
        let metadata = fs::stat(source)?;
        // The sandbox itself has no name.
        if source != ROOT {
            self.add_entry(source, metadata)?;
        }
        if metadata.kind != FileKind::Directory {
            return Ok(());
        }
        let selection = Selection::new(source, None, exclude)?;
        let options = WalkOptions { selection, ..WalkOptions::new(source) };
        let skipped = walk::visit_entries(options, |entry| {
            let result = fs::lstat(entry.path).and_then(|found| self.add_entry(entry.path, found));
            let Err(error) = result else { return Ok(()) };
            bail!("{error} {EXCLUDE_ADVICE} it.")
        })?;
        if let Some(remark) = skipped.format_remark() {
            bail!("The archive would be incomplete. {remark}. {EXCLUDE_ADVICE} that.");
        }
        Ok(())
    }

    fn add_entry(&mut self, path: &str, metadata: Metadata) -> fs::Result<()> {
        if self.entries.contains_key(path) {
            return Ok(());
        }
        let display_path = escape_path(path);
        let mut archive_path =
            path::strip_prefix(path, &self.base_directory).unwrap_or(path).to_owned();
        let kind = match metadata.kind {
            FileKind::File => {
                self.check_protection(path)?;
                EntryKind::File
            }
            FileKind::Directory => {
                archive_path.push('/');
                EntryKind::Directory
            }
            FileKind::Symlink => {
                self.exception_lines.push(format!("{display_path}: a symlink, packed as a link"));
                EntryKind::Symlink { target: fs::read_link(path)?.into() }
            }
            FileKind::Special => {
                self.exception_lines.push(format!("{display_path}: a special file, skipped"));
                return Ok(());
            }
        };
        let entry = ArchiveEntry {
            path: archive_path.into(),
            size: if kind == EntryKind::File { metadata.size } else { 0 },
            kind,
            mode: read_target_mode(path, metadata.kind)? & PERMISSION_BITS,
            modified_seconds: metadata.modified.unwrap_or_default().as_secs(),
        };
        self.entries.insert(path.into(), entry);
        Ok(())
    }

    /// A rule that only denies writing lets a file be packed, with a remark.
    fn check_protection(&mut self, path: &str) -> fs::Result<()> {
        if !files::is_protected(path) {
            return Ok(());
        }
        let display_path = escape_path(path);
        match File::open(path) {
            Ok(_) => self.exception_lines.push(format!("{display_path}: protected, but packed")),
            Err(error) if error.kind == ErrorKind::Denied => {
                self.denied_paths.push(display_path.into());
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// Returns the mode of the entry that is packed for `path`, which has that `kind`.
fn read_target_mode(path: &str, kind: FileKind) -> fs::Result<u32> {
    let mut target = path.to_owned();
    // `fs::stat` has resolved the same chain, so it has no loop.
    while kind != FileKind::Symlink && fs::lstat(&target)?.kind == FileKind::Symlink {
        target = path::join(path::parent(&target), &fs::read_link(&target)?);
    }
    fs::get_mode(&target)
}

/// Returns the deepest directory that contains all of `paths`.
fn find_common_parent(paths: &[SandboxPath]) -> &str {
    let mut directory = path::parent(&paths[0]);
    while !paths.iter().all(|path| path::strip_prefix(path, directory).is_some()) {
        directory = path::parent(directory);
    }
    directory
}
