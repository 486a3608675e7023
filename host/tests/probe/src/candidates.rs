//! The step that uses the `index` import.

use file_manager_sdk::host::index::{self, Condition, Query};

/// Returns the packed entries of `path` that may match `regex`, or `err`.
pub fn list_candidates(regex: &str, path: &str) -> String {
    let query = Query { condition: Condition::ConvertedText(regex.into()), retained_names: vec![] };
    index::list_candidates(&query, path, "").map_or("err".into(), |part| part.entries)
}
