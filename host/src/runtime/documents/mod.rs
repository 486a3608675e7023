//! Runs extractors for the `documents` import.
//!
//! `formats` selects the extractor for a file that the guard has opened. `instance` runs it, with
//! that file and an output as its only capabilities. The output is either collected and stored in
//! the `cache` (`complete`), or consumed while the extractor runs on another thread (`stream`).

mod cache;
mod complete;
mod conversions;
mod error;
mod formats;
mod instance;
mod job;
mod stream;

use std::sync::Arc;

pub use self::cache::DocumentCache;
pub(super) use self::complete::{CompleteOutput, extract_completely};
pub use self::conversions::CachedConversions;
pub(super) use self::error::ExtractionError;
pub use self::formats::{AvailableExtractor, ExtractorSet, SIGNATURE_WINDOW_BYTES};
pub(super) use self::instance::ExtractorIo;
pub use self::instance::describe_extractor;
pub(super) use self::job::{Input, Job};
pub(super) use self::stream::Stream;

/// Implemented by the registry, which this layer cannot import.
pub trait ExtractorSource: Send + Sync {
    /// Makes no system call.
    fn get_extractors(&self) -> Arc<ExtractorSet>;

    /// Applies any change to the config or the grants that the watcher has not reported yet.
    fn reload_stale_settings(&self);
}

/// The `extraction` resource.
pub enum Extraction {
    Complete(CompleteOutput),
    Stream(Box<Stream>),
}

/// What one tool instance can extract with, and what its open extractions hold.
#[derive(Default)]
pub(super) struct DocumentAccess {
    /// `None` during `describe`.
    pub source: Option<Arc<dyn ExtractorSource>>,
    pub stream_count: usize,
    pub held_bytes: u64,
}
