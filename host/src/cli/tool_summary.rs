//! Formats a tool's identity, descriptions and rights, for `inspect`, `grant` and `call`.

use file_manager_policy::EffectiveRights;
use serde_json::{Map, Value};

use crate::registry::{Component, Manifest, Tool};
use crate::runtime::Import;
use crate::text::{escape_for_review, format_json_key};

const LABEL_COLUMN_WIDTH: usize = 13;

/// Returns a list such as `list, read (docs/**)`.
pub fn format_rights(rights: &EffectiveRights) -> String {
    let mut parts = Vec::new();
    for right in rights.iter() {
        match rights.format_scope(right) {
            Some(globs) if !rights.covers_all_paths(right) => {
                parts.push(format!("{right} ({globs})"))
            }
            _ => parts.push(right.to_string()),
        }
    }
    if parts.is_empty() { "nothing".into() } else { parts.join(", ") }
}

/// Includes every string that the model receives of the tool.
pub fn format_identity(tool: &Tool) -> Vec<String> {
    let Manifest { name, version, description, input_schema, output_schema, .. } =
        &tool.component.manifest;
    let mut lines = format_component(&tool.component, name, version, description);
    append_section(&mut lines, "arguments", format_members(&input_schema.get_client_schema()));
    if let Some(schema) = output_schema {
        append_section(&mut lines, "output", format_members(&schema.get_client_schema()));
    }
    append_section(&mut lines, "requests", [format_rights(&tool.get_requested_rights())]);
    lines
}

/// Formats every key and value of a schema, whatever its keyword, as an indented tree.
fn format_members(members: &Map<String, Value>) -> Vec<String> {
    members.iter().flat_map(|(key, value)| format_member(&format_json_key(key), value)).collect()
}

fn format_member(key: &str, value: &Value) -> Vec<String> {
    let children = match value {
        Value::Object(members) if !members.is_empty() => format_members(members),
        Value::Array(items) if items.iter().any(Value::is_object) => {
            let items = items.iter().enumerate();
            items.flat_map(|(index, item)| format_member(&format!("[{index}]"), item)).collect()
        }
        _ => return vec![escape_for_review(&format!("{key}: {value}"))],
    };
    let children = children.into_iter().map(|line| format!("  {line}"));
    [escape_for_review(&format!("{key}:"))].into_iter().chain(children).collect()
}

pub fn format_import(import: &Import) -> String {
    let suffix = if import.denied { " (imported, denied)" } else { "" };
    format!("{}{suffix}", import.interface)
}

/// Appends `rows`, with `label` on the first one only.
pub fn append_section(
    lines: &mut Vec<String>,
    label: &str,
    rows: impl IntoIterator<Item = String>,
) {
    for (index, row) in rows.into_iter().enumerate() {
        let label = if index == 0 { label } else { "" };
        lines.push(format!("{label:LABEL_COLUMN_WIDTH$}{row}"));
    }
}

/// Returns the lines that identify a tool or an extractor.
pub fn format_component<M, L>(
    component: &Component<M, L>,
    name: &str,
    version: &str,
    description: &str,
) -> Vec<String> {
    vec![
        format!("{name} {version}"),
        format!("origin       {}", component.origin),
        format!("sha256       {}", component.digest),
        format!("description  {}", escape_for_review(description)),
    ]
}
