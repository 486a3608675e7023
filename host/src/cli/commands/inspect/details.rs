//! The text of `inspect TOOL`.

use std::collections::BTreeMap;

use file_manager_policy::Right;

use super::ServerView;
use crate::cli::extractor_summary::format_extractor_identity;
use crate::cli::tool_summary::{append_section, format_identity, format_import, format_rights};
use crate::config::Limits;
use crate::registry::{Extractor, Tool, list_combinations};
use crate::text::format_size;

/// Returns the rights that the tool requests and has on no path.
pub fn list_denied_rights(tool: &Tool) -> Vec<Right> {
    let granted_rights = tool.get_granted_rights();
    tool.get_requested_rights().iter().filter(|&right| !granted_rights.contains(right)).collect()
}

/// Maps the name of each deny rule that restricts the tool to the rights that it restricts.
pub fn list_applicable_rules(tool: &Tool) -> BTreeMap<&str, Vec<Right>> {
    let mut rules = BTreeMap::new();
    for rule in tool.authorizer.policy().rules() {
        let rights: Vec<_> = tool
            .authorizer
            .rights()
            .iter()
            .filter(|right| rule.denied_rights.contains(right))
            .collect();
        if !rights.is_empty() {
            rules.insert(rule.name.as_str(), rights);
        }
    }
    rules
}

pub fn format_tool_details(tool: &Tool, view: &ServerView) -> Vec<String> {
    let combinations = list_combinations(&view.tools);
    let combinations = combinations.iter().filter(|combination| combination.name == tool.name());
    let exceptions = view.catalog.config.deny.allow.patterns();
    let exceptions = (!exceptions.is_empty())
        .then(|| format!("from the built-in rules: {}", exceptions.join(", ")));

    let mut lines = format_identity(tool);
    append_section(&mut lines, "granted", [format_rights(&tool.get_granted_rights())]);
    append_section(&mut lines, "denied", format_restrictions(tool, view));
    append_section(&mut lines, "exempt", exceptions);
    append_section(&mut lines, "widened", combinations.map(ToString::to_string));
    append_section(&mut lines, "status", [format!("it {}", tool.status)]);
    append_section(&mut lines, "limits", [format_limits(&tool.limits)]);
    append_section(
        &mut lines,
        "imports",
        tool.component.manifest.imports.iter().map(format_import),
    );
    lines
}

pub fn format_extractor_details(extractor: &Extractor) -> Vec<String> {
    let imports = extractor.component.manifest.imports.iter().map(format_import);
    let mut lines = format_extractor_identity(extractor);
    append_section(&mut lines, "granted", ["one file that the calling tool may read".into()]);
    append_section(
        &mut lines,
        "denied",
        ["all other files, the network and the environment".into()],
    );
    append_section(&mut lines, "status", [format!("it {}", extractor.status)]);
    append_section(&mut lines, "limits", ["those of the calling tool".into()]);
    append_section(&mut lines, "imports", imports);
    lines
}

fn format_restrictions(tool: &Tool, view: &ServerView) -> Vec<String> {
    let mut rows: Vec<_> =
        list_denied_rights(tool).iter().map(|right| format!("{right}, everywhere")).collect();
    for (rule_name, rights) in list_applicable_rules(tool) {
        let right_names: Vec<_> = rights.into_iter().map(Right::as_str).collect();
        rows.push(format!("{}, where the `{rule_name}` rule applies", right_names.join(", ")));
    }
    if tool.get_granted_rights().can_write() {
        let read_only_roots = view.roots.iter().filter(|root| !root.is_writable);
        rows.extend(read_only_roots.map(|root| format!("every change in the root {}", root.name)));
    }
    rows.push(
        "the network, the environment, the server's own files, and all paths outside the roots"
            .into(),
    );
    rows
}

fn format_limits(limits: &Limits) -> String {
    format!(
        "{} s, {} of memory, {} of arguments, {} of reply, {} written, {} temporary, {} handles, {} per page",
        limits.timeout_seconds,
        format_size(limits.max_memory_bytes),
        format_size(limits.max_argument_bytes),
        format_size(limits.max_reply_bytes),
        format_size(limits.max_written_bytes),
        format_size(limits.max_temporary_bytes),
        limits.max_handle_count,
        format_size(limits.max_page_bytes.into())
    )
}
