//! `inspect`: prints the rights, limits and imports of the tools and extractors, as text or JSON.

use std::collections::BTreeMap;

use anyhow::Result;
use file_manager_policy::{EffectiveRights, Right};
use serde_json::{Value, json};

use crate::cli::args::{as_component_path, find_installed, load_uninstalled, start_registry};
use crate::cli::extractor_summary::{
    build_format_json, format_extractor_identity, list_extensions,
};
use crate::cli::output::{print_json, print_lines};
use crate::cli::tool_summary::{format_identity, format_rights, get_requested_rights};
use crate::config::Limits;
use crate::confinement::get_landlock_status;
use crate::registry::{Catalog, Extractor, Tool, ToolOrExtractor, ToolStatus};
use crate::runtime::Import;
use crate::text::format_size;

const JSON_FORMAT_VERSION: u32 = 1;
const RIGHT_COLUMN_WIDTH: usize = 8;
const LABEL_COLUMN_WIDTH: usize = 13;
const MATRIX_LEGEND: &str =
    "all: every path; some: the paths that `inspect TOOL` shows; denied: requested, not granted.";

#[derive(clap::Args)]
pub struct Args {
    /// The name of a tool or extractor, or a .wasm file that is not installed [default: all]
    tool: Option<String>,
    /// Print deterministic JSON, to commit and diff
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let registry = start_registry()?;
    let catalog = registry.wait_until_loaded().await;
    let Some(name_or_path) = &args.tool else {
        if args.json {
            print_json(&format!("{:#}", build_catalog_json(&catalog)))?;
        } else {
            print_lines(format_rights_matrix(&catalog))?;
        }
        return Ok(());
    };
    let component = match as_component_path(name_or_path) {
        Some(path) => load_uninstalled(&registry, path).await?,
        None => find_installed(&registry, name_or_path).await?,
    };
    let (json, lines) = match &component {
        ToolOrExtractor::Tool(tool) => (build_tool_json(tool), format_tool_details(tool)),
        ToolOrExtractor::Extractor(extractor) => {
            (build_extractor_json(extractor), format_extractor_details(extractor))
        }
    };
    if args.json {
        print_json(&format!("{json:#}"))?;
    } else {
        print_lines(lines)?;
    }
    Ok(())
}

/// Returns the rights that a call would have now, which are none unless the tool is enabled.
fn get_granted_rights(tool: &Tool) -> EffectiveRights {
    if tool.is_enabled() { tool.authorizer.rights().clone() } else { EffectiveRights::default() }
}

/// Returns the rights that the tool requests and has on no path.
fn list_denied_rights(tool: &Tool) -> Vec<Right> {
    let granted_rights = get_granted_rights(tool);
    get_requested_rights(tool).iter().filter(|&right| !granted_rights.contains(right)).collect()
}

/// Maps the name of each deny rule that restricts the tool to the rights that it restricts.
fn list_applicable_rules(tool: &Tool) -> BTreeMap<&str, Vec<Right>> {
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

fn format_rights_matrix(catalog: &Catalog) -> Vec<String> {
    let name_width = catalog.tools.iter().map(|tool| tool.name().len()).max().unwrap_or(0);
    let format_row = |name: &str, cells: &[&str], origin: &str| {
        let cells: String =
            cells.iter().map(|cell| format!("{cell:RIGHT_COLUMN_WIDTH$}")).collect();
        format!("{name:name_width$}  {cells}{origin}")
    };
    let mut lines = vec![format_row("tool", &Right::ALL.map(Right::as_str), "origin")];
    for tool in &catalog.tools {
        let requested_rights = get_requested_rights(tool);
        let granted_rights = get_granted_rights(tool);
        let cells =
            Right::ALL.map(|right| format_matrix_cell(right, &requested_rights, &granted_rights));
        let origin = format!("{}{}", tool.component.origin, get_status_suffix(tool.status));
        lines.push(format_row(tool.name(), &cells, &origin));
    }
    let mut rule_names: Vec<_> =
        catalog.policy.rules().iter().map(|rule| rule.name.as_str()).collect();
    rule_names.dedup();
    rule_names.push("the server's own files");

    lines.push(String::new());
    lines.push(MATRIX_LEGEND.into());
    lines.push(format!("Deny rules that apply to every tool: {}.", rule_names.join(", ")));
    lines.push(format!("Landlock is {}.", get_landlock_status(&catalog.config).describe()));
    lines.extend(format_extractor_table(&catalog.extractors));
    lines.extend(catalog.list_warnings());
    lines
}

fn get_status_suffix(status: ToolStatus) -> &'static str {
    match status {
        ToolStatus::PendingGrant { .. } => " (pending grant)",
        ToolStatus::Disabled => " (disabled)",
        ToolStatus::Enabled | ToolStatus::ReadOnlyServer => "",
    }
}

