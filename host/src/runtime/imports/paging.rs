//! The `listings` and `snapshots` interfaces, with which a page costs time in proportion to its size.

use std::sync::Arc;

use file_manager_policy::{Authorizer, Right};

use super::files::pack_entry;
use crate::bounded_cache::BoundedCache;
use crate::guard::{self, FollowSymlinks, Guard, ListingEnd, ResolvedPath};
use crate::runtime::bindings::{files, listings, snapshots};
use crate::runtime::state::StoreState;

const MAX_SNAPSHOT_CACHE_BYTES: usize = 64 << 20;

static SNAPSHOTS: BoundedCache<u64, Snapshot> = BoundedCache::new(MAX_SNAPSHOT_CACHE_BYTES);

struct Snapshot {
    /// The rights and deny rules under which `data` was collected.
    authorizer: Arc<Authorizer>,
    data: Vec<u8>,
}

impl Snapshot {
    /// Compares rights by value, because every catalog update creates new authorizers.
    fn is_readable_by(&self, reader: &Authorizer) -> bool {
        let has_same_scope = |right| {
            self.authorizer.rights().format_scope(right) == reader.rights().format_scope(right)
        };
        Arc::ptr_eq(self.authorizer.policy(), reader.policy())
            && Right::ALL.into_iter().all(has_same_scope)
    }
}

impl From<files::Failure> for listings::Failure {
    fn from(failure: files::Failure) -> Self {
        match failure {
            files::Failure::Missing => Self::Missing,
            files::Failure::Refused => Self::Refused,
            files::Failure::Other(message) => Self::Other(message),
        }
    }
}

impl StoreState {
    /// Returns the part of the directory `path` that `pack_entries` appends to its last argument.
    pub(super) fn list_part(
        &self,
        path: &str,
        start: &str,
        pack_entries: impl FnOnce(&Guard, &ResolvedPath, &mut String) -> guard::Result<ListingEnd>,
    ) -> Result<listings::ListingPart, listings::Failure> {
        self.guard.context().access_log.lock().is_traversal = true;
        let mut entries = String::new();
        let end = self.call_guard(|guard| {
            pack_entries(
                guard,
                &guard.resolve_sandbox_path(path, FollowSymlinks::Yes)?,
                &mut entries,
            )
        })?;
        let non_utf8_count = if start.is_empty() { end.non_utf8_count } else { 0 };
        Ok(listings::ListingPart { entries, non_utf8_count, next_start: end.next_start })
    }
}

impl listings::Host for StoreState {
    fn list_from(
        &mut self,
        path: String,
        start: String,
    ) -> Result<listings::ListingPart, listings::Failure> {
        self.list_part(&path, &start, |guard, resolved, entries| {
            guard.list_from(resolved, &start, |name, kind| pack_entry(entries, name, kind))
        })
    }
}

impl snapshots::Host for StoreState {
    fn save(&mut self, data: Vec<u8>) -> Option<u64> {
        let id = getrandom::u64().ok()?;
        let size_bytes = data.len();
        let authorizer = self.guard.context().authorizer.clone();
        SNAPSHOTS.insert(id, Arc::new(Snapshot { authorizer, data }), size_bytes).then_some(id)
    }

    fn read(&mut self, id: u64, offset: u32, length: u32) -> Vec<u8> {
        let Some(snapshot) = SNAPSHOTS.get(&id) else { return Vec::new() };
        if !snapshot.is_readable_by(&self.guard.context().authorizer) {
            return Vec::new();
        }
        let remaining = snapshot.data.get(offset as usize..).unwrap_or_default();
        remaining[..remaining.len().min(length as usize)].to_vec()
    }
}
