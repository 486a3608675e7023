//! The `temporary` interface, and the descriptors of `wasi:filesystem` inside that directory.
//!
//! No right applies there. wasmtime-wasi refuses a path that leaves a handle, and no link can be made.

use std::io::ErrorKind;
use std::sync::Arc;

use file_manager_policy::{FileKind, STAGED_PREFIX};
use wasmtime_wasi::p2::bindings::filesystem::types::DescriptorFlags;

use crate::fs::{Entry, FileIdentity, Stat, TemporaryDirectory};
use crate::guard::{Content, Listing, OpenOptions, Result};
use crate::runtime::bindings::temporary;
use crate::runtime::state::StoreState;

/// A handle keeps its path, so this bounds the host's memory.
const MAX_PATH_BYTES: usize = 4096;

/// Starts with a reserved name, so that it hides no file of a root.
pub fn get_mount_point() -> String {
    format!("/{STAGED_PREFIX}tmp")
}

impl temporary::Host for StoreState {
    fn get_directory(&mut self) -> String {
        get_mount_point()
    }
}

pub struct TemporaryHandle {
    directory: Arc<TemporaryDirectory>,
    /// `None` for the preopen, which must not create the directory.
    entry: Option<Entry>,
    /// `None` for a directory.
    pub content: Option<Content>,
    pub flags: DescriptorFlags,
}

impl TemporaryHandle {
    pub fn preopen(directory: Arc<TemporaryDirectory>) -> Self {
        let flags = DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY;
        Self { directory, entry: None, content: None, flags }
    }

    /// Returns the entry at `path` below this directory.
    pub fn resolve(&self, path: &str) -> Result<Entry> {
        if path.len() > MAX_PATH_BYTES {
            return Err(ErrorKind::InvalidFilename.into());
        }
        let base = match &self.entry {
            Some(entry) => entry.open_directory()?,
            None => self.directory.open()?,
        };
        Ok(Entry::new(&base, path))
    }

    pub fn get_entry(&self) -> Result<Entry> {
        self.entry.clone().map_or_else(|| self.resolve("."), Ok)
    }

    pub fn open(&self, path: &str, options: OpenOptions, flags: DescriptorFlags) -> Result<Self> {
        let entry = self.resolve(path)?;
        let file = match entry.stat()?.map(|stat| stat.kind) {
            None if options.create => Some(self.directory.create_file(&entry)?),
            None => return Err(ErrorKind::NotFound.into()),
            Some(_) if options.create && options.exclusive => {
                return Err(ErrorKind::AlreadyExists.into());
            }
            Some(FileKind::Directory) if options.write || options.truncate => {
                return Err(ErrorKind::IsADirectory.into());
            }
            Some(FileKind::Directory) => None,
            Some(_) if options.directory => return Err(ErrorKind::NotADirectory.into()),
            Some(_) => Some(self.directory.open_file(&entry)?),
        };
        if let Some(file) = file.as_ref().filter(|_| options.truncate) {
            file.set_size(0)?;
        }
        let content = file.map(Content::Temporary);
        Ok(Self { directory: self.directory.clone(), entry: Some(entry), content, flags })
    }

    pub fn stat(&self) -> Result<Stat> {
        match &self.content {
            Some(Content::Temporary(file)) => Ok(file.as_file().stat()?),
            _ => self.stat_at("."),
        }
    }

    pub fn stat_at(&self, path: &str) -> Result<Stat> {
        Ok(self.resolve(path)?.stat()?.ok_or(ErrorKind::NotFound)?)
    }

    pub fn identify(&self) -> Result<FileIdentity> {
        match &self.content {
            Some(Content::Temporary(file)) => Ok(file.as_file().hash_metadata()?),
            _ => self.identify_at("."),
        }
    }

    pub fn identify_at(&self, path: &str) -> Result<FileIdentity> {
        Ok(self.resolve(path)?.hash_metadata()?)
    }

    pub fn list(&self) -> Result<Listing> {
        let mut listing = Listing::default();
        self.get_entry()?.list(|name, kind| listing.push(&name.to_string_lossy(), kind))?;
        Ok(listing)
    }

    pub fn create_directory(&self, path: &str) -> Result<()> {
        Ok(self.directory.create_directory(&self.resolve(path)?)?)
    }

    pub fn remove_directory(&self, path: &str) -> Result<()> {
        Ok(self.directory.displace(&self.resolve(path)?, Entry::remove_directory)?)
    }

    pub fn remove_file(&self, path: &str) -> Result<()> {
        Ok(self.directory.displace(&self.resolve(path)?, Entry::remove_file)?)
    }

    pub fn rename(&self, path: &str, destination: &Entry) -> Result<()> {
        let source = self.resolve(path)?;
        Ok(self.directory.displace(destination, |entry| source.rename_replacing(entry))?)
    }
}