fn format_extractor_table(extractors: &[Extractor]) -> Vec<String> {
    let name_width = extractors.iter().map(|extractor| extractor.name().len()).max().unwrap_or(0);
    let mut lines = vec![String::new(), "Extractors, which have no rights:".into()];
    for extractor in extractors {
        lines.push(format!(
            "{:name_width$}  {}{}: {}",
            extractor.name(),
            extractor.component.origin,
            get_status_suffix(extractor.status),
            list_extensions(extractor).join(", ")
        ));
    }
    lines
}

fn format_matrix_cell(
    right: Right,
    requested_rights: &EffectiveRights,
    granted_rights: &EffectiveRights,
) -> &'static str {
    if granted_rights.covers_all_paths(right) {
        "all"
    } else if granted_rights.contains(right) {
        "some"
    } else if requested_rights.contains(right) {
        "denied"
    } else {
        "-"
    }
}

fn format_tool_details(tool: &Tool) -> Vec<String> {
    let manifest = &tool.component.manifest;
    let properties = manifest.input_schema.json["properties"].as_object().into_iter().flatten();
    let arguments = properties.map(|(name, schema)| {
        format!("{name}: {}", schema["description"].as_str().unwrap_or_default())
    });

    let mut lines = format_identity(tool);
    append_section(&mut lines, "granted", [format_rights(&get_granted_rights(tool))]);
    append_section(&mut lines, "denied", format_restrictions(tool));
    append_section(&mut lines, "status", [format!("it {}", tool.status)]);
    append_section(&mut lines, "limits", [format_limits(&tool.limits)]);
    append_section(&mut lines, "arguments", arguments);
    append_section(&mut lines, "imports", manifest.imports.iter().map(format_import));
    lines
}

fn format_extractor_details(extractor: &Extractor) -> Vec<String> {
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

fn format_import(import: &Import) -> String {
    let suffix = if import.denied { " (imported, denied)" } else { "" };
    format!("{}{suffix}", import.interface)
}

/// Appends `rows`, with `label` on the first one only.
fn append_section(lines: &mut Vec<String>, label: &str, rows: impl IntoIterator<Item = String>) {
    for (index, row) in rows.into_iter().enumerate() {
        let label = if index == 0 { label } else { "" };
        lines.push(format!("{label:LABEL_COLUMN_WIDTH$}{row}"));
    }
}

fn format_restrictions(tool: &Tool) -> Vec<String> {
    let mut rows: Vec<_> =
        list_denied_rights(tool).iter().map(|right| format!("{right}, everywhere")).collect();
    for (rule_name, rights) in list_applicable_rules(tool) {
        let right_names: Vec<_> = rights.into_iter().map(Right::as_str).collect();
        rows.push(format!("{}, where the `{rule_name}` rule applies", right_names.join(", ")));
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

// The JSON below is a public format: users commit it and diff it between runs.

fn build_catalog_json(catalog: &Catalog) -> Value {
    let tools: Vec<_> = catalog.tools.iter().map(|tool| build_tool_json(tool)).collect();
    let extractors: Vec<_> = catalog.extractors.iter().map(build_extractor_json).collect();
    json!({
        "version": JSON_FORMAT_VERSION,
        "tools": tools,
        "extractors": extractors,
        "set_aside": catalog.load_failures,
        "deny_rules": catalog.policy.rules(),
        "landlock": get_landlock_status(&catalog.config).is_in_force(),
    })
}

fn build_tool_json(tool: &Tool) -> Value {
    let manifest = &tool.component.manifest;
    let granted_rights = get_granted_rights(tool);
    let granted_globs: BTreeMap<_, _> =
        granted_rights.iter().map(|right| (right, granted_rights.format_scope(right))).collect();
    json!({
        "name": manifest.name,
        "version": manifest.version,
        "origin": tool.component.origin.to_string(),
        "sha256": tool.component.digest,
        "offered": tool.is_enabled(),
        "standing": serialize_status(tool.status),
        "description": manifest.description,
        "input_schema": manifest.input_schema.get_client_schema(),
        "output_schema": manifest.output_schema.as_ref().map(|schema| schema.get_client_schema()),
        "asked": manifest.requested_rights,
        "granted": granted_globs,
        "denied": list_denied_rights(tool),
        "denied_by_rule": list_applicable_rules(tool),
        "limits": tool.limits,
        "imports": manifest.imports,
    })
}

fn build_extractor_json(extractor: &Extractor) -> Value {
    let manifest = &extractor.component.manifest;
    let formats: Vec<_> = manifest.formats.iter().map(build_format_json).collect();
    json!({
        "name": manifest.name,
        "version": manifest.version,
        "origin": extractor.component.origin.to_string(),
        "sha256": extractor.component.digest,
        "offered": extractor.is_enabled(),
        "standing": serialize_status(extractor.status),
        "description": manifest.description,
        "formats": formats,
        "imports": manifest.imports,
    })
}

fn serialize_status(status: ToolStatus) -> String {
    match status {
        ToolStatus::Enabled => "is offered".into(),
        ToolStatus::PendingGrant { reason } => format!("waits for a grant, since {reason}"),
        ToolStatus::Disabled => "is turned off in config.toml".into(),
        ToolStatus::ReadOnlyServer => "changes files, and this server is read-only".into(),
    }
}
