//! Matches the `query` argument against the name or the path of an entry.

use file_manager_common::path;
use file_manager_common::walk::pattern::{
    Case, Pattern, WILDCARDS, normalize_path, normalize_text,
};
use file_manager_common::walk::{Entry, Glob};
use file_manager_sdk::prelude::*;

/// Matches the query as a substring or as a pattern, ignoring case.
pub struct NameMatcher {
    /// `None` if the query has a wildcard.
    substring: Option<String>,
    /// `None` if the query is a plain name.
    pattern: Option<Pattern>,
    is_negated: bool,
    /// Whether the query applies to the whole path instead of the file name.
    matches_path: bool,
    required_text: String,
}

impl NameMatcher {
    pub fn new(query: &Glob, walk_root: &str) -> Result<Self> {
        let parse_pattern = |source| Pattern::parse(source, walk_root, Case::Insensitive);
        let text = query.as_str();
        let matches_path = text.contains('/');
        let required_text = find_required_text(text).into();
        if text.contains(WILDCARDS) {
            let negated_source = query.strip_negation();
            return Ok(Self {
                substring: None,
                pattern: Some(parse_pattern(negated_source.unwrap_or(text))?),
                is_negated: negated_source.is_some(),
                matches_path,
                required_text,
            });
        }
        // An invalid glob such as `[draft` is still a valid substring.
        let pattern = if text.contains(['/', '[', '{']) { parse_pattern(text).ok() } else { None };
        let substring = Some(normalize_text(text, Case::Insensitive).into());
        Ok(Self { substring, pattern, is_negated: false, matches_path, required_text })
    }

    /// Returns text that the name of every match contains, ignoring case. It may be empty.
    pub fn get_required_text(&self) -> &str {
        &self.required_text
    }

    pub fn is_match(&self, entry: &Entry) -> bool {
        let candidate = if self.matches_path {
            normalize_path(entry.path, Case::Insensitive)
        } else {
            normalize_text(path::file_name(entry.path), Case::Insensitive)
        };
        let is_found =
            self.substring.as_ref().is_some_and(|substring| candidate.contains(substring))
                || self
                    .pattern
                    .as_ref()
                    .is_some_and(|pattern| pattern.is_match(&candidate, entry.kind));
        is_found != self.is_negated
    }
}

/// Returns the longest literal part of `query`, unless it has any syntax other than wildcards.
fn find_required_text(query: &str) -> &str {
    if !query.is_ascii() || query.contains(['/', '[', '{', '\\', '!']) {
        return "";
    }
    query.split(WILDCARDS).max_by_key(|part| part.len()).unwrap_or_default()
}
