//! What a tool sees of a directory.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::SystemTime;

use file_manager_policy::{Descendant, FileKind, Operation, RootPath, STAGED_PREFIX, Target};

use super::error::Result;
use super::listing::Listing;
use super::resolve::ResolvedPath;
use super::state::Guard;
use crate::bounded_cache::BoundedCache;
use crate::fs::ContentVersion;

/// The size of one part of a cached listing. A directory that fits in one part is not cached.
const PART_ENTRY_COUNT: usize = 4096;
const MAX_LISTING_CACHE_BYTES: usize = 64 << 20;

/// The listings are unfiltered, so that every use applies the rights of the current call.
static LARGE_LISTINGS: BoundedCache<ContentVersion, Listing> =
    BoundedCache::new(MAX_LISTING_CACHE_BYTES);

/// The result of [`Guard::list_from`].
pub struct ListingEnd {
    /// The name of the first entry of the next part.
    pub next_start: Option<String>,
    pub non_utf8_count: u32,
}

struct SharedListing {
    listing: Arc<Listing>,
    is_cached: bool,
}

impl Guard {
    /// Lists the entries of a directory that the tool may see, including its own unpublished files.
    ///
    /// # Errors
    ///
    /// A denial without the `list` right or for a hidden directory, an error for a missing path,
    /// or the error of reading the directory.
    pub fn list_directory(&self, resolved: &ResolvedPath) -> Result<Listing> {
        self.check_listable(resolved)?;
        let directory = resolved.real_path();
        self.context.access_log.lock().record_walk(directory);
        let mut listing =
            self.read_listing(resolved, &self.list_unpublished_children(directory))?;
        listing.retain(self.build_entry_filter(directory));
        Ok(listing)
    }

    /// As [`Self::list_directory`], but calls `visit` for one part of the entries, from the name
    /// `start` on. Unless the listing is cached, that part extends to the end of the directory.
    ///
    /// # Errors
    ///
    /// As [`Self::list_directory`].
    pub fn list_from(
        &self,
        resolved: &ResolvedPath,
        start: &str,
        mut visit: impl FnMut(&str, FileKind),
    ) -> Result<ListingEnd> {
        self.check_listable(resolved)?;
        self.record_listing(resolved.real_path(), start);
        let SharedListing { listing, is_cached } = self.load_listing(resolved, start)?;
        let is_shown = self.build_entry_filter(resolved.real_path());
        let mut entries = listing.iter_from(start).filter(|&(name, kind)| is_shown(name, kind));
        let max_count = if is_cached { PART_ENTRY_COUNT } else { usize::MAX };
        for (name, kind) in entries.by_ref().take(max_count) {
            visit(name, kind);
        }
        let next_start = entries.next().map(|(name, _)| name.into());
        Ok(ListingEnd { next_start, non_utf8_count: listing.non_utf8_count })
    }

    /// Adds a listing of `directory` from the name `start` to the access log.
    pub(super) fn record_listing(&self, directory: &RootPath, start: &str) {
        let mut access_log = self.context.access_log.lock();
        if start.is_empty() {
            access_log.record_walk(directory);
        } else {
            access_log.record_continued_walk(directory);
        }
    }

    /// Checks that `resolved` is a directory that the tool may list.
    ///
    /// # Errors
    ///
    /// As [`Self::list_directory`].
    pub fn check_listable(&self, resolved: &ResolvedPath) -> Result<()> {
        self.authorize(Operation::List, resolved.to_target())?;
        match resolved.kind() {
            Some(FileKind::Directory) => Ok(()),
            Some(_) => Err(ErrorKind::NotADirectory.into()),
            None => Err(resolved.build_missing_error()),
        }
    }

    /// Returns whether `name` exists in `directory`, and would appear in the tool's listing of it.
    pub fn has_listable_entry(&self, directory: &ResolvedPath, name: &str) -> bool {
        let directory = directory.real_path();
        let Ok(path) = directory.join(name) else { return false };
        self.get_kind(&path)
            .is_some_and(|kind| self.allows_on_child(Operation::ListEntry, directory, name, kind))
    }

