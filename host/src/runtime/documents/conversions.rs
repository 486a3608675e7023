//! Gives the search index the text that searches have already extracted.

use std::io;
use std::sync::Arc;

use super::cache::CacheKey;
use super::formats::{ExtractorSet, SIGNATURE_WINDOW_BYTES};
use super::job::Input;
use crate::config::Limits;
use crate::fs::File;
use crate::index::{Conversion, ConversionSource};
use crate::runtime::bindings::extractor_types::{FormatKind, Request};

pub struct CachedConversions {
    extractors: Arc<ExtractorSet>,
    /// Those of the searching tool, since they are part of the cache's key.
    limits: Limits,
}

impl CachedConversions {
    pub fn new(extractors: Arc<ExtractorSet>, limits: Limits) -> Self {
        Self { extractors, limits }
    }
}

impl ConversionSource for CachedConversions {
    fn describe_extractors(&self) -> String {
        self.extractors.extractors.iter().map(|extractor| extractor.digest.as_str()).collect()
    }

    fn find_conversion(&self, name: &str, file: &File) -> io::Result<Conversion> {
        let format = match self.extractors.find_by_name(name) {
            Some(format) => Some(format),
            None => {
                self.extractors.find_by_signature(&file.read_at(0, SIGNATURE_WINDOW_BYTES as u64)?)
            }
        };
        let Some(format) = format.filter(|format| format.kind != FormatKind::Image) else {
            return Ok(Conversion::None);
        };
        if format.kind != FormatKind::Document {
            return Ok(Conversion::Incomplete);
        }
        let input = Input { name: name.into(), file: file.clone(), version: file.get_version()? };
        let key = CacheKey::new(format.extractor, &input, Request::Text, &self.limits)?;
        Ok(match self.extractors.cache.get(&key) {
            None => Conversion::NotCached,
            Some(Ok(output)) if output.summary.remarks.is_empty() => {
                Conversion::Text(output.content)
            }
            Some(_) => Conversion::Incomplete,
        })
    }
}
