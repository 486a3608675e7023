//! Suggests similar names for a tool, an argument or a file that does not exist.

use std::sync::Arc;
use std::time::Duration;

use file_manager_policy::RootPath;
use parking_lot::Mutex;

use super::root_notes::RepeatedRootName;
use crate::guard::{CallContext, Guard};
use crate::text;

/// The minimum normalized Damerau-Levenshtein similarity of a suggestion.
const MIN_SIMILARITY: f64 = 0.6;
const MAX_SUGGESTION_COUNT: usize = 3;

// These bound the cost of the comparison, which would otherwise delay other calls.
const MAX_COMPARED_NAME_BYTES: usize = 255;
pub(super) const MAX_CANDIDATE_COUNT: usize = 20_000;

/// How the standard libraries of Rust, Python and JavaScript, and the SDK, report a missing file.
const NOT_FOUND_PHRASES: [&str; 6] =
    ["no such", "not found", "not exist", "enoent", "no-entry", "no_entry"];

/// How long a call waits for the search by name of another call, before it skips its own.
const SEARCH_LOCK_TIMEOUT: Duration = Duration::from_millis(250);

struct ScoredName<T> {
    name: T,
    similarity: f64,
}

/// Returns the candidates that are most similar to `name`, best first.
pub(super) fn find_similar<T: AsRef<str>>(
    name: &str,
    candidates: impl IntoIterator<Item = T>,
) -> Vec<T> {
    let name = fold_name(&text::truncate(name, MAX_COMPARED_NAME_BYTES));
    let mut matches = Vec::new();
    for candidate in candidates {
        let folded = fold_name(candidate.as_ref());
        let has_same_stem =
            !name.starts_with('.') && folded.split('.').next() == name.split('.').next();
        let similarity = strsim::normalized_damerau_levenshtein(&name, &folded);
        if similarity >= MIN_SIMILARITY || has_same_stem {
            matches.push(ScoredName { name: candidate, similarity });
        }
    }
    matches.sort_by(|left, right| {
        right
            .similarity
            .total_cmp(&left.similarity)
            .then(left.name.as_ref().cmp(right.name.as_ref()))
    });
    matches.into_iter().take(MAX_SUGGESTION_COUNT).map(|scored| scored.name).collect()
}

/// Removes differences in case and in word separators.
pub(super) fn fold_name(name: &str) -> String {
    name.to_lowercase().replace(['_', '-', ' '], "")
}

/// Returns a sentence that names existing paths, if the tool's `error_message` is about a missing one.
///
/// A tool also looks up paths that it expects to be missing, such as a destination or `.gitignore`,
/// so `last_missing_path` alone does not identify the path that failed.
pub(super) fn suggest_paths(
    error_message: &str,
    argument_paths: &[RootPath],
    last_missing_path: Option<&RootPath>,
    context: &Arc<CallContext>,
) -> Option<String> {
    let lowercase_message = error_message.to_lowercase();
    if !NOT_FOUND_PHRASES.iter().any(|phrase| lowercase_message.contains(phrase)) {
        return None;
    }
    let guard = Guard::open_read_only(context.clone()).ok()?;
    let format_path = |path: &RootPath| context.roots.format_path(path);
    let named_path = argument_paths
        .iter()
        .chain(last_missing_path)
        .filter(|path| contains_word(error_message, &format_path(path)))
        .find(|path| guard.is_visibly_missing(path));
    let missing_path =
        named_path.or(last_missing_path.filter(|path| argument_paths.contains(path)))?;

    let suggestions: Vec<_> =
        find_alternatives(missing_path, &guard).iter().map(format_path).collect();
    if suggestions.is_empty() {
        return None;
    }
    let missing_path = format_path(missing_path);
    Some(format!("{missing_path} does not exist. Did you mean {}?", suggestions.join(" or ")))
}

/// Returns whether `word` occurs in `text` other than as part of a longer path.
fn contains_word(text: &str, word: &str) -> bool {
    let is_name_character = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
    text.match_indices(word).any(|(index, _)| {
        let suffix = text[index + word.len()..].trim_start_matches(['.', '/']);
        !text[..index].ends_with(is_name_character) && !suffix.starts_with(is_name_character)
    })
}

/// Returns the paths of the most likely kind: without a repeated root name, respelled, moved, or
/// with a similar name.
fn find_alternatives(missing_path: &RootPath, guard: &Guard) -> Vec<RootPath> {
    if let Some(repeated) = RepeatedRootName::parse(missing_path, &guard.context().roots)
        && guard.is_visible(&repeated.intended_path)
    {
        return vec![repeated.intended_path];
    }
    let siblings = find_similar_siblings(missing_path, guard);
    let folded_name = fold_name(missing_path.file_name());
    if siblings.first().is_some_and(|path| fold_name(path.file_name()) == folded_name) {
        return siblings;
    }
    let moved_paths = find_moved_paths(missing_path, guard);
    if moved_paths.is_empty() { siblings } else { moved_paths }
}

/// Returns the names that are similar to the first missing component of `missing_path`.
fn find_similar_siblings(missing_path: &RootPath, guard: &Guard) -> Vec<RootPath> {
    let mut missing_path = missing_path.clone();
    while let Some(parent) = missing_path.parent() {
        if guard.is_visibly_missing(&parent) {
            missing_path = parent;
            continue;
        }
        let names = guard.list_visible_names(&parent, MAX_CANDIDATE_COUNT);
        return find_similar(missing_path.file_name(), names)
            .iter()
            .filter(|name| *name != missing_path.file_name())
            .filter_map(|name| parent.join(name).ok())
            .collect();
    }
    Vec::new()
}

/// Searches for the same name, starting from the path's parent and from every root.
fn find_moved_paths(missing_path: &RootPath, guard: &Guard) -> Vec<RootPath> {
    // The search may enter a stalled mount. The lock limits that to one thread.
    static SEARCH_LOCK: Mutex<()> = Mutex::new(());
    let Some(_lock) = SEARCH_LOCK.try_lock_for(SEARCH_LOCK_TIMEOUT) else { return Vec::new() };
    let roots = guard.list_preopens().map(|(root, _)| root);
    let directories = missing_path.parent().into_iter().chain(roots);
    guard.find_by_name(missing_path.file_name(), directories, MAX_SUGGESTION_COUNT)
}
