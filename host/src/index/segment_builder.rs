//! Inverts the grams of some documents into the bytes of a segment.

use std::mem;

use serde::Serialize;

use super::grams::{GRAM_LIMIT, Gram};
use super::postings::PageEncoder;
use super::segment::{Document, Extent, Page, Table};
use crate::fs::compute_checksum;

/// Bounds the memory of a builder. A query reads a page of every segment, so fewer are faster.
const MAX_POSTING_COUNT: usize = 4_000_000;
const DOCUMENT_BITS: u32 = 16;

/// A lookup decodes half a page on average, and each page takes 16 bytes of memory.
const MIN_PAGE_BYTES: usize = 768;

/// Grams that differ only in this many low bits share a bucket, which is sorted in the CPU's cache.
const BUCKET_BITS: u32 = 12;

pub struct SegmentBuilder {
    documents: Vec<Document>,
    paths: Vec<String>,
    /// Each posting is the low bits of its gram, followed by the number of its document.
    buckets: Vec<Vec<u32>>,
    posting_count: usize,
}

impl SegmentBuilder {
    pub fn new() -> Self {
        let buckets = vec![Vec::new(); GRAM_LIMIT >> BUCKET_BITS];
        Self { documents: Vec::new(), paths: Vec::new(), buckets, posting_count: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.documents.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.posting_count >= MAX_POSTING_COUNT || self.documents.len() == 1 << DOCUMENT_BITS
    }

    /// The builder must not be full, and `grams` must be distinct.
    pub fn add_document(&mut self, path: &str, document: Document, grams: &[Gram]) {
        let number = self.documents.len() as u32;
        for gram in grams {
            let posting = (gram % (1 << BUCKET_BITS)) << DOCUMENT_BITS | number;
            self.buckets[(gram >> BUCKET_BITS) as usize].push(posting);
        }
        self.posting_count += grams.len();
        self.documents.push(document);
        self.paths.push(path.into());
    }

    /// Returns the content of the segment's file, and empties the builder.
    pub fn take_segment(&mut self) -> Vec<u8> {
        let Self { documents, paths, buckets, .. } = mem::replace(self, Self::new());
        let mut output = Vec::new();
        let pages = append_pages(&mut output, buckets);
        let paths = append_serialized(&mut output, &paths);
        let table = append_serialized(&mut output, &Table { documents, pages, paths });
        output.extend([table.length.to_le_bytes(), table.checksum].as_flattened());
        output
    }
}

fn append_pages(output: &mut Vec<u8>, buckets: Vec<Vec<u32>>) -> Vec<Page> {
    let mut pages = Vec::new();
    let mut finish_page = |first_gram, encoder: PageEncoder| {
        pages.push(Page { first_gram, extent: append_extent(output, &encoder.into_bytes()) });
    };
    let mut first_gram = 0;
    let mut encoder = PageEncoder::default();
    let get_low_bits = |posting: &u32| (posting >> DOCUMENT_BITS) as u16;
    for (high_bits, mut postings) in (0..).zip(buckets) {
        // The sort is stable, so the documents of each gram stay in ascending order.
        radsort::sort_by_key(&mut postings, get_low_bits);
        for list in postings.chunk_by(|left, right| get_low_bits(left) == get_low_bits(right)) {
            let gram = high_bits << BUCKET_BITS | Gram::from(get_low_bits(&list[0]));
            if encoder.get_size() >= MIN_PAGE_BYTES {
                finish_page(mem::replace(&mut first_gram, gram), mem::take(&mut encoder));
            }
            encoder.push_list(gram, list.iter().map(|posting| posting % (1 << DOCUMENT_BITS)));
        }
    }
    finish_page(first_gram, encoder);
    pages
}

fn append_serialized(output: &mut Vec<u8>, value: &impl Serialize) -> Extent {
    append_extent(output, &postcard::to_vec(value).expect("a segment is serializable"))
}

fn append_extent(output: &mut Vec<u8>, bytes: &[u8]) -> Extent {
    let offset = output.len() as u32;
    output.extend(bytes);
    Extent { offset, length: bytes.len() as u32, checksum: compute_checksum(&[bytes]) }
}
