//! Computes the result of a patch in memory. A dry run stops here.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;

use file_manager_common::fs::{self, FileId, FileKind};
use file_manager_common::path;
use file_manager_common::text::{Document, EncodingGuesses};
use file_manager_sdk::prelude::*;

use crate::hunks::apply_hunks;
use crate::patch::{Commit, FilePatch, Operation, format_path};

#[derive(Default)]
pub struct Plan {
    /// The files that the patch produces, by their final paths.
    pub files: BTreeMap<String, PlannedFile>,
    /// The existing files that it modifies, moves or deletes.
    pub consumed_paths: BTreeSet<String>,
    pub guesses: EncodingGuesses,
    /// Detects two paths of one file, of which only the last would keep its changes.
    edited_paths: BTreeMap<FileId, String>,
}

#[derive(Clone)]
pub struct PlannedFile {
    pub origin: Origin,
    /// `None` while the content is that of `origin`.
    pub document: Option<Document>,
    /// `None` keeps the mode.
    pub is_executable: Option<bool>,
}

/// Each path is that of a file before the patch.
#[derive(Clone)]
pub enum Origin {
    New,
    Existing(String),
    CopyOf(String),
}

impl Plan {
    pub fn build(commits: &[Commit]) -> Result<Self> {
        let mut plan = Self::default();
        for commit in commits {
            plan.add_commit(commit)?;
        }
        for (path, file) in &plan.files {
            if !matches!(&file.origin, Origin::Existing(source) if source == path) {
                plan.check_destination(path, &file.origin)?;
            }
        }
        Ok(plan)
    }

    /// Whether the patch produces a file at any depth beneath `directory`.
    pub fn has_file_beneath(&self, directory: &str) -> bool {
        let prefix = format!("{directory}/");
        self.files.range(prefix.clone()..).next().is_some_and(|(path, _)| path.starts_with(&prefix))
    }

    /// Resolves the sources of copies, and then those of renames, before anything else changes them.
    fn add_commit(&mut self, commit: &Commit) -> Result<()> {
        let mut sources = BTreeMap::new();
        for (index, patch) in commit.iter().enumerate() {
            if let Operation::Copy { source } = &patch.operation {
                sources.insert(index, self.copy_file(source)?);
            }
        }
        for (index, patch) in commit.iter().enumerate() {
            if let Operation::Rename { source } = &patch.operation {
                sources.insert(index, self.take_file(source)?);
            }
        }
        for (index, patch) in commit.iter().enumerate() {
            let file = match (sources.remove(&index), &patch.operation) {
                (Some(source), _) => source,
                (None, Operation::Create) => {
                    PlannedFile { origin: Origin::New, document: None, is_executable: None }
                }
                (None, _) => self.take_file(&patch.path)?,
            };
            self.add_file(patch, file)?;
        }
        Ok(())
    }

    fn add_file(&mut self, patch: &FilePatch, mut file: PlannedFile) -> Result<()> {
        let display_path = format_path(&patch.path);
        let must_be_empty = matches!(patch.operation, Operation::Delete { lists_content: true });
        if !patch.hunks.is_empty() || must_be_empty {
            let original = match file.document.take() {
                Some(document) => document,
                None => self.load_document(&file.origin)?,
            };
            let patched = apply_hunks(original, &patch.hunks).context(display_path.clone())?;
            ensure!(
                !must_be_empty || patched.decode_text().is_empty(),
                "{display_path} has lines that the patch does not remove, so it is not deleted. \
                 List every line, or use delete-file."
            );
            file.document = Some(patched);
        }
        if matches!(patch.operation, Operation::Delete { .. }) {
            return Ok(());
        }
        file.is_executable = patch.is_executable.or(file.is_executable);
        let is_duplicate = self.files.insert(patch.path.clone(), file).is_some();
        ensure!(!is_duplicate, "{display_path} already exists earlier in the patch.");
        Ok(())
    }

