//! Applies one edit to a document.

use file_manager_common::text::{Document, NormalizedText, Replacement, format_nearest_lines};
use file_manager_sdk::prelude::*;
use memchr::{memchr_iter, memmem};

use crate::{Edit, lookalike};

const MAX_LISTED_MATCH_COUNT: usize = 20;

pub fn apply_edit(document: &Document, edit: &Edit) -> Result<Document> {
    let old_text = edit.old_text.as_bytes();
    ensure!(
        !old_text.is_empty(),
        "old_text is empty. To insert, quote a nearby line in both texts, or use append-file."
    );
    let decoded = document.decode_text();
    let normalized = NormalizedText::new(&decoded, old_text.contains(&b'\r'));
    let text = normalized.as_bytes();
    let Some(first_match) = memmem::find(text, old_text) else {
        let length_hint =
            if old_text.len() > text.len() { " It is longer than the file." } else { "" };
        let hint = lookalike::describe_difference(text, &edit.old_text);
        let hint = hint.as_deref().unwrap_or(length_hint);
        let suggestion = format_nearest_lines(text, &edit.old_text);
        bail!("old_text was not found.{hint}{suggestion}");
    };
    // The search restarts one byte after the first match, since a second one may overlap it.
    if !edit.replace_all && memmem::find(&text[first_match + 1..], old_text).is_some() {
        bail!(
            "old_text matches more than once, at lines {}. \
             Add the text around it, or set replace_all.",
            format_match_lines(text, old_text)
        );
    }
    let replacements = memmem::find_iter(text, old_text).map(|start| Replacement {
        range: start..start + old_text.len(),
        new_text: edit.new_text.as_bytes().into(),
    });
    Ok(document.apply_replacements(normalized.map_replacements(replacements))?)
}

/// Lists the line numbers of the first occurrences of `old_text`, including overlapping ones.
fn format_match_lines(text: &[u8], old_text: &[u8]) -> String {
    let mut line_numbers = Vec::new();
    // `line_number` is the number of the line at `previous_match`.
    let mut line_number = 1;
    let mut previous_match = 0;
    let mut search_start = 0;
    while let Some(distance) = memmem::find(&text[search_start..], old_text) {
        if line_numbers.len() == MAX_LISTED_MATCH_COUNT {
            line_numbers.push("…".into());
            break;
        }
        let match_start = search_start + distance;
        line_number += memchr_iter(b'\n', &text[previous_match..match_start]).count();
        line_numbers.push(line_number.to_string());
        previous_match = match_start;
        search_start = match_start + 1;
    }
    line_numbers.join(", ")
}
