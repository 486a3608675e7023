use crate::prelude::*;

#[test]
fn each_handshake_protocol_version_is_supported() {
    let env = TestEnv::with_files([("a", "text")]);
    for protocol_version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let mut client = Client::spawn_on_pipes(env.command());
        let server = client.initialize(protocol_version);
        assert_eq!(server["protocolVersion"], protocol_version);
        assert_eq!(server["serverInfo"]["name"], "file-manager");
        assert_eq!(client.call_ok("read-file", json!({ "filename": "a" })), "text");
    }
}

#[test]
fn tool_list_is_small_and_has_flat_schemas() {
    fn assert_flat(schema: &Value) {
        for (name, property) in schema["properties"].as_object().unwrap() {
            assert!(property["type"].is_string() && property["description"].is_string(), "{name}");
            if property["items"]["type"] == "object" {
                assert_flat(&property["items"]);
            }
        }
    }
    let tools = TestEnv::new().serve().list_tools();
    let text = json!(tools).to_string();
    assert_eq!(tools.len(), 18);
    assert!(text.len() < 20_000, "{} bytes", text.len());
    for keyword in ["$schema", "$ref", "anyOf", "oneOf", "\"format\"", "x-path", "outputSchema"] {
        assert!(!text.contains(keyword), "{keyword}");
    }
    for tool in &tools {
        assert_flat(&tool["inputSchema"]);
    }
}

#[test]
fn annotations_reflect_effective_rights() {
    let env = TestEnv::new();
    env.configure("[tools.edit-file.rights]\nread = ['**']");
    let tools = env.serve().list_tools();
    for (name, read_only, destructive) in [
        ("read-file", true, false),
        ("edit-file", true, false),
        ("create-directory", false, false),
        ("delete-file", false, true),
    ] {
        let hints = &tools.iter().find(|tool| tool["name"] == name).unwrap()["annotations"];
        let expected = json!({
            "readOnlyHint": read_only, "destructiveHint": destructive, "openWorldHint": false,
        });
        assert_eq!(*hints, expected, "{name}");
    }
}

