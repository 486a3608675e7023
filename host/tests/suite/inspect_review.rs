//! What `inspect` tells a reviewer, and `inspect --check`.

use crate::prelude::*;

fn save_report(env: &TestEnv) {
    env.write("../report.json", env.run(["inspect", "--json"]).expect_success());
    assert_contains!(
        env.run(["inspect", "--check", "report.json"]).expect_success(),
        "No differences"
    );
}

#[track_caller]
fn expect_check_failure(env: &TestEnv) -> String {
    let output = env.run(["inspect", "--check", "report.json"]);
    assert_eq!(output.code, Some(1), "{}{}", output.stdout, output.stderr);
    output.stdout
}

#[test]
fn inspect_grant_and_install_show_every_string_that_the_model_receives() {
    let item = json!({ "type": "object", "properties": { "inner key": { "description": "nested text" } } });
    let input_schema = json!({
        "type": "object",
        "title": "title text",
        "x-custom": "custom text",
        "properties": {
            "list": { "type": "array", "items": item },
            "mode": { "anyOf": [{ "enum": ["enum text"] }], "default": "zero\u{200b}width" },
        },
    });
    let output_schema = json!({ "type": "object", "description": "output text" });
    let wasm = build_probe(json!({
        "description": "visible\u{fe01}",
        "input_schema": input_schema.to_string(),
        "output_schema": output_schema.to_string(),
    }));
    let env = TestEnv::with_files([("tool.wasm", wasm)]);
    for output in [
        env.run(["inspect", "box/tool.wasm"]),
        env.run(["install", "box/tool.wasm", "--yes"]),
        env.run(["grant", "probe", "--yes"]),
    ] {
        let output = output.expect_success();
        assert_contains!(
            output,
            "title text",
            "custom text",
            "inner key",
            "nested text",
            "enum text"
        );
        assert_contains!(output, "output text", r"zero\u{200b}width", r"visible\u{fe01}");
    }
}

#[test]
fn overview_shows_exceptions_imports_and_audit_settings() {
    let env = TestEnv::new();
    assert_contains!(
        env.run(["inspect"]).expect_success(),
        "Exceptions to the deny rules: none",
        "narrowed tool: none"
    );
    env.configure(
        "[deny]\nruns_code = false\nallow = ['.env.test']\nrules = [{ name = 'tax', paths = ['private'] }]\n\
         [audit]\ndays = 90\n[plugins]\nrequire_grant = true",
    );
    let output = env.run(["inspect"]).expect_success();
    assert_contains!(
        output,
        "`runs-code` rule is turned off",
        ".env.test is exempt",
        "on private."
    );
    assert_contains!(output, "enabled, 90 day(s), 64 MiB", "every drop-in needs a grant");
    assert_contains!(output, "image-extractor", "file-manager:changes/changes@0.1.0: show-changes");
}

#[test]
fn inspect_agrees_with_a_server_that_has_the_same_roots() {
    let env = TestEnv::new();
    let list_offered = |report: String| {
        let report: Value = serde_json::from_str(&report).unwrap();
        let tools =
            report["tools"].as_array().unwrap().iter().filter(|tool| tool["offered"] == true);
        Vec::from_iter(tools.map(|tool| tool["name"].clone()))
    };
    let served = env.serve_with(["--read-only"]).list_tools();
    let served = Vec::from_iter(served.iter().map(|tool| tool["name"].clone()));
    assert!(!served.contains(&json!("edit-file")));
    assert_eq!(
        list_offered(env.run(["inspect", "--json", "--read-only"]).expect_success()),
        served
    );
    assert_eq!(
        list_offered(env.run(["inspect", "--json", "--root", "box:ro"]).expect_success()),
        served
    );

    let details = env.run(["inspect", "edit-file", "--root", "box", "--root", "docs=out:ro"]);
    assert_contains!(details.expect_success(), "every change in the root docs");
    let overview = env.run(["inspect", "--root", "box"]).expect_success();
    assert_contains!(overview, "box (read-write)", "These tools manage the files in");
}

