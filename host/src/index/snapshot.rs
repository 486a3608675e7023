//! The segments of one root at one moment, with their documents numbered consecutively.

use std::collections::HashMap;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use foldhash::fast::RandomState;

use super::query::GramQuery;
use super::segment::{ContentKind, FileKey, Segment};

/// Valid only for the snapshot that returned it.
#[derive(Clone, Copy)]
pub struct DocumentId {
    pub(super) number: u32,
    pub(super) kind: ContentKind,
}

#[derive(Default)]
pub struct Snapshot {
    segments: Vec<Arc<Segment>>,
    documents: HashMap<FileKey, DocumentId, RandomState>,
}

impl Snapshot {
    pub(super) fn new(segments: Vec<Arc<Segment>>) -> Self {
        let count = segments.iter().map(|segment| segment.documents().len()).sum();
        let mut documents = HashMap::with_capacity_and_hasher(count, RandomState::default());
        let all_documents = segments.iter().flat_map(|segment| segment.documents());
        for (number, document) in (0..).zip(all_documents) {
            documents.insert(document.key, DocumentId { number, kind: document.kind });
        }
        Self { segments, documents }
    }

    pub(super) fn segments(&self) -> &[Arc<Segment>] {
        &self.segments
    }

    pub fn get_document_count(&self) -> usize {
        self.documents.len()
    }

    /// Returns the size on disk, in bytes.
    pub fn get_size(&self) -> u64 {
        self.segments.iter().map(|segment| segment.size).sum()
    }

    pub(super) fn find_document(&self, key: FileKey) -> Option<DocumentId> {
        self.documents.get(&key).copied()
    }

    /// Returns the numbers of the documents that may satisfy `query`. Those of a segment that cannot
    /// be read all may, and `report_damage` is called for it.
    pub(super) fn find_candidates(
        &self,
        query: &GramQuery,
        mut report_damage: impl FnMut(&Segment),
    ) -> FixedBitSet {
        let mut candidates = FixedBitSet::new();
        for segment in &self.segments {
            let first_number = candidates.len();
            candidates.grow(first_number + segment.documents().len());
            match segment.find_documents(query) {
                Ok(numbers) => {
                    candidates.extend(numbers.ones().map(|number| first_number + number))
                }
                Err(_) => {
                    candidates.insert_range(first_number..);
                    report_damage(segment);
                }
            }
        }
        candidates
    }
}
