//! Reads documents, compressed files and archives as the text that an extractor makes of them.

mod formats;
mod parts;
mod whole_text;

use file_manager_sdk::extractor::{FormatKind, Request};

pub use self::formats::{FormatFilter, find_format, strip_format_extension};
pub(crate) use self::parts::PartIndex;
pub use self::whole_text::{FileText, read_text};
use crate::format::{format_single_line, truncate};
use crate::fs::{self, ExtractedFile};
use crate::text::{Encoding, TextReader};

/// The maximum size of [`format_conversion_remark`].
pub(crate) const CONVERSION_REMARK_BYTES: usize = 700;
const MAX_FORMAT_NAME_BYTES: usize = 60;

/// A file as the reading tools show it.
pub struct OpenedFile {
    pub reader: TextReader,
    /// Says why `reader` has the file's own bytes, although an extractor handles its format.
    pub fallback_remark: Option<String>,
}

/// The arguments of a reading tool that decide how a file is opened.
#[derive(Clone, Copy, Default)]
pub struct OpenOptions {
    /// Turns conversion off.
    pub raw: bool,
    pub encoding: Option<Encoding>,
}

impl OpenOptions {
    /// Returns the format that applies to the file of `original`.
    pub fn select_format(self, original: &TextReader) -> Option<FormatKind> {
        // An empty file is in no format, whatever its name.
        if self.raw || original.head().is_empty() {
            return None;
        }
        find_format(original.path(), original.head())
    }

    /// Converts `original` if `kind` has text.
    ///
    /// Fails if the extractor does, unless the file is itself text, such as a malformed notebook or
    /// a Git LFS pointer.
    pub fn open_text(
        self,
        original: TextReader,
        kind: Option<FormatKind>,
    ) -> fs::Result<OpenedFile> {
        let Some(kind) = kind.filter(|kind| *kind != FormatKind::Image) else {
            let reader = original.with_encoding(self.encoding);
            return Ok(OpenedFile { reader, fallback_remark: None });
        };
        match TextReader::open_converted(original.path(), kind, self.encoding) {
            Ok(reader) => Ok(OpenedFile { reader, fallback_remark: None }),
            Err(error) => self.fall_back_to_text(original, error),
        }
    }

    /// Returns `original` if it is text, and otherwise the `error` of its extractor.
    pub fn fall_back_to_text(
        self,
        original: TextReader,
        error: fs::Error,
    ) -> fs::Result<OpenedFile> {
        if original.is_binary() {
            return Err(error);
        }
        let remark = format!("Shown as it is, since conversion failed: {}.", error.kind);
        Ok(OpenedFile {
            reader: original.with_encoding(self.encoding),
            fallback_remark: Some(limit_remark(&remark)),
        })
    }
}

/// Returns the extractor's keys and values for the file at `path`.
pub fn read_metadata(path: &str) -> fs::Result<Vec<(String, String)>> {
    let file = ExtractedFile::open(path, Request::Metadata)?;
    // The summary follows the output.
    file.read_size()?;
    Ok(file.get_summary().map_or_default(|summary| summary.metadata))
}

/// Says what the text of `reader` was converted from and what it lacks, if it was converted.
pub(crate) fn format_conversion_remark(reader: &TextReader) -> Option<String> {
    let origin = match reader.converted_kind()? {
        FormatKind::Compressed => "Decompressed; raw turns that off.".into(),
        FormatKind::Archive => "Listed the archive's entries; extract-archive unpacks them.".into(),
        FormatKind::Document | FormatKind::Image => {
            let name = reader.get_summary().map_or("a document".into(), |found| found.format_name);
            format!(
                "Converted from {}; raw turns that off.",
                truncate(&name, MAX_FORMAT_NAME_BYTES)
            )
        }
    };
    let mut sentences = vec![origin];
    sentences.extend(list_extractor_remarks(reader));
    Some(limit_remark(&sentences.join(" ")))
}

/// Says what a search of `reader` did not cover. Call it after the search.
pub(crate) fn describe_omissions(reader: &TextReader) -> Option<String> {
    let mut sentences = list_extractor_remarks(reader);
    if reader.converted_kind() == Some(FormatKind::Archive) {
        sentences.insert(0, "Only the list of its entries was searched.".into());
    }
    (!sentences.is_empty()).then(|| limit_remark(&sentences.join(" ")))
}

fn list_extractor_remarks(reader: &TextReader) -> Vec<String> {
    reader.get_summary().map_or_default(|summary| summary.remarks)
}

fn limit_remark(remark: &str) -> String {
    format_single_line(remark, CONVERSION_REMARK_BYTES - '…'.len_utf8())
}
