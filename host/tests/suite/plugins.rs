use std::io::Write;

use crate::prelude::*;

fn build_read_only_plugin(name: &str, reply_text: &str) -> Vec<u8> {
    build_probe(json!({ "name": name, "needs": ["list", "read"], "steps": [["echo", reply_text]] }))
}

fn wait_for_tool_list_change(client: &mut Client) {
    client.wait_for(|message| message["method"] == "notifications/tools/list_changed");
}

#[test]
fn plugin_add_replace_and_remove_need_no_restart() {
    let env = TestEnv::new();
    let mut client = env.serve();
    assert!(!client.offers_tool("custom"));
    env.install_plugin_file("custom", build_read_only_plugin("custom", "one"));
    wait_for_tool_list_change(&mut client);
    assert_eq!(client.call_ok("custom", json!({})), "one");

    let blocking_call = json!({ "steps": [["wait-for", "go"], ["echo", "finished"]] });
    let id = client.send_call("custom", blocking_call);
    env.install_plugin_file("custom", build_read_only_plugin("custom", "two"));
    wait_for_tool_list_change(&mut client);
    assert_eq!(client.call_ok("custom", json!({})), "two");

    fs::remove_file(env.get_plugin_path("custom")).unwrap();
    wait_for_tool_list_change(&mut client);
    assert!(!client.offers_tool("custom"));
    env.write("go", "");
    assert_eq!(client.wait_for_reply(id).text, "ok\nfinished");
}

#[test]
fn first_tool_list_includes_uncached_plugins() {
    let env = TestEnv::without_cache();
    env.install_plugin_file("custom", build_read_only_plugin("custom", "one"));
    assert_eq!(env.serve().list_tools().len(), 21);
}

#[test]
fn slow_describe_blocks_no_call() {
    let env = TestEnv::with_files([("a", "text")]);
    env.install_plugin_file("slow", build_probe(json!({ "on_describe": [["spin"]] })));
    let mut client = env.serve();
    client.send("tools/list", json!({}));
    assert_eq!(client.call_ok("read-file", json!({ "filename": "a" })), "text");
    assert!(client.pending_messages.is_empty());
    assert_eq!(client.list_tools().len(), 20);
    wait_until("the `describe` timeout in the log", || {
        env.read_log().contains("slow.wasm is not loaded: `describe` failed: it exceeded")
    });
}

#[test]
fn plugin_is_retried_after_describe_timeout() {
    let env = TestEnv::new();
    env.install_plugin_file("probe", build_probe(json!({ "on_describe": [["spin"]] })));
    let output = env.run(["inspect"]).expect_success();
    assert_contains!(output, "probe.wasm is not loaded", "time limit");

    // Keeps the size, inode and mtime, so that the server sees the same file and only a retry can
    // load it.
    let mut file = fs::File::options().write(true).open(env.get_plugin_path("probe")).unwrap();
    let modified = file.metadata().unwrap().modified().unwrap();
    file.write_all(&build_read_only_plugin("probe", "in time")).unwrap();
    file.set_modified(modified).unwrap();
    drop(file);

    let mut client = env.serve();
    wait_until("the plugin to load", || client.offers_tool("probe"));
    assert_eq!(client.call_ok("probe", json!({})), "in time");
}

#[test]
fn writing_plugin_requires_scoped_revocable_grant_pinned_to_digest() {
    let env = TestEnv::with_files([("docs/a", "")]);
    env.install_plugin_file("probe", read_fixture("probe"));
    let mut client = env.serve();
    assert!(!client.offers_tool("probe"));
    let get_call_error = |client: &mut Client| {
        client.request("tools/call", json!({ "name": "probe" }))["error"].to_string()
    };
    assert_contains!(get_call_error(&mut client), "pending a grant");
    wait_until("the grant command in the log", || {
        env.read_log().contains("Run: file-manager-mcp grant probe")
    });
    assert_contains!(env.run(["grant", "probe"]).expect_failure(), "--yes");

    let grant_output = env
        .run(["grant", "probe", "--yes", "--rights", "create", "--path", "docs/**"])
        .expect_success();
    assert_contains!(grant_output, "sha256", "would get    create (docs/**)");
    wait_for_tool_list_change(&mut client);
    assert_eq!(client.probe("write docs/b x"), "ok");
    client.assert_denied("write b x", "`create` right covers only");
    client.assert_denied("unlink docs/a", "no `delete` right");

    env.run(["revoke", "probe"]).expect_success();
    assert_contains!(get_call_error(&mut client), "revoked");
    env.run(["grant", "probe", "--yes"]).expect_success();
    assert_eq!(client.probe("unlink docs/a"), "ok");

    env.install_plugin_file("probe", build_probe(json!({ "version": "2" })));
    wait_until("the changed plugin to be withdrawn", || !client.offers_tool("probe"));
    assert_contains!(get_call_error(&mut client), "changed since it was granted");
}

