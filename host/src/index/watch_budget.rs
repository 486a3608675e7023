//! Shares half of the user's inotify watches among all servers, so that an editor still gets some.
//!
//! Each lock file stands for a fixed number of watches, and the OS releases it when a server exits.

use std::fs::File;
use std::path::PathBuf;

use crate::fs::{open_or_create, platform};

const WATCHES_PER_LOCK: usize = 2048;

pub struct WatchBudget {
    directory: PathBuf,
    locks: Vec<File>,
    /// The lock files before this one were tried, and are not tried again until [`Self::retry`].
    next_number: usize,
    lock_count: usize,
}

impl WatchBudget {
    pub fn new(directory: PathBuf) -> Self {
        let lock_count = platform::ChangeWatcher::get_watch_limit() / 2 / WATCHES_PER_LOCK;
        Self { directory, locks: Vec::new(), next_number: 0, lock_count }
    }

    /// Returns whether this process may have `watch_count` watches.
    pub fn try_reserve(&mut self, watch_count: usize) -> bool {
        while self.locks.len() * WATCHES_PER_LOCK < watch_count {
            if self.next_number == self.lock_count {
                return false;
            }
            let file = open_or_create(&self.directory.join(self.next_number.to_string()));
            self.locks.extend(file.ok().filter(|file| file.try_lock().is_ok()));
            self.next_number += 1;
        }
        true
    }

    /// Another server may have exited since.
    pub fn retry(&mut self) {
        self.next_number = 0;
    }
}
