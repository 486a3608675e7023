//! Creates files and directories below the destination, never through a symlink.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use file_manager_common::format::escape_path;
use file_manager_common::fs::{self, ErrorKind, File, FileKind};
use file_manager_common::path;
use file_manager_sdk::host::files;
use file_manager_sdk::prelude::*;

const EXCLUDE_ADVICE: &str = "To extract the rest, exclude it.";

#[derive(Clone, Copy)]
pub struct Attributes {
    pub mode: u32,
    /// Since the Unix epoch. `None` leaves the current time.
    pub modified: Option<Duration>,
}

impl Attributes {
    pub fn apply(self, path: &str) -> fs::Result<()> {
        if let Some(modified) = self.modified {
            fs::set_modified_time(path, modified)?;
        }
        fs::set_mode(path, self.mode)
    }
}

pub struct Destination {
    pub directory: String,
    overwrite: bool,
    /// `directory`, and those below it that are known to be no symlinks.
    checked_directories: BTreeSet<String>,
    /// The directories that this call created, with their attributes in the archive.
    created_directories: BTreeMap<String, Option<Attributes>>,
    written_files: BTreeSet<String>,
    /// The number of files that existed before this call.
    pub replaced_count: usize,
}

impl Destination {
    pub fn create(directory: &str, overwrite: bool) -> Result<Self> {
        fs::create_directories(directory)?;
        Ok(Self {
            directory: directory.into(),
            overwrite,
            checked_directories: [directory.into()].into(),
            created_directories: BTreeMap::new(),
            written_files: BTreeSet::new(),
            replaced_count: 0,
        })
    }

    pub fn has_written(&self, path: &str) -> bool {
        self.written_files.contains(path)
    }

    pub fn get_file_count(&self) -> usize {
        self.written_files.len()
    }

    /// An existing directory is merged into, and keeps its attributes.
    pub fn create_directory(&mut self, path: &str, attributes: Attributes) -> Result<()> {
        self.prepare_directory(path)?;
        if let Some(pending) = self.created_directories.get_mut(path) {
            *pending = Some(attributes);
        }
        Ok(())
    }

    /// Creates an empty file. A later entry replaces an earlier one of the same path, as in tar.
    pub fn create_file(&mut self, path: &str) -> Result<File> {
        self.prepare_directory(path::parent(path))?;
        let is_repeated = !self.written_files.insert(path.into());
        let mut result = File::create(path, is_repeated);
        if result.as_ref().is_err_and(|error| error.kind == ErrorKind::AlreadyExists) {
            ensure!(
                self.overwrite,
                "{} already exists. Set overwrite to replace it, or choose another destination.",
                escape_path(path)
            );
            reject_symlink(path, fs::get_entry_kind(path)?)?;
            self.replaced_count += 1;
            result = File::create(path, true);
        }
        let file = result.map_err(add_exclude_advice)?;
        // A secret may be created, but could then not be read, checked or deleted by any tool.
        ensure!(
            !files::is_protected(path),
            "a deny rule protects {}. {EXCLUDE_ADVICE}",
            escape_path(path)
        );
        Ok(file)
    }

    /// Sets the attributes of directories last, since each new entry changes the time, and a
    /// read-only directory could not have been populated.
    pub fn finish_directories(&self) -> fs::Result<()> {
        for (path, attributes) in self.created_directories.iter().rev() {
            if let Some(attributes) = attributes {
                attributes.apply(path)?;
            }
        }
        Ok(())
    }

    /// `path` must be `self.directory` or below it.
    fn prepare_directory(&mut self, path: &str) -> Result<()> {
        let mut unchecked_paths = Vec::new();
        let mut ancestor = path;
        while !self.checked_directories.contains(ancestor) {
            unchecked_paths.push(ancestor);
            ancestor = path::parent(ancestor);
        }
        for &directory in unchecked_paths.iter().rev() {
            let kind = fs::get_entry_kind(directory).map_err(add_exclude_advice)?;
            reject_symlink(directory, kind)?;
            if kind != Some(FileKind::Directory) {
                fs::create_directory(directory).map_err(add_exclude_advice)?;
                self.created_directories.insert(directory.into(), None);
            }
            self.checked_directories.insert(directory.into());
        }
        Ok(())
    }
}

fn reject_symlink(path: &str, kind: Option<FileKind>) -> Result<()> {
    ensure!(
        kind != Some(FileKind::Symlink),
        "{} is a symlink, which the entry would be written through. Delete it first, or choose \
         another destination.",
        escape_path(path)
    );
    Ok(())
}

fn add_exclude_advice(error: fs::Error) -> anyhow::Error {
    anyhow::anyhow!("{error} {EXCLUDE_ADVICE}")
}
