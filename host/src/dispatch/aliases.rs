//! Renames an argument that has another server's name or another case convention, such as
//! `oldText` for `old_text`, if the schema leaves it only one meaning.

use serde_json::{Map, Value};

use super::suggestions::fold_name;
use crate::registry::PATH_KEYWORD;

// All names are folded.

/// Names for the first path argument.
const PATH_ALIASES: [&str; 4] = ["path", "paths", "filepath", "filepaths"];

/// Names for the first of several path arguments. With only one, `source` could mean content.
const SOURCE_ALIASES: [&str; 5] = ["source", "sourcepath", "src", "from", "oldpath"];

const SYNONYM_GROUPS: [&[&str]; 6] = [
    &["oldtext", "oldstring", "oldstr"],
    &["newtext", "newstring", "newstr", "replacement"],
    &["query", "pattern", "searchpattern"],
    &["destination", "destinationpath", "dest", "dst", "to", "newpath"],
    &["content", "contents", "text"],
    &["exclude", "excludes", "excludepatterns"],
];

const MAX_ALIAS_BYTES: usize = 100;

/// Renames each undeclared member that stands for exactly one property, unless that has a value.
/// If the schema `allows_unknown` members, only the aliases of the first path are renamed.
pub(super) fn rename_aliases(
    properties: &Map<String, Value>,
    members: &mut Map<String, Value>,
    allows_unknown: bool,
) {
    let undeclared_names: Vec<String> = members
        .keys()
        .filter(|name| !properties.contains_key(*name) && name.len() <= MAX_ALIAS_BYTES)
        .cloned()
        .collect();
    for alias in undeclared_names {
        let folded_alias = fold_name(&alias);
        if allows_unknown && !PATH_ALIASES.contains(&folded_alias.as_str()) {
            continue;
        }
        if let [name] = list_meanings(&folded_alias, members[&alias].is_array(), properties)[..]
            && members.get(name).is_none_or(Value::is_null)
            && let Some(value) = members.shift_remove(&alias)
        {
            members.insert(name.clone(), value);
        }
    }
}

/// Returns the properties that `alias` can stand for. Another spelling of a name excludes synonyms.
fn list_meanings<'a>(
    alias: &str,
    is_array: bool,
    properties: &'a Map<String, Value>,
) -> Vec<&'a String> {
    let mut meanings: Vec<_> = properties.keys().filter(|name| fold_name(name) == alias).collect();
    if !meanings.is_empty() {
        return meanings;
    }
    if let Some(group) = SYNONYM_GROUPS.iter().find(|group| group.contains(&alias)) {
        meanings.extend(properties.keys().filter(|name| group.contains(&fold_name(name).as_str())));
    }
    let path_names: Vec<_> = properties.keys().filter(|name| is_path(&properties[*name])).collect();
    let is_source = SOURCE_ALIASES.contains(&alias) && path_names.len() > 1;
    if is_source || PATH_ALIASES.contains(&alias) {
        // In a tool that takes either one path or a list, an array is the list.
        let list_name =
            path_names.iter().find(|name| is_array && properties[**name]["type"] == "array");
        meanings.extend(list_name.or(path_names.first()));
    }
    meanings
}

fn is_path(property: &Value) -> bool {
    property[PATH_KEYWORD] == true || property["items"][PATH_KEYWORD] == true
}
