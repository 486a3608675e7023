//! The `index` interface: listings without the entries that the search index rules out.

use std::sync::Arc;

use super::files::pack_entry;
use crate::guard::CandidateQuery;
use crate::index::{Candidate, Condition};
use crate::runtime::bindings::{index, listings};
use crate::runtime::documents::CachedConversions;
use crate::runtime::state::StoreState;

/// With more, a listing omits nothing, so that a tool cannot make each entry expensive.
const MAX_RETAINED_NAME_COUNT: usize = 16;

impl From<index::Query> for CandidateQuery {
    fn from(index::Query { condition, retained_names }: index::Query) -> Self {
        let condition = match condition {
            index::Condition::Name(text) => Condition::Name(text),
            index::Condition::Text(regex) => {
                Condition::Content { regex, converts_documents: false }
            }
            index::Condition::ConvertedText(regex) => {
                Condition::Content { regex, converts_documents: true }
            }
        };
        Self { condition, retained_names }
    }
}

impl index::Host for StoreState {
    fn list_candidates(
        &mut self,
        query: index::Query,
        path: String,
        start: String,
    ) -> Result<listings::ListingPart, listings::Failure> {
        let is_bounded = query.retained_names.len() <= MAX_RETAINED_NAME_COUNT;
        let sources =
            self.indexes.clone().zip(self.documents.source.clone()).filter(|_| is_bounded);
        self.list_part(&path, &start, |guard, resolved, entries| {
            let Some((indexes, extractors)) = sources.filter(|_| guard.can_use_index(resolved))
            else {
                return guard
                    .list_from(resolved, &start, |name, kind| pack_entry(entries, name, kind));
            };
            let limits = guard.context().limits;
            let conversions =
                || Arc::new(CachedConversions::new(extractors.get_extractors(), limits)) as _;
            let search = guard.start_search(resolved, query.into(), &indexes, conversions)?;
            guard.list_candidates(resolved, &start, &search, |name, candidate| match candidate {
                Candidate::Entry(kind) => pack_entry(entries, name, kind),
                Candidate::BinaryFile => entries.extend(["b", name, "/"]),
            })
        })
    }
}