    /// Removes the file at `path` from the planned tree, and returns it.
    fn take_file(&mut self, path: &str) -> Result<PlannedFile> {
        if let Some(file) = self.files.remove(path) {
            return Ok(file);
        }
        let file = self.find_unpatched_file(path)?;
        self.consumed_paths.insert(path.into());
        Ok(file)
    }

    fn copy_file(&self, path: &str) -> Result<PlannedFile> {
        let mut file = match self.files.get(path) {
            Some(file) => file.clone(),
            None => self.find_unpatched_file(path)?,
        };
        if let Origin::Existing(source) = file.origin {
            file.origin = Origin::CopyOf(source);
        }
        Ok(file)
    }

    fn find_unpatched_file(&self, path: &str) -> Result<PlannedFile> {
        ensure!(
            !self.consumed_paths.contains(path),
            "{} is moved or deleted elsewhere in the patch.",
            format_path(path)
        );
        ensure!(
            fs::lstat(path)?.kind != FileKind::Directory,
            "{} is a directory. Use move-file or delete-file.",
            format_path(path)
        );
        Ok(PlannedFile {
            origin: Origin::Existing(path.into()),
            document: None,
            is_executable: None,
        })
    }

    fn load_document(&mut self, origin: &Origin) -> Result<Document> {
        let (Origin::Existing(path) | Origin::CopyOf(path)) = origin else {
            return Ok(Document::new_empty());
        };
        let document = Document::load(path)?;
        self.guesses.record_file(path, document.detected_encoding());
        if matches!(origin, Origin::Existing(_))
            && let Some(id) = fs::get_target_id(path)
            && let Some(other_path) = self.edited_paths.insert(id, path.clone())
        {
            bail!(
                "{} and {} are the same file. Patch them in separate calls.",
                format_path(&other_path),
                format_path(path)
            );
        }
        Ok(document)
    }

    /// Fails unless `path` is free once the consumed files are gone.
    fn check_destination(&self, path: &str, origin: &Origin) -> Result<()> {
        let display_path = format_path(path);
        ensure!(
            !self.has_file_beneath(path),
            "{display_path} is both a file and a directory in the patch."
        );
        let Some(obstacle) = find_obstacle(path)? else { return Ok(()) };
        let is_case_only_rename =
            matches!(origin, Origin::Existing(source) if fs::is_same_entry(source, path));
        let is_modified_ancestor = obstacle != path && self.files.contains_key(obstacle);
        if is_case_only_rename || (!is_modified_ancestor && self.is_consumed(obstacle)?) {
            return Ok(());
        }
        ensure!(
            obstacle == path,
            "{display_path}: its parent {} is a file.",
            format_path(obstacle)
        );
        bail!(
            "{display_path} already exists. Modify it instead, or delete it earlier in the patch."
        )
    }

    /// Whether `path` is a consumed file, or a directory that holds only such files.
    fn is_consumed(&self, path: &str) -> Result<bool> {
        if self.consumed_paths.contains(path) {
            return Ok(true);
        }
        if fs::lstat(path)?.kind != FileKind::Directory {
            return Ok(false);
        }
        let listing = fs::list_directory(path)?;
        for (_, name) in fs::parse_entries(&listing.entries) {
            if !self.is_consumed(&path::join(path, name))? {
                return Ok(false);
            }
        }
        Ok(!listing.entries.is_empty())
    }
}

/// Returns `path` if it exists, or else the ancestor that exists and is not a directory.
pub fn find_obstacle(path: &str) -> Result<Option<&str>> {
    let error = match fs::get_entry_kind(path) {
        Ok(kind) => return Ok(kind.map(|_| path)),
        Err(error) => error,
    };
    ensure!(error.kind.is_not_directory(), error);
    let mut ancestors = iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0));
    Ok(Some(ancestors.find(|ancestor| fs::lstat(ancestor).is_ok()).ok_or(error)?))
}
