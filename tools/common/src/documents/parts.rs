//! Maps the lines of a converted document to its pages, sheets or slides.

use file_manager_sdk::extractor::FormatKind;
use memchr::memmem;

use crate::format::format_single_line;
use crate::fs;
use crate::text::{TextReader, count_line_feeds, get_first_line};

const MARKER_START: &str = "<!-- ";
const MARKER_END: &str = " -->";
const PART_NOUNS: [&str; 3] = ["page ", "sheet ", "slide "];
const MAX_LABEL_BYTES: usize = 60;

struct Part {
    first_line_number: u64,
    /// Such as `[page 3] `.
    prefix: String,
}

/// The parts of a document, in order. The default has none.
#[derive(Default)]
pub(crate) struct PartIndex(Vec<Part>);

impl PartIndex {
    /// Reads the whole text of a converted document. Any other file has no parts.
    pub fn build(reader: &TextReader) -> fs::Result<Self> {
        let mut index = Self::default();
        if reader.converted_kind() != Some(FormatKind::Document) {
            return Ok(index);
        }
        let mut offset = reader.text_start();
        let mut line_number = 1;
        loop {
            let block = reader.read_block(offset)?;
            line_number = index.add_markers(&block.raw, line_number);
            if block.is_last {
                return Ok(index);
            }
            offset += block.raw.len() as u64;
        }
    }

    /// Returns the label that precedes the text of a hit in that line, or an empty string.
    pub fn get_prefix(&self, line_number: u64) -> &str {
        let started_count = self.0.partition_point(|part| part.first_line_number <= line_number);
        self.0[..started_count].last().map_or("", |part| &part.prefix)
    }

    pub fn get_max_prefix_bytes(&self) -> usize {
        self.0.iter().map(|part| part.prefix.len()).max().unwrap_or(0)
    }

    /// `text` starts at `line_number`. Returns the number of the line after it.
    fn add_markers(&mut self, text: &[u8], mut line_number: u64) -> u64 {
        let count_lines = |text: &[u8]| count_line_feeds(text) as u64;
        let mut counted_end = 0;
        for start in memmem::find_iter(text, MARKER_START) {
            if start > 0 && text[start - 1] != b'\n' {
                continue;
            }
            let Some(label) = parse_marker(get_first_line(&text[start..])) else { continue };
            line_number += count_lines(&text[counted_end..start]);
            counted_end = start;
            let prefix = format!("[{}] ", format_single_line(label, MAX_LABEL_BYTES));
            self.0.push(Part { first_line_number: line_number, prefix });
        }
        line_number + count_lines(&text[counted_end..])
    }
}

/// Returns `page 3` for the line `<!-- page 3 -->`.
fn parse_marker(line: &[u8]) -> Option<&str> {
    let label = str::from_utf8(line).ok()?.strip_prefix(MARKER_START)?.strip_suffix(MARKER_END)?;
    PART_NOUNS.iter().any(|noun| label.starts_with(noun)).then_some(label)
}
