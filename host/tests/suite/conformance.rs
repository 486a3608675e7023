//! The official conformance suite. `docs/architecture.md` lists the scenarios that do not apply.

use crate::clients::build_node_command;
use crate::prelude::*;

const COMMON_SCENARIOS: &str = "tools-list tools-call-simple-text tools-call-image \
    tools-call-audio tools-call-error tools-call-with-progress json-schema-2020-12 \
    server-sse-multiple-streams dns-rebinding-protection";

/// Checks within applicable scenarios that need a capability other than `tools`.
const INAPPLICABLE_CHECKS: [&str; 5] = [
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2549-prompts-list-caching-hints",
    "sep-2549-resources-list-caching-hints",
    "sep-2549-resources-templates-list-caching-hints",
];

fn create_env_with_scenario_tools() -> TestEnv {
    let png = "iVBORw0KGgoAAAANSUhEUg==";
    let progress =
        "sleep 120; progress 0 100; sleep 120; progress 50 100; sleep 120; progress 100 100";
    let address_schema = json!({ "$anchor": "addressDef", "type": "object" });
    let draft_2020_12_schema = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": { "address": address_schema },
        "properties": { "address": { "$ref": "#/$defs/address" } },
        "allOf": [{ "anyOf": [{ "required": ["phone"] }, { "required": ["email"] }] }],
        "if": { "required": ["address"] },
        "then": { "required": ["phone"] },
        "else": { "required": ["email"] },
        "additionalProperties": false,
    });
    let region = json!({ "type": "string", "x-mcp-header": "Region" });
    let header_schema = json!({ "type": "object", "properties": { "region": region } });
    let env = TestEnv::new();
    env.configure("[tools.json_schema_2020_12_tool]\nallow_composed_schema = true\n");
    for (name, script, schema) in [
        ("test_simple_text", "echo text", None),
        ("test_logging_tool", "echo text", None),
        ("test_streaming_elicitation", "echo text", None),
        ("test_image_content", &format!("media image/png {png}"), None),
        ("test_audio_content", "media audio/wav UklGRg==", None),
        ("test_error_handling", "fail error", None),
        ("test_tool_with_progress", progress, None),
        ("json_schema_2020_12_tool", "echo text", Some(draft_2020_12_schema.to_string())),
        ("test_custom_headers", "echo text", Some(header_schema.to_string())),
    ] {
        let steps = parse_steps(script)["steps"].take();
        let manifest = json!({ "name": name, "needs": [], "steps": steps, "input_schema": schema });
        env.install_plugin_file(name, build_probe(manifest));
    }
    env
}

fn assert_scenarios_pass(protocol_version: &str, scenarios: &str) {
    let env = create_env_with_scenario_tools();
    let server = env.serve_http();
    assert_eq!(server.client().list_tools().len(), 29);
    for scenario in COMMON_SCENARIOS.split(' ').chain(scenarios.split(' ')) {
        let mut suite = build_node_command(&env, "conformance.mjs");
        suite.args([&server.url, "--spec-version", protocol_version, "--scenario", scenario]);
        let report = run_command(&mut suite).stdout;
        let is_applicable =
            |line: &&str| !INAPPLICABLE_CHECKS.iter().any(|check| line.contains(check));
        assert_contains!(report, "SUCCESS", "Test Results");
        assert!(
            !report.lines().filter(is_applicable).any(|line| line.contains("FAILURE")),
            "{report}"
        );
    }
}

#[test]
fn protocol_2025_11_25_passes_conformance_suite() {
    assert_scenarios_pass("2025-11-25", "server-initialize server-session-lifecycle ping");
}

#[test]
fn protocol_2026_07_28_passes_conformance_suite() {
    assert_scenarios_pass(
        "2026-07-28",
        "server-stateless caching http-header-validation http-custom-header-server-validation",
    );
}
