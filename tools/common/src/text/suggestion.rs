//! Finds the lines that are most similar to an `old_text` that did not match.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::get_first_line;
use crate::format::truncate;

const MAX_SUGGESTED_LINE_COUNT: usize = 30;
const MAX_COMPARED_LINE_COUNT: usize = 20_000;
const MAX_LINE_BYTES: usize = 400;

/// A line must exceed this Sørensen–Dice coefficient to be suggested.
const MIN_SIMILARITY: f64 = 0.2;

/// Formats a sentence and the numbered lines of `text` that are most similar to `old_text`.
/// Returns an empty string if no line is similar.
pub fn format_nearest_lines(text: &[u8], old_text: &str) -> String {
    let start_index =
        align_by_equal_lines(text, old_text).or_else(|| align_by_similarity(text, old_text));
    let Some(start_index) = start_index else { return String::new() };
    let line_count = old_text.lines().count().min(MAX_SUGGESTED_LINE_COUNT);
    let mut output = String::from(" The nearest lines are:");
    for (index, line) in split_lines(text).enumerate().skip(start_index).take(line_count) {
        let line = String::from_utf8_lossy(line);
        _ = write!(output, "\n{}\t{}", index + 1, truncate(&line, MAX_LINE_BYTES));
    }
    output
}

fn split_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n').map(get_first_line)
}

/// Returns the index of the line at which `old_text` most likely starts. Each line that occurs in
/// both texts, ignoring indentation, adds its length to the score of the start that it implies.
fn align_by_equal_lines(text: &[u8], old_text: &str) -> Option<usize> {
    let mut old_line_indices = BTreeMap::new();
    for (index, line) in split_lines(old_text.as_bytes()).map(<[u8]>::trim_ascii).enumerate() {
        if !line.is_empty() {
            old_line_indices.insert(line, index);
        }
    }
    let mut scores = BTreeMap::<usize, usize>::new();
    let mut equal_line_count = 0;
    for (index, line) in split_lines(text).map(<[u8]>::trim_ascii).enumerate() {
        let Some(&old_index) = old_line_indices.get(line) else { continue };
        *scores.entry(index.saturating_sub(old_index)).or_default() += line.len();
        equal_line_count += 1;
        if equal_line_count == MAX_COMPARED_LINE_COUNT {
            break;
        }
    }
    // Reversed, so that the earliest start wins a tie.
    let (start_index, _) = scores.into_iter().rev().max_by_key(|&(_, score)| score)?;
    Some(start_index)
}

/// Aligns the longest line of `old_text` with the most similar line of `text`.
fn align_by_similarity(text: &[u8], old_text: &str) -> Option<usize> {
    let (old_index, longest_line) =
        old_text.lines().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let longest_line = truncate(longest_line, MAX_LINE_BYTES);
    let mut best_start_index = None;
    let mut best_similarity = MIN_SIMILARITY;
    for (index, line) in split_lines(text).take(MAX_COMPARED_LINE_COUNT).enumerate() {
        let line = String::from_utf8_lossy(&line[..line.len().min(MAX_LINE_BYTES)]);
        let similarity = strsim::sorensen_dice(&line, &longest_line);
        if similarity > best_similarity {
            best_similarity = similarity;
            best_start_index = Some(index.saturating_sub(old_index));
        }
    }
    best_start_index
}
