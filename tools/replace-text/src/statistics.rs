//! Collects the counts and the example that the reply gives for one file.

use file_manager_common::format::truncate;
use file_manager_common::text::{Replacement, get_first_line};

/// The bytes that an example shows on each side of the replacement.
const EXAMPLE_CONTEXT_BYTES: usize = 60;
const MAX_EXAMPLE_BYTES: usize = 300;

#[derive(Default)]
pub struct MatchStatistics {
    pub match_count: usize,
    /// The number of matches that start or end inside a word.
    pub partial_word_count: usize,
    /// The line of the first match, after replacement.
    pub example: String,
}

impl MatchStatistics {
    pub fn record_match(&mut self, text: &[u8], replacement: &Replacement) {
        if self.match_count == 0 {
            self.example = format_example(text, replacement);
        }
        self.match_count += 1;
        let range = &replacement.range;
        if is_inside_word(text, range.start) || is_inside_word(text, range.end) {
            self.partial_word_count += 1;
        }
    }
}

/// Whether the bytes on both sides of `offset` are ASCII word characters.
fn is_inside_word(text: &[u8], offset: usize) -> bool {
    let is_word_byte = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    (1..text.len()).contains(&offset)
        && is_word_byte(text[offset - 1])
        && is_word_byte(text[offset])
}

fn format_example(text: &[u8], Replacement { range, new_text }: &Replacement) -> String {
    let preceding = &text[range.start.saturating_sub(EXAMPLE_CONTEXT_BYTES)..range.start];
    let following = &text[range.end..text.len().min(range.end + EXAMPLE_CONTEXT_BYTES)];
    let line_prefix = preceding.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
    let line = [line_prefix, new_text, get_first_line(following)].concat();
    truncate(String::from_utf8_lossy(&line).trim(), MAX_EXAMPLE_BYTES).into()
}
