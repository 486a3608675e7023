//! The text of `inspect` without a tool.

use std::collections::BTreeMap;

use file_manager_policy::{EffectiveRights, Right};

use super::ServerView;
use crate::cli::extractor_summary::list_extensions;
use crate::cli::tool_summary::append_section;
use crate::config::Config;
use crate::confinement::get_landlock_status;
use crate::mcp::format_instructions;
use crate::registry::{Extractor, Tool, ToolStatus, list_combinations};
use crate::text::format_size;

const RIGHT_COLUMN_WIDTH: usize = 8;
const MATRIX_LEGEND: [&str; 2] = [
    "all: every path; some: the paths that `inspect TOOL` shows; denied: requested, not granted.",
    "`inspect TOOL` also shows every description that the model receives.",
];

pub fn format_overview(view: &ServerView) -> Vec<String> {
    let combinations = list_combinations(&view.tools);
    let sections = [
        format_rights_matrix(&view.tools),
        MATRIX_LEGEND.map(String::from).into(),
        format_deny_rules(view),
        add_heading(
            "Combinations that widen a narrowed tool:",
            combinations.iter().map(ToString::to_string),
        ),
        format_extractor_table(&view.catalog.extractors),
        format_imports(&view.tools),
        format_settings(view),
        view.catalog.list_warnings(),
    ];
    let sections = Vec::from_iter(sections.into_iter().filter(|lines| !lines.is_empty()));
    sections.join(&String::new())
}

fn add_heading(heading: &str, rows: impl Iterator<Item = String>) -> Vec<String> {
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() {
        return vec![format!("{heading} none.")];
    }
    [vec![heading.into()], rows].concat()
}

fn format_rights_matrix(tools: &[Tool]) -> Vec<String> {
    let name_width = tools.iter().map(|tool| tool.name().len()).max().unwrap_or(0);
    let format_row = |name: &str, cells: &[&str], origin: &str| {
        let cells: String =
            cells.iter().map(|cell| format!("{cell:RIGHT_COLUMN_WIDTH$}")).collect();
        format!("{name:name_width$}  {cells}{origin}")
    };
    let mut lines = vec![format_row("tool", &Right::ALL.map(Right::as_str), "origin")];
    for tool in tools {
        let requested_rights = tool.get_requested_rights();
        let granted_rights = tool.get_granted_rights();
        let cells =
            Right::ALL.map(|right| format_matrix_cell(right, &requested_rights, &granted_rights));
        let origin = format!("{}{}", tool.component.origin, get_status_suffix(tool.status));
        lines.push(format_row(tool.name(), &cells, &origin));
    }
    lines
}

fn format_deny_rules(view: &ServerView) -> Vec<String> {
    let deny = &view.catalog.config.deny;
    let mut rule_names: Vec<_> =
        view.catalog.policy.rules().iter().map(|rule| rule.name.as_str()).collect();
    rule_names.dedup();
    rule_names.push("the server's own files");
    let mut lines =
        vec![format!("Deny rules that apply to every tool: {}.", rule_names.join(", "))];
    for rule in &deny.rules {
        let rights: Vec<_> = rule.rights.iter().map(|right| right.as_str()).collect();
        lines.push(format!(
            "{} denies {} on {}.",
            rule.name,
            rights.join(", "),
            rule.paths.join(", ")
        ));
    }
    let built_in_rules = [("secrets", deny.secrets), ("runs-code", deny.runs_code)];
    let disabled_rules = built_in_rules.into_iter().filter(|(_, is_enabled)| !is_enabled);
    let exceptions = disabled_rules.map(|(name, _)| format!("The `{name}` rule is turned off."));
    let exempt_globs = deny
        .allow
        .patterns()
        .iter()
        .map(|glob| format!("{glob} is exempt from the built-in rules."));
    lines.extend(add_heading("Exceptions to the deny rules:", exceptions.chain(exempt_globs)));
    lines
}

/// Names the tools that import each interface beyond WASI and the tool contract.
fn format_imports(tools: &[Tool]) -> Vec<String> {
    let mut importers = BTreeMap::<_, Vec<_>>::new();
    for tool in tools {
        for import in &tool.component.manifest.imports {
            let interface = &import.interface;
            if !interface.starts_with("wasi:") && !interface.starts_with("file-manager:tool/tool@")
            {
                importers.entry(interface).or_default().push(tool.name());
            }
        }
    }
    let rows = importers
        .into_iter()
        .map(|(interface, names)| format!("{interface}: {}", names.join(", ")));
    add_heading("Imports other than WASI:", rows)
}

fn format_settings(view: &ServerView) -> Vec<String> {
    let config = &view.catalog.config;
    let roots = view.roots.iter().map(|root| {
        let access = if root.is_writable { "read-write" } else { "read-only" };
        let suffix =
            root.startup_error.as_ref().map_or_default(|error| format!(", unavailable: {error}"));
        format!("{}: {} ({access}{suffix})", root.name, root.path.display())
    });
    let mut admin_files =
        Vec::from_iter(config.admin_files.iter().map(|path| path.display().to_string()));
    if admin_files.is_empty() {
        admin_files.push("none".into());
    }
    let history = &config.history;

    let mut lines = Vec::new();
    append_section(&mut lines, "roots", roots);
    if !view.roots.is_empty() {
        append_section(
            &mut lines,
            "instructions",
            format_instructions(&view.roots).lines().map(String::from),
        );
    }
    append_section(&mut lines, "admin config", admin_files);
    let landlock = format!("Landlock is {}.", get_landlock_status(config).describe());
    append_section(&mut lines, "kernel", [landlock]);
    append_section(&mut lines, "plugins", format_plugin_settings(config));
    append_section(&mut lines, "audit log", [format_audit_settings(config)]);
    let retention =
        format!("{} day(s), {} per root", history.days, format_size(history.max_bytes()));
    append_section(&mut lines, "history", [retention]);
    append_section(&mut lines, "http hosts", config.http.allowed_hosts.clone());
    append_section(&mut lines, "http origins", config.http.allowed_origins.clone());
    lines
}

fn format_plugin_settings(config: &Config) -> [String; 2] {
    let grants = if config.plugins.require_grant {
        "every drop-in needs a grant"
    } else {
        "a drop-in tool that only reads needs no grant"
    };
    let digests = match &config.plugins.allowed_sha256 {
        Some(digests) => {
            format!("only the {} digest(s) in `allowed_sha256` may run", digests.len())
        }
        None => "any digest may run".into(),
    };
    [grants.into(), digests]
}

fn format_audit_settings(config: &Config) -> String {
    if !config.audit.enabled {
        return "disabled".into();
    }
    let age = config.audit.days.map_or("no age limit".into(), |days| format!("{days} day(s)"));
    format!("enabled, {age}, {}", format_size(config.audit.max_bytes()))
}

fn get_status_suffix(status: ToolStatus) -> &'static str {
    match status {
        ToolStatus::PendingGrant { .. } => " (pending grant)",
        ToolStatus::Disabled => " (disabled)",
        ToolStatus::DigestNotAllowed => " (not in allowed_sha256)",
        ToolStatus::ReadOnlyServer => " (not offered when read-only)",
        ToolStatus::Enabled => "",
    }
}

fn format_extractor_table(extractors: &[Extractor]) -> Vec<String> {
    let name_width = extractors.iter().map(|extractor| extractor.name().len()).max().unwrap_or(0);
    let mut lines = vec!["Extractors, which have no rights:".into()];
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
