//! Describes how two JSON values differ, one line for each difference.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::format::truncate;

/// The keys that identify an object in an array, in order of preference.
const IDENTITY_KEYS: [&str; 3] = ["name", "file", "interface"];

/// A removed value is abbreviated. An added one is what needs review, so it never is.
const MAX_REMOVED_VALUE_BYTES: usize = 200;

/// Returns lines such as `tools[edit-file].granted.read: "docs/**" -> "**"`. There are none exactly
/// if the values are equal. The lines are not escaped for a terminal.
pub fn list_json_differences(old: &Value, new: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    compare_values("", old, new, &mut lines);
    lines
}

/// Quotes `key` unless it is a plain word, so that it cannot pass for other keys or a value.
pub fn format_json_key(key: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_$".contains(&byte);
    if !key.is_empty() && key.bytes().all(is_plain) {
        key.into()
    } else {
        Value::from(key).to_string()
    }
}

fn compare_values(path: &str, old: &Value, new: &Value, lines: &mut Vec<String>) {
    if old == new {
        return;
    }
    let line_count = lines.len();
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let separator = if path.is_empty() { "" } else { "." };
            let format_path = |key: &str| format!("{path}{separator}{}", format_json_key(key));
            compare_members(format_path, old, new, lines);
        }
        (Value::Array(old), Value::Array(new)) => compare_arrays(path, old, new, lines),
        _ => {}
    }
    // Also covers two arrays that differ only in their order.
    if lines.len() == line_count {
        lines.push(format!("{}: {old} -> {new}", if path.is_empty() { "all" } else { path }));
    }
}

fn compare_members(
    format_path: impl Fn(&str) -> String,
    old: &Map<String, Value>,
    new: &Map<String, Value>,
    lines: &mut Vec<String>,
) {
    for (key, old_value) in old {
        match new.get(key) {
            Some(new_value) => compare_values(&format_path(key), old_value, new_value, lines),
            None => lines.push(format_removal(&format_path(key), old_value)),
        }
    }
    for (key, value) in new.iter().filter(|(key, _)| !old.contains_key(*key)) {
        lines.push(format!("{}: added {value}", format_path(key)));
    }
}

fn compare_arrays(path: &str, old: &[Value], new: &[Value], lines: &mut Vec<String>) {
    if let (Some(old), Some(new)) = (index_by_identity(old), index_by_identity(new)) {
        compare_members(|identity| format!("{path}[{identity}]"), &old, &new, lines);
        return;
    }
    let removed = old.iter().filter(|item| !new.contains(item));
    lines.extend(removed.map(|item| format_removal(path, item)));
    let added = new.iter().filter(|item| !old.contains(item));
    lines.extend(added.map(|item| format!("{path}: added {item}")));
}

/// Returns `None` unless every item has an identity. A repeated identity is numbered.
fn index_by_identity(items: &[Value]) -> Option<Map<String, Value>> {
    let mut indexed = Map::new();
    let mut counts = HashMap::new();
    for item in items {
        let identity = IDENTITY_KEYS.iter().find_map(|key| item.get(key)?.as_str())?;
        let count = counts.entry(identity).and_modify(|count| *count += 1).or_insert(1_usize);
        let suffix = if *count > 1 { format!(" #{count}") } else { String::new() };
        indexed.insert(format_json_key(identity) + &suffix, item.clone());
    }
    Some(indexed)
}

fn format_removal(path: &str, value: &Value) -> String {
    format!("{path}: removed {}", truncate(&value.to_string(), MAX_REMOVED_VALUE_BYTES))
}
