//! Keeps the listings and file keys of watched directories, so that a query needs no system call
//! for what has not changed.
//!
//! Invariant: after [`Tree::apply_events`], each cached directory is as it is on disk. Its watches
//! are added before it is read, and the first event of any of them removes it. Each file has a watch
//! of its own, because a directory's watch misses a write through a hard link elsewhere.

use std::collections::HashMap;
use std::io;

use file_manager_policy::RootPath;

use super::cached_directory::{CachedDirectory, Slot, Subdirectory};
use super::outline::Outline;
use super::snapshot::Snapshot;
use super::watch_budget::WatchBudget;
use crate::fs::platform::{ChangeWatcher, WatchId};
use crate::fs::{Directory, FileId};

pub struct Tree {
    watcher: ChangeWatcher,
    pub(super) budget: WatchBudget,
    /// A file with hard links can be in several directories.
    slots_by_watch: HashMap<WatchId, Vec<Slot>>,
    slots_by_path: HashMap<RootPath, Slot>,
    /// By slot.
    directories: Vec<Option<CachedDirectory>>,
    pub(super) outline: Outline,
    /// The directory that is being read, unless it has changed since that began.
    loading_slot: Option<Slot>,
}

impl Tree {
    pub(super) fn new(budget: WatchBudget) -> io::Result<Self> {
        Ok(Self {
            watcher: ChangeWatcher::new()?,
            budget,
            slots_by_watch: HashMap::new(),
            slots_by_path: HashMap::new(),
            directories: Vec::new(),
            outline: Outline::default(),
            loading_slot: None,
        })
    }

    /// Returns how to refer to the directory `id` at `path`, if that path has ever been cached.
    pub fn locate(&self, path: &RootPath, id: FileId) -> Option<Subdirectory> {
        Some(Subdirectory { slot: *self.slots_by_path.get(path)?, id })
    }

    pub(super) fn get_directory(
        &self,
        Subdirectory { slot, id }: Subdirectory,
    ) -> Option<&CachedDirectory> {
        self.directories[slot as usize].as_ref().filter(|directory| directory.id == id)
    }

    /// Gives the ancestors of `path` their slots first.
    pub(super) fn assign_slot(&mut self, path: &RootPath) -> Slot {
        if let Some(&slot) = self.slots_by_path.get(path) {
            return slot;
        }
        if let Some(parent) = path.parent() {
            self.assign_slot(&parent);
        }
        let slot = self.directories.len() as Slot;
        self.directories.push(None);
        self.slots_by_path.insert(path.clone(), slot);
        slot
    }

    /// Removes the directories that have changed.
    ///
    /// # Errors
    ///
    /// If any change may have been missed. The tree must then be discarded.
    pub(super) fn apply_events(&mut self) -> io::Result<()> {
        for watch in self.watcher.drain_events()? {
            for slot in self.slots_by_watch.remove(&watch).unwrap_or_default() {
                self.directories[slot as usize] = None;
                self.outline.remove(slot);
                self.loading_slot.take_if(|loading_slot| *loading_slot == slot);
            }
        }
        Ok(())
    }

    pub(super) fn start_loading(&mut self, path: &RootPath) {
        self.loading_slot = Some(self.assign_slot(path));
    }

    /// Watches the file `name` in the `directory` that is being read, or with `None` its entries.
    pub(super) fn add_watch(
        &mut self,
        directory: &Directory,
        name: Option<&str>,
    ) -> io::Result<()> {
        let slot = self.loading_slot.ok_or(io::ErrorKind::Interrupted)?;
        if !self.budget.try_reserve(self.slots_by_watch.len() + 1) {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let watch = directory.add_watch(&self.watcher, name)?;
        let slots = self.slots_by_watch.entry(watch).or_default();
        if !slots.contains(&slot) {
            slots.push(slot);
        }
        Ok(())
    }

    /// Caches `directory`, unless it has changed since [`Self::start_loading`].
    pub(super) fn finish_loading(&mut self, directory: CachedDirectory) {
        if let Some(slot) = self.loading_slot.take() {
            self.outline.insert(slot, &directory);
            self.directories[slot as usize] = Some(directory);
        }
    }

    pub(super) fn look_up_documents(&mut self, snapshot: &Snapshot) {
        self.outline = Outline::default();
        for (slot, directory) in (0..).zip(&mut self.directories) {
            if let Some(directory) = directory {
                directory.look_up_documents(snapshot);
                self.outline.insert(slot, directory);
            }
        }
    }
}
