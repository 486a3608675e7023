//! The part of [`TextReader`] that concerns an extractor's output.

use file_manager_sdk::extractor::{FormatKind, Request, Summary};

use super::{BINARY_SAMPLE_BYTES, TextReader};
use crate::documents::find_format;
use crate::fs::{self, ErrorKind, ExtractedFile, Source};
use crate::text::{Encoding, FileEncoding};

impl TextReader {
    /// Opens the text that an extractor makes of the file at `path`. `requested_encoding` applies
    /// only to decompressed text, since an extractor writes anything else in UTF-8.
    pub fn open_converted(
        path: &str,
        kind: FormatKind,
        requested_encoding: Option<Encoding>,
    ) -> fs::Result<Self> {
        let source = Source::Extracted(ExtractedFile::open(path, Request::Text)?);
        let reader = Self::from_source(source, BINARY_SAMPLE_BYTES)?;
        let is_utf8 = kind != FormatKind::Compressed;
        let encoding = if is_utf8 { Some(Encoding::UTF_8) } else { requested_encoding };
        Ok(Self { converted_kind: Some(kind), ..reader }.with_encoding(encoding))
    }

    /// Like [`Self::reopen`], for a file that an earlier reader converted.
    pub fn reopen_converted(
        path: &str,
        encoding: Option<FileEncoding>,
        requested_encoding: Option<Encoding>,
    ) -> fs::Result<Self> {
        let Some(kind) = find_format(path, Self::open(path)?.head()) else {
            let cause = "its format has changed. Read it again without the cursor".into();
            return Err(fs::Error::new(path, ErrorKind::Extraction(cause)));
        };
        let reader = Self::open_converted(path, kind, requested_encoding)?;
        if reader.encoding.get().is_none() {
            reader.encoding.set(encoding);
        }
        Ok(reader)
    }

    /// The kind of file that the text was converted from, if it was.
    pub fn converted_kind(&self) -> Option<FormatKind> {
        self.converted_kind
    }

    /// Returns the summary of a stream only once its end was read, so that a reply does not depend
    /// on how far the extractor has run ahead.
    pub(crate) fn get_summary(&self) -> Option<Summary> {
        let Source::Extracted(file) = &self.file else { return None };
        if self.converted_kind == Some(FormatKind::Compressed) && !file.is_end_buffered() {
            return None;
        }
        file.get_summary()
    }

    /// Opens a second reader if reading the start through this one would lose its position in a
    /// stream, and so decompress everything before that position twice.
    pub(super) fn fork_stream(&self) -> fs::Result<Option<Self>> {
        if let Source::Extracted(file) = &self.file
            && !file.is_start_buffered()
        {
            return Self::open_converted(self.path(), FormatKind::Compressed, None).map(Some);
        }
        Ok(None)
    }
}
