//! Selects the extractor for a file.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::BoxFuture;

use super::cache::DocumentCache;
use crate::runtime::bindings::extractor_types::{Format, FormatKind, Signature};
use crate::runtime::component::LinkedExtractor;

/// Every signature lies within this many bytes from the start of a file.
pub const SIGNATURE_WINDOW_BYTES: usize = 1024;

type LoadFuture = BoxFuture<'static, Result<Arc<LinkedExtractor>, String>>;

/// An enabled extractor, whose machine code need not be loaded.
pub struct AvailableExtractor {
    pub name: String,
    pub digest: String,
    pub formats: Vec<Format>,
    pub is_built_in: bool,
    pub load: Box<dyn Fn() -> LoadFuture + Send + Sync>,
}

pub struct ExtractorSet {
    /// Of two that declare the same extension or signature, the first handles it.
    pub extractors: Vec<Arc<AvailableExtractor>>,
    pub cache: DocumentCache,
}

#[derive(Clone, Copy)]
pub(in crate::runtime) struct FormatMatch<'a> {
    pub extractor: &'a Arc<AvailableExtractor>,
    pub kind: FormatKind,
}

impl ExtractorSet {
    /// Returns the formats, in which no extension occurs twice.
    pub(in crate::runtime) fn list_formats(&self) -> Vec<Format> {
        let mut seen_extensions = HashSet::new();
        let mut formats: Vec<_> =
            self.iterate_formats().map(|(format, _)| format.clone()).collect();
        for format in &mut formats {
            format.extensions.retain(|extension| seen_extensions.insert(extension.clone()));
        }
        formats
    }

    /// Returns the format with the longest extension that `name` has.
    pub(in crate::runtime) fn find_by_name(&self, name: &str) -> Option<FormatMatch<'_>> {
        name.match_indices('.').find_map(|(dot_index, _)| {
            let suffix = &name[dot_index + 1..];
            self.find_format(|format| {
                format.extensions.iter().any(|extension| extension.eq_ignore_ascii_case(suffix))
            })
        })
    }

    pub(in crate::runtime) fn find_by_signature(&self, head: &[u8]) -> Option<FormatMatch<'_>> {
        let is_match = |Signature { offset, bytes }: &Signature| {
            head.get(*offset as usize..).is_some_and(|rest| rest.starts_with(bytes))
        };
        self.find_format(|format| format.signatures.iter().any(is_match))
    }

    fn find_format(&self, predicate: impl Fn(&Format) -> bool) -> Option<FormatMatch<'_>> {
        let (format, extractor) = self.iterate_formats().find(|(format, _)| predicate(format))?;
        Some(FormatMatch { extractor, kind: format.kind })
    }

    fn iterate_formats(&self) -> impl Iterator<Item = (&Format, &Arc<AvailableExtractor>)> {
        let extractors = self.extractors.iter();
        extractors
            .flat_map(|extractor| extractor.formats.iter().map(move |format| (format, extractor)))
    }
}