    /// Only a continuation uses the cache. A listing with an empty `start` reads the directory, so
    /// it is current even on a filesystem that does not maintain directory timestamps.
    fn load_listing(&self, resolved: &ResolvedPath, start: &str) -> Result<SharedListing> {
        let unpublished = self.list_unpublished_children(resolved.real_path());
        if !start.is_empty()
            && unpublished.is_empty()
            && let Some(listing) = LARGE_LISTINGS.get(&resolved.entry.get_version()?)
        {
            return Ok(SharedListing { listing, is_cached: true });
        }
        let read_time = SystemTime::now();
        let listing = Arc::new(self.read_listing(resolved, &unpublished)?);
        if listing.len() <= PART_ENTRY_COUNT || !unpublished.is_empty() {
            return Ok(SharedListing { listing, is_cached: false });
        }
        let version = resolved.entry.get_version()?;
        let is_cached = version.is_settled_at(read_time)
            && LARGE_LISTINGS.insert(version, listing.clone(), listing.get_memory_size());
        Ok(SharedListing { listing, is_cached })
    }

    /// Reads and sorts all entries, whatever the tool's rights.
    fn read_listing(&self, resolved: &ResolvedPath, unpublished: &[RootPath]) -> Result<Listing> {
        let mut listing = Listing::default();
        let handle = resolved.entry.list(|name, kind| match name.to_str() {
            Some(name) if name.starts_with(STAGED_PREFIX) => {}
            Some(name) => listing.push(name, kind),
            None => listing.non_utf8_count += 1,
        })?;
        // A walk opens the directory's entries next.
        let directory = resolved.real_path();
        self.get_root(directory).insert(directory.as_str(), handle);
        for path in unpublished {
            listing.push(path.file_name(), FileKind::File);
        }
        listing.sort();
        Ok(listing)
    }

    fn list_unpublished_children(&self, directory: &RootPath) -> Vec<RootPath> {
        let mut paths = self.transaction.list_unpublished(directory);
        paths.retain(|path| path.parent().as_ref() == Some(directory));
        paths
    }

    /// Returns a predicate for the entries of `directory` that the tool may see.
    pub(super) fn build_entry_filter(
        &self,
        directory: &RootPath,
    ) -> impl Fn(&str, FileKind) -> bool {
        let shows_all = self.context.authorizer.can_list_all_entries(directory);
        move |name, kind| {
            shows_all || self.allows_on_child(Operation::ListEntry, directory, name, kind)
        }
    }

    /// Returns up to `max_count` names in `directory` that the tool could `stat`, for suggestions.
    /// The list is empty if the directory is unreadable or its path contains a symlink.
    pub fn list_visible_names(&self, directory: &RootPath, max_count: usize) -> Vec<String> {
        let mut names = Vec::new();
        if self.get_kind(directory) != Some(FileKind::Directory) {
            return names;
        }
        let Ok(entry) = self.get_root(directory).get_entry(directory.as_str()) else {
            return names;
        };
        _ = entry.list(|name, kind| {
            if names.len() < max_count
                && let Some(name) = name.to_str()
                && self.allows_on_child(Operation::Stat, directory, name, kind)
            {
                names.push(name.to_owned());
            }
        });
        names
    }

    /// Returns the kind of what is at `path`, or `None` if there is nothing that can be looked up.
    /// This is for the host's own use, and asks the policy nothing.
    pub fn get_kind(&self, path: &RootPath) -> Option<FileKind> {
        let entry = self.preopens.get(path.root_index())?.get_entry(path.as_str()).ok()?;
        Some(entry.stat().ok()??.kind)
    }

    /// Lists everything that would move or disappear with `directory`, for the policy.
    pub(super) fn list_descendants(&self, directory: &RootPath) -> Option<Vec<Descendant>> {
        let unpublished = self.transaction.list_unpublished(directory).into_iter();
        let mut descendants: Vec<_> =
            unpublished.map(|path| Descendant { path, kind: FileKind::File }).collect();
        let mut stack = Vec::new();
        if self.get_kind(directory) == Some(FileKind::Directory) {
            stack.push((
                self.get_root(directory).get_entry(directory.as_str()).ok()?,
                directory.clone(),
            ));
        }
        while let Some((parent, parent_path)) = stack.pop() {
            for (entry, kind) in parent.list_children().ok()? {
                let name = entry.name().to_string_lossy();
                if name.starts_with(STAGED_PREFIX) {
                    continue;
                }
                let path = parent_path.join(&name).ok()?;
                if kind == FileKind::Directory {
                    stack.push((entry, path.clone()));
                }
                descendants.push(Descendant { path, kind });
            }
        }
        Some(descendants)
    }

    pub(super) fn allows_on_child(
        &self,
        operation: Operation,
        directory: &RootPath,
        name: &str,
        kind: FileKind,
    ) -> bool {
        directory
            .join(name)
            .is_ok_and(|path| self.authorize(operation, Target::existing(&path, kind)).is_ok())
    }
}
