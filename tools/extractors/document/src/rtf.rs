//! Rich Text Format.

use std::io::Read;

use file_manager_sdk::extractor::Input;
use file_manager_sdk::prelude::*;
use regex::bytes::Regex;

use crate::office::{self, Outline};
use crate::{Document, Properties};

/// The information group follows the font and style tables, which are far smaller than this.
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// Removes the byte order mark and the whitespace that editors and templates put before `{\rtf`.
pub fn strip_preamble(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start()
}

pub fn convert_rtf(bytes: &[u8]) -> Result<Document> {
    office::convert_document(strip_preamble(bytes), &Outline::default())
}

pub fn read_properties(input: Input) -> Result<Properties> {
    let mut header = Vec::new();
    input.take(MAX_HEADER_BYTES).read_to_end(&mut header)?;
    let find_group = |pattern: &str| {
        let captures = Regex::new(pattern).expect("the pattern is valid").captures(&header);
        captures.map_or(&b""[..], |captures| captures.extract::<1>().1[0])
    };
    let code_page = find_group(r"(?-u)(\\ansicpg\d+)");
    let title = find_group(r"(?s-u)\{\\title\b((?:[^{}\\]|\\.)*)\}");
    let page_count = find_group(r"(?-u)\\nofpages(\d+)");

    // As the body of a document, the title has its escapes decoded.
    let title_document = [br"{\rtf1", code_page, b" ", title, b"}"].concat();
    let blocks = anydoc::to_document(&title_document, anydoc::Format::Rtf)?.blocks;
    let title = match blocks.first() {
        Some(anydoc::model::Block::Paragraph(inlines)) => {
            Some(anydoc::model::inlines_to_plain_text(inlines))
        }
        _ => None,
    };
    Ok(Properties { title, page_count: str::from_utf8(page_count)?.parse().ok() })
}
