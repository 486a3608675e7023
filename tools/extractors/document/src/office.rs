//! Runs `anydoc` on every format but PDF.

use anydoc::{ConvertError, Format};
use file_manager_sdk::prelude::*;

use crate::markers::{mark_sheets, mark_slides};
use crate::{DAMAGED, Document, ENCRYPTED, UNRECOGNIZED};

/// What the markers need to know beyond the output of `anydoc`.
#[derive(Default)]
pub struct Outline {
    pub first_sheet_name: Option<String>,
    pub slide_count: Option<usize>,
}

pub fn convert_document(bytes: &[u8], outline: &Outline) -> Result<Document> {
    let Some(format) = Format::from_bytes(bytes) else {
        bail!(UNRECOGNIZED);
    };
    let markdown = match anydoc::to_markdown_bytes(bytes, format) {
        Ok(markdown) => markdown,
        // `anydoc` rejects a presentation without slides, such as a template.
        Err(ConvertError::Malformed { .. }) if outline.slide_count == Some(0) => String::new(),
        Err(ConvertError::Encrypted) => bail!(ENCRYPTED),
        Err(error @ ConvertError::ResourceLimit { .. }) => {
            bail!("the document is too large to convert, or is a decompression bomb: {error}")
        }
        Err(error @ ConvertError::Unsupported(_)) => bail!(error),
        Err(error) => bail!("{DAMAGED}: {error}"),
    };
    let markdown = match format {
        Format::Excel | Format::Ods => mark_sheets(&markdown, outline.first_sheet_name.as_deref()),
        Format::Ppt | Format::Pptx | Format::Odp => mark_slides(&markdown, outline.slide_count),
        _ => markdown,
    };
    Ok(Document { format_name: get_format_name(format), markdown, remarks: Vec::new() })
}

fn get_format_name(format: Format) -> &'static str {
    match format {
        Format::Doc | Format::Docx => "Word",
        Format::Excel => "Excel",
        Format::Ppt | Format::Pptx => "PowerPoint",
        Format::Odt | Format::Ods | Format::Odp => "OpenDocument",
        Format::Rtf => "RTF",
        Format::Epub => "EPUB",
        Format::Pdf => "PDF",
        Format::Csv => "CSV",
    }
}
