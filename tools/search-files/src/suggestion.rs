//! Finds the names that are closest to a query that matched nothing.

use file_manager_common::format::{escape_path, truncate};
use file_manager_common::fs::FileKind;
use file_manager_common::path;
use file_manager_common::search::Deadline;
use file_manager_common::walk::pattern::{Case, WILDCARDS, normalize_text};
use file_manager_common::walk::{WalkOptions, Walker};
use file_manager_sdk::prelude::*;

use crate::name::NameMatcher;

const MIN_SIMILARITY: f64 = 0.6;
const MAX_SUGGESTION_COUNT: usize = 5;
const MAX_SUGGESTION_BYTES: usize = 200;
/// Bounds the time that suggestions add to a search of a large tree.
const MAX_COMPARED_ENTRY_COUNT: usize = 100_000;
const ENTRIES_PER_DEADLINE_CHECK: usize = 256;

struct Suggestion {
    similarity: f64,
    path: String,
}

/// Returns a remark with the closest names, or with a name that only the other filters rejected.
pub fn suggest_names(
    query: &str,
    matcher: &NameMatcher,
    options: WalkOptions,
) -> Result<Option<String>> {
    let query = path::file_name(query.trim_end_matches('/')).replace(WILDCARDS, "");
    let query = normalize_text(query.trim_start_matches('.'), Case::Insensitive);
    let deadline = Deadline::from_budget();
    let mut suggestions: Vec<Suggestion> = Vec::new();
    let mut walker = Walker::new(options);
    walker.start()?;
    for entry_count in 0..MAX_COMPARED_ENTRY_COUNT {
        if entry_count.is_multiple_of(ENTRIES_PER_DEADLINE_CHECK) && deadline.is_expired() {
            break;
        }
        let Some(entry) = walker.next_entry() else { break };
        let format_path = || {
            let slash = if entry.kind == FileKind::Directory { "/" } else { "" };
            format!("{}{slash}", truncate(&escape_path(entry.path), MAX_SUGGESTION_BYTES))
        };
        if matcher.is_match(&entry) {
            let path = format_path();
            return Ok(Some(format!("The filters reject every match of query, such as {path}")));
        }
        let name = normalize_text(path::file_name(entry.path), Case::Insensitive);
        let similarity = score_name(&query, &name);
        if similarity >= MIN_SIMILARITY {
            let index = suggestions.partition_point(|better| better.similarity >= similarity);
            suggestions.insert(index, Suggestion { similarity, path: format_path() });
            suggestions.truncate(MAX_SUGGESTION_COUNT);
        }
    }
    let paths: Vec<_> = suggestions.into_iter().map(|suggestion| suggestion.path).collect();
    Ok((!paths.is_empty()).then(|| format!("Closest names: {}", paths.join(", "))))
}

/// A query is part of a name, so it is also compared with the stem, the start and each word.
fn score_name(query: &str, name: &str) -> f64 {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let prefix = &name[..name.floor_char_boundary(query.len())];
    let words = name.split(|character: char| !character.is_alphanumeric());
    let parts = [name, stem, prefix].into_iter().chain(words);
    parts.map(|part| compute_similarity(query, part)).fold(0.0, f64::max)
}

/// Returns 1 for equal strings, and 0 if the lengths alone rule out [`MIN_SIMILARITY`].
fn compute_similarity(left: &str, right: &str) -> f64 {
    let left_length = left.chars().count() as f64;
    let right_length = right.chars().count() as f64;
    let max_length = left_length.max(right_length).max(1.0);
    if left_length.min(right_length) / max_length < MIN_SIMILARITY {
        return 0.0;
    }
    1.0 - strsim::osa_distance(left, right) as f64 / max_length
}
