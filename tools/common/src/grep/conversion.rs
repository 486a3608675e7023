//! Decides which files a search reads through an extractor.

use file_manager_sdk::extractor::FormatKind;

use super::FileFilter;
use crate::documents::FormatFilter;
use crate::fs::{self, FileKind};
use crate::text::{Encoding, TextReader};
use crate::walk::Glob;
use crate::walk::pattern::{Case, Pattern, normalize_path};

pub(super) struct Converter {
    formats: FormatFilter,
    directory: String,
    glob: Option<Glob>,
}

impl Converter {
    pub fn new(filter: &FileFilter) -> Self {
        Self {
            formats: FormatFilter::load(),
            directory: filter.directory.to_string(),
            glob: filter.glob.clone(),
        }
    }

    /// Opens the text to search at `path`. Returns `None` for a compressed file or an archive that
    /// the arguments do not name, since decompressing it can take any time.
    pub fn open_file(
        &self,
        path: &str,
        encoding: Option<Encoding>,
    ) -> fs::Result<Option<TextReader>> {
        // A cached document is searched without reading the file.
        if let Some(kind) = self.formats.find_by_name(path) {
            return self.convert_file(path, kind, encoding);
        }
        let original = TextReader::open_for_scan(path)?;
        match self.formats.find_by_signature(path, original.head()) {
            Some(kind) => self.convert_file(path, kind, encoding),
            None => Ok(Some(original.with_encoding(encoding))),
        }
    }

    fn convert_file(
        &self,
        path: &str,
        kind: FormatKind,
        encoding: Option<Encoding>,
    ) -> fs::Result<Option<TextReader>> {
        let mut failure = None;
        if kind == FormatKind::Document || (kind != FormatKind::Image && self.is_named(path)) {
            match TextReader::open_converted(path, kind, encoding) {
                Ok(reader) => return Ok(Some(reader)),
                Err(error) => failure = Some(error),
            }
        }
        // This reports a denial as such, and finds text that has the name of another format.
        let original = TextReader::open_for_scan(path)?;
        if !original.is_binary() || kind == FormatKind::Image {
            return Ok(Some(original.with_encoding(encoding)));
        }
        failure.map_or(Ok(None), Err)
    }

    fn is_named(&self, path: &str) -> bool {
        if path == self.directory {
            return true;
        }
        let Some(glob) = self.glob.as_ref().filter(|glob| !glob.as_str().is_empty()) else {
            return false;
        };
        Pattern::parse(glob.as_str(), &self.directory, Case::Sensitive).is_ok_and(|pattern| {
            pattern.is_match(&normalize_path(path, Case::Sensitive), FileKind::File)
        })
    }
}