#[test]
fn reported_combination_does_widen_the_narrowed_tool() {
    let env = TestEnv::with_files([("private", "text"), ("docs/a", "")]);
    env.configure(
        "[tools.read-file]\nrights.read = ['docs/**']\n[tools.delete-file]\nenabled = false",
    );
    let output = env.run(["inspect"]).expect_success();
    let line =
        output.lines().find(|line| line.starts_with("read-file may read only docs/**")).unwrap();
    assert_contains!(line, "move-file", "can move a file there", "copy-file", "search-content");
    assert_contains!(output, "delete-file may not delete, but apply-patch");

    let mut client = env.serve();
    client.call_err("read-file", json!({ "filename": "private" }));
    client.call_ok("move-file", json!({ "source": "private", "destination": "docs/b" }));
    assert_eq!(client.call_ok("read-file", json!({ "filename": "docs/b" })), "text");
}

#[test]
fn tool_that_stays_inside_or_outside_a_scope_is_no_combination() {
    let env = TestEnv::new();
    for (glob, is_reported) in [("docs/a/**", false), ("src/**", false), ("**/*.md", true)] {
        env.configure(&format!("[tools.read-file]\nrights.read = ['docs/**']\n[tools.move-file]\nrights.move = ['{glob}']"));
        let report: Value =
            serde_json::from_str(&env.run(["inspect", "--json"]).expect_success()).unwrap();
        let mut combinations = report["combinations"].as_array().unwrap().iter();
        let combination = combinations
            .find(|item| item["name"] == "read-file" && item["right"] == "read")
            .unwrap();
        assert_eq!(
            combination["moved_in_by"].to_string().contains("move-file"),
            is_reported,
            "{glob}"
        );
    }
}

#[test]
fn check_catches_a_widened_right() {
    let env = TestEnv::new();
    env.configure("[tools.edit-file]\nrights = { read = ['**'], modify = ['docs/**'] }");
    save_report(&env);
    env.configure("[tools.edit-file]\nrights = { read = ['**'], modify = ['**'] }");
    assert_contains!(
        expect_check_failure(&env),
        r#"tools[edit-file].granted.modify: "docs/**" -> "**""#
    );
}

#[test]
fn check_catches_a_changed_description() {
    let env = TestEnv::new();
    let install = |text: &str| {
        let schema = json!({ "type": "object", "properties": { "a": { "description": text } } });
        env.install_plugin_file(
            "probe",
            build_probe(json!({ "needs": [], "input_schema": schema.to_string() })),
        );
    };
    install("old");
    save_report(&env);
    install("new text");
    assert_contains!(
        expect_check_failure(&env),
        r#"tools[probe].input_schema.properties.a.description: "old" -> "new text""#
    );
}

#[test]
fn check_catches_a_lifted_deny_rule_and_a_disabled_log() {
    let env = TestEnv::new();
    let rule = "rules = [{ name = 'tax', paths = ['tax'] }]";
    env.configure(&format!("[deny]\n{rule}"));
    save_report(&env);
    for (config, expected) in [
        (format!("[deny]\n{rule}\nsecrets = false"), "deny.secrets: true -> false"),
        (format!("[deny]\n{rule}\nallow = ['.env']"), r#"deny.allow: added ".env""#),
        (String::new(), "deny_rules[tax]: removed"),
        (format!("[deny]\n{rule}\n[audit]\nenabled = false"), "audit.enabled: true -> false"),
    ] {
        env.configure(&config);
        assert_contains!(expect_check_failure(&env), expected);
    }
}

#[test]
fn check_fails_on_a_broken_setup_even_if_the_report_has_it() {
    let env = TestEnv::new();
    env.install_plugin_file("broken", "not wasm");
    env.configure("[tools.edit-fiel]\nenabled = false");
    env.write("../report.json", env.run(["inspect", "--json"]).expect_success());
    let output = expect_check_failure(&env);
    assert_contains!(
        output,
        "broken.wasm is not loaded",
        "edit-fiel, but there is no such tool",
        "2 problem(s)"
    );
}

#[test]
fn check_passes_on_another_machine_and_rejects_an_unusable_file() {
    let [first, second] = [(); 2].map(|()| TestEnv::new());
    second.write(
        "../report.json",
        first.run(["inspect", "--json", "--root", "box"]).expect_success(),
    );
    second.run(["inspect", "--check", "report.json", "--root", "out"]).expect_success();

    second.write("../invalid.json", "{");
    for (file, expected) in
        [("missing.json", "cannot read"), ("invalid.json", "is not the output of")]
    {
        let output = second.run(["inspect", "--check", file]);
        assert_eq!(output.code, Some(2));
        assert_contains!(output.stderr, expected);
    }
}