#[test]
fn invalid_plugin_is_skipped_with_actionable_error() {
    let parse_wat = |text: &str| wat::parse_str(text).unwrap();
    let import = r#"(component (import "wasi:http/types@0.2.0" (instance (export "f" (func)))))"#;
    let future_version =
        r#"(component (instance $i) (export "file-manager:tool/tool@0.2.0" (instance $i)))"#;
    let build_with_schema =
        |schema: Value| build_probe(json!({ "input_schema": schema.to_string() }));
    let invalid_plugins = [
        ("truncated", read_fixture("probe")[..50_000].to_vec(), "Copy or build it again"),
        ("empty", Vec::new(), "not WebAssembly"),
        ("text", "#!/bin/sh".into(), "not WebAssembly"),
        ("core", parse_wat("(module)"), "core module"),
        ("world", parse_wat("(component)"), "`plugin` world"),
        ("version", parse_wat(future_version), "tool@0.2.0"),
        ("http", parse_wat(import), "wasi:http"),
        ("large", vec![0; 2 << 20], "larger than 1 MiB"),
        ("traps", build_probe(json!({ "on_describe": [["panic"]] })), "Fix it"),
        ("name", build_probe(json!({ "name": "a b" })), "its name \"a b\""),
        ("glob", build_probe(json!({ "paths": "[" })), "rights are not valid"),
        ("json", build_probe(json!({ "input_schema": "{" })), "input schema is not valid"),
        (
            "type",
            build_with_schema(json!({ "type": "object", "required": 5 })),
            "input schema is not valid",
        ),
        ("ref", build_with_schema(json!({ "type": "object", "$ref": "#" })), "$ref in it loops"),
        ("taken", build_read_only_plugin("read-file", "replacement"), "taken by a built-in tool"),
        ("same-name", build_read_only_plugin("custom", "two"), "taken by custom.wasm"),
    ];
    let env = TestEnv::with_files([("a", "text")]);
    env.configure("[limits]\ncomponent_mib = 1");
    env.install_plugin_file("custom", build_read_only_plugin("custom", "one"));
    for (name, wasm, _) in &invalid_plugins {
        env.install_plugin_file(name, wasm);
    }
    let mut client = env.serve();
    assert_eq!(client.list_tools().len(), 21);
    assert_eq!(client.call_ok("read-file", json!({ "filename": "a" })), "text");
    assert_eq!(client.call_ok("custom", json!({})), "one");
    let report = env.run(["inspect"]).expect_success();
    for (name, _, expected_error) in invalid_plugins {
        let prefix = format!("{name}.wasm is not loaded");
        assert_contains!(
            report.lines().find(|line| line.starts_with(&prefix)).expect(name),
            expected_error
        );
        wait_until("the load failure in the log", || env.read_log().contains(&prefix));
    }

    fs::write(env.get_plugin_path("truncated"), build_read_only_plugin("repaired", "one")).unwrap();
    wait_until("the repaired plugin to load", || client.offers_tool("repaired"));
}

#[test]
fn disabling_built_in_tool_frees_its_name() {
    let env = TestEnv::new();
    let mut client = env.serve();
    assert!(client.offers_tool("read-file"));
    env.configure("[tools.read-file]\nenabled = false");
    wait_for_tool_list_change(&mut client);
    assert!(!client.offers_tool("read-file"));
    env.install_plugin_file("custom", build_read_only_plugin("read-file", "replacement"));
    wait_for_tool_list_change(&mut client);
    assert_eq!(client.call_ok("read-file", json!({})), "replacement");
}

#[test]
fn structured_output_is_validated_against_schema() {
    let env = TestEnv::new();
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } } });
    env.install_plugin_file("probe", build_probe(json!({ "output_schema": schema.to_string() })));
    env.run(["grant", "probe", "--yes"]).expect_success();
    let mut client = env.serve();
    assert!(client.list_tools().iter().any(|tool| tool["outputSchema"] == schema));
    let reply = client.call("probe", parse_steps(r#"structured {"n":1}"#));
    assert_eq!(reply.json["structuredContent"], json!({ "n": 1 }));
    assert_eq!(reply.text, r#"{"n":1}"#);
    for (script, expected_error) in [
        (r#"structured {"n":"1"}"#, "does not match its schema"),
        ("structured {", "not JSON"),
        ("echo nothing", "no structured output"),
    ] {
        let error = client.call_err("probe", parse_steps(&format!("write a x; {script}")));
        assert_contains!(error, expected_error);
        assert!(!env.exists("a"));
    }
}

#[test]
fn uninstalled_plugin_runs_read_only_until_confirmed() {
    let env = TestEnv::new();
    fs::write(env.temp_directory.join("try.wasm"), read_fixture("probe")).unwrap();
    let script = parse_steps("print hello; write a x").to_string();
    let output = env.run(["call", "try.wasm", &script]);
    assert_contains!(output.stderr, "hello", "runs read-only");
    assert!(!env.exists("a"));
    assert_eq!(env.run(["call", "try.wasm", &script, "--yes"]).expect_success(), "ok\nok");
    assert!(env.exists("a"));
}

#[test]
fn symlinked_plugin_and_config_are_watched_and_reserved() {
    let env = TestEnv::with_files([
        ("build/custom.wasm", build_read_only_plugin("custom", "one")),
        ("../out/config.toml", Vec::new()),
    ]);
    create_symlink(env.outside_directory.join("config.toml"), env.home.join("config.toml"));
    let mut client = env.serve();
    client.list_tools();
    create_symlink(env.path("build/custom.wasm"), env.get_plugin_path("custom"));
    wait_for_tool_list_change(&mut client);
    let error = client.call_err("delete-file", json!({ "filename": "build/custom.wasm" }));
    assert_contains!(error, "belongs to the server");
    env.write("build/custom.wasm", build_read_only_plugin("custom", "second"));
    wait_until("the symlink target to reload", || {
        client.offers_tool("custom") && client.call_ok("custom", json!({})) == "second"
    });
    env.write("../out/config.toml", "[tools.delete-file]\nenabled = false");
    wait_until("the config to reload", || !client.offers_tool("delete-file"));
    fs::remove_file(env.outside_directory.join("config.toml")).unwrap();
    assert_contains!(env.run(["inspect"]).expect_failure(), "cannot read", "config.toml");
}
