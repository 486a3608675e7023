//! The output of `inspect --json`. It is a public format: users commit it and compare it on other
//! machines, so it contains no host path.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::ServerView;
use super::details::{list_applicable_rules, list_denied_rights};
use crate::registry::{Extractor, Tool, ToolStatus, list_combinations};

const JSON_FORMAT_VERSION: u32 = 1;

pub fn build_server_json(view: &ServerView) -> Value {
    let ServerView { catalog, tools, roots, is_read_only } = view;
    let config = &catalog.config;
    // A single root has no name in a path, and that of its directory differs between checkouts.
    let roots = roots.iter().enumerate().map(|(index, root)| {
        json!({ "name": view.roots.get_prefix(index), "writable": root.is_writable })
    });
    json!({
        "version": JSON_FORMAT_VERSION,
        "tools": Vec::from_iter(tools.iter().map(build_tool_json)),
        "extractors": Vec::from_iter(catalog.extractors.iter().map(build_extractor_json)),
        "set_aside": catalog.load_failures,
        "deny_rules": catalog.policy.rules(),
        "deny": {
            "secrets": config.deny.secrets,
            "runs_code": config.deny.runs_code,
            "allow": config.deny.allow,
        },
        "combinations": list_combinations(tools),
        "roots": Vec::from_iter(roots),
        "read_only": is_read_only,
        "plugins": config.plugins,
        "audit": config.audit,
        "history": config.history,
        "http": config.http,
        // The setting, since the kernel's support would make reports differ between machines.
        "landlock": config.confinement.landlock,
    })
}

pub fn build_tool_json(tool: &Tool) -> Value {
    let manifest = &tool.component.manifest;
    let granted_rights = tool.get_granted_rights();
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

pub fn build_extractor_json(extractor: &Extractor) -> Value {
    let manifest = &extractor.component.manifest;
    json!({
        "name": manifest.name,
        "version": manifest.version,
        "origin": extractor.component.origin.to_string(),
        "sha256": extractor.component.digest,
        "offered": extractor.is_enabled(),
        "standing": serialize_status(extractor.status),
        "description": manifest.description,
        "formats": manifest.to_pinned_json()["formats"],
        "imports": manifest.imports,
    })
}

fn serialize_status(status: ToolStatus) -> String {
    match status {
        ToolStatus::Enabled => "is offered".into(),
        ToolStatus::PendingGrant { reason } => format!("waits for a grant, since {reason}"),
        ToolStatus::Disabled => "is turned off in config.toml".into(),
        ToolStatus::DigestNotAllowed => "is not in allowed_sha256".into(),
        ToolStatus::ReadOnlyServer => "changes files, and this server is read-only".into(),
    }
}