#[test]
fn malformed_message_returns_error_before_and_after_handshake() {
    let env = TestEnv::new();
    let mut client = Client::spawn(env.command());
    let deeply_nested = "[".repeat(100_000);
    for _ in 0..2 {
        for (line, code) in [
            (&b"not json"[..], -32700),
            (b"\xff\xfe", -32700),
            (br#"{"jsonrpc":"2.0","id":1,"#, -32700),
            (deeply_nested.as_bytes(), -32700),
            (b"[]", -32600),
            (br#"{"id":7}"#, -32600),
        ] {
            client.send_line(line);
            assert_eq!(client.wait_for(|_| true)["error"]["code"], code);
        }
        client.send_line("\r");
        client.initialize("2025-11-25");
    }
    assert_eq!(client.request("no/such", json!({}))["error"]["code"], -32601);
    assert!(client.request("tools/call", json!({ "name": 5 }))["error"].is_object());
    assert_eq!(client.call_ok("list-files", json!({})), "No files found.");
}

#[test]
fn notification_before_handshake_is_ignored() {
    let env = TestEnv::new();
    let mut client = Client::spawn(env.command());
    client.notify("notifications/cancelled", json!({ "requestId": 9 }));
    client.notify("notifications/initialized", json!({}));
    client.request("tools/list", json!({}));
    client.initialize("2025-11-25");
    assert_eq!(client.call_ok("list-files", json!({})), "No files found.");
}

#[test]
fn unknown_tool_returns_protocol_error_with_suggestion() {
    let response = TestEnv::new().serve().request("tools/call", json!({ "name": "read_file" }));
    assert_eq!(response["error"]["code"], -32602);
    assert_contains!(response["error"]["message"].to_string(), "Did you mean read-file?");
}

#[test]
fn tool_output_does_not_reach_stdout() {
    let env = TestEnv::new();
    let mut client = env.serve_probe();
    assert_eq!(client.probe("print hello"), "ok");
    assert_eq!(client.probe("echo again"), "again");
    assert!(client.pending_messages.is_empty());
}

#[test]
fn cancelled_call_is_rolled_back() {
    let env = TestEnv::new();
    let mut client = env.serve_probe();
    for blocking_step in ["spin", "sleep 600000"] {
        let id =
            client.send_call("probe", parse_steps(&format!("write new text; {blocking_step}")));
        wait_until("the call to create `new`", || env.exists("new"));
        client.notify("notifications/cancelled", json!({ "requestId": id }));
        assert_eq!(client.call_ok("list-files", json!({})), "No files found.");
    }
    assert_eq!(env.run(["audit"]).expect_success().matches("cancelled").count(), 2);
}

#[test]
fn closing_stdin_stops_server_and_rolls_back_running_call() {
    let env = TestEnv::new();
    let mut client = env.serve_probe();
    client.send_call("probe", parse_steps("write new text; sleep 600000"));
    wait_until("the call to create `new`", || env.exists("new"));
    assert!(client.finish().success());
    assert!(!env.exists("new"));
    assert_contains!(env.run(["audit"]).expect_success(), "cancelled");
}

#[test]
fn requests_sent_before_stdin_closes_are_answered() {
    let env = TestEnv::with_files([("a", "text")]);
    let mut client = env.serve();
    let id = client.send_call("read-file", json!({ "filename": "a" }));
    client.close_stdin();
    assert_eq!(client.wait_for_reply(id).text, "text");
}

#[test]
fn progress_is_monotonic() {
    let env = TestEnv::new();
    let mut client = env.serve_probe();
    let script = "sleep 150; progress 5 9; sleep 150; progress 2 9; sleep 150; progress 9 9";
    let params = json!({
        "name": "probe",
        "arguments": parse_steps(script),
        "_meta": { "progressToken": "t" },
    });
    client.request("tools/call", params);
    let reports =
        client.pending_messages.iter().map(|report| report["params"]["progress"].as_f64());
    assert_eq!(reports.flatten().collect::<Vec<_>>(), [5.0, 7.0, 14.0]);
}

#[test]
fn corrupt_or_read_only_cache_triggers_recompile() {
    let env = TestEnv::without_cache();
    env.write("a", "text");
    let read_in_new_server = || env.serve().call_ok("read-file", json!({ "filename": "a" }));
    assert_eq!(read_in_new_server(), "text");

    let cache = env.home.join("cache");
    // Only a plugin's manifest is cached.
    env.install("find-duplicates");
    for extension in ["cwasm", "manifest"] {
        let entries = fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path());
        for path in
            entries.filter(|path| path.extension().is_some_and(|actual| actual == extension))
        {
            let mut bytes = fs::read(&path).unwrap();
            let middle = bytes.len() / 2;
            bytes[middle] ^= 1;
            fs::write(path, bytes).unwrap();
        }
        assert_eq!(read_in_new_server(), "text");
        assert!(env.serve().offers_tool("find-duplicates"));
    }

    fs::remove_dir_all(&cache).unwrap();
    fs::write(&cache, "not a directory").unwrap();
    assert_eq!(read_in_new_server(), "text");
    assert_contains!(env.read_log(), "each start will be slow");
}

#[test]
fn invalid_config_error_names_key() {
    let env = TestEnv::new();
    for (config, expected_error) in [
        ("[limits]\nsecond = 5", "unknown field `second`"),
        ("version = 2", "`version` 2"),
        ("[limits]\nseconds = 0", "nonzero"),
        ("[tools.read-file.rights]\nread = ['/docs']", "can match nothing"),
    ] {
        env.configure(config);
        assert_contains!(env.run([]).expect_failure(), "config.toml", expected_error);
    }
}

#[test]
fn call_command_prints_result_and_sets_exit_code() {
    let env = TestEnv::with_files([("a", "no newline")]);
    assert_eq!(
        env.run(["call", "read-file", r#"{"filename": "a"}"#]).expect_success(),
        "no newline"
    );
    assert_eq!(env.run(["call", "read-file", r#"{"filename": "b"}"#]).code, Some(1));
    assert_eq!(env.run(["call", "read-file", "{"]).code, Some(2));
    assert_eq!(env.run(["call", "no-such-tool"]).code, Some(2));
}
