//! The `inspect` and `audit` commands.

use crate::prelude::*;

#[test]
fn inspect_prints_rights_matrix() {
    let env = TestEnv::new();
    env.install_plugin_file("probe", read_fixture("probe"));
    let matrix = env.run(["inspect"]).expect_success();
    let collapse_whitespace = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    let matrix = matrix.lines().map(collapse_whitespace).collect::<Vec<_>>().join("\n");
    assert_contains!(
        matrix,
        "tool list read create modify move delete undo origin\n",
        "\nlist-files all some - - - - - built-in\n",
        "\nmove-file - - all all all - - built-in\n",
        "denied denied probe.wasm (pending grant)\n",
        "probe is pending a grant, because it requests write rights. Run: file-manager-mcp grant probe",
    );
}

#[test]
fn inspect_describes_uninstalled_plugin() {
    use sha2::{Digest, Sha256};

    let env = TestEnv::new();
    let wasm = read_fixture("probe");
    env.write("x.wasm", &wasm);
    let details = env.run(["inspect", "box/x.wasm"]).expect_success();
    assert_contains!(
        details,
        hex::encode(Sha256::digest(&wasm)),
        "Runs the given steps.",
        "30 s, 256 MiB"
    );
    assert_contains!(
        details,
        "granted      nothing",
        "delete, everywhere",
        "wasi:filesystem/types@"
    );
    let mut sockets = details.lines().filter(|line| line.contains("wasi:sockets")).peekable();
    assert!(sockets.peek().is_some() && sockets.all(|line| line.ends_with("(imported, denied)")));
}

#[test]
fn inspect_json_is_deterministic() {
    let [first, second] = [(); 2].map(|()| {
        let env = TestEnv::new();
        env.install("probe");
        env.run(["inspect", "--json"]).expect_success()
    });
    assert_eq!(first, second);
    let report: Value = serde_json::from_str(&first).unwrap();
    assert_eq!(report["tools"].as_array().unwrap().len(), 21);
}

#[test]
fn audit_log_records_accesses_but_no_content() {
    let env = TestEnv::with_files(
        ["a", "b", "c", "d", "e", "f", "g", ".env"].map(|name| (name, "private")),
    );
    let mut client = env.serve();
    client.call_ok(
        "replace-text",
        json!({ "query": "private", "replacement": "updated", "glob": "a" }),
    );
    client.call_ok("search-content", json!({ "query": "private" }));
    client.call_err("read-file", json!({ "filename": "../out/a" }));
    client.call_err("read-file", json!({ "private": 1 }));

    let entries = env.list_audited_calls();
    let outcomes: Vec<_> = entries.iter().map(|entry| &entry["outcome"]).collect();
    assert_eq!(outcomes, ["ok", "ok", "error", "rejected"]);
    let [replace, search, outside, _] = &entries[..] else { unreachable!() };
    assert_eq!(replace["changed"], json!(["a"]));
    assert_eq!(replace["digest"].as_str().unwrap().len(), 64);
    assert!(replace["microseconds"].as_u64() > Some(0) && replace["history_id"].is_string());
    assert_eq!(search["read"], json!(["a", "b", "c", "d", "e"]));
    assert_eq!(search["read_count"], 7);
    assert_eq!(search["refused"][0]["path"], ".env");
    assert_contains!(outside["refused"].to_string(), "leads outside the root");
    let text = json!(entries).to_string();
    assert!(!text.contains("private") && !text.contains("updated"));
    let output = env.run(["audit"]).expect_success();
    assert_contains!(output, "changed a", "and 2 more", "refused to read .env");
}

#[test]
fn audit_log_shared_by_two_servers_respects_size_limit() {
    let env = TestEnv::new();
    env.configure("[audit]\nsize_mib = 1");
    let mut clients = [(); 2].map(|()| env.serve());
    for index in 0..3000 {
        let path = format!("../{index}/{}", "x".repeat(400));
        let error = clients[index % 2].call_err("read-file", json!({ "filename": path }));
        assert_contains!(error, "leads outside the root");
    }
    let files = fs::read_dir(env.home.join("audit")).unwrap();
    let total_bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!(total_bytes <= 1 << 20, "{total_bytes} bytes");
    let parse_index = |entry: &Value| -> usize {
        let path = entry["refused"][0]["path"].as_str().unwrap();
        path.split('/').nth(1).unwrap().parse().unwrap()
    };
    let indices: Vec<_> = env.list_audited_calls().iter().map(parse_index).collect();
    assert!(indices.len() > 400 && indices.iter().copied().eq(3000 - indices.len()..3000));
}

#[cfg(unix)]
#[test]
fn terminal_control_characters_are_escaped() {
    let env = TestEnv::new();
    let escapes = "\u{1b}[2J\u{9b}\r\u{202e}";
    env.install_plugin_file(
        "a",
        build_probe(json!({ "description": escapes, "version": escapes, "needs": [] })),
    );
    env.install_plugin_file(escapes, "not wasm");
    let mut client = env.serve();
    client.call_ok("create-file", json!({ "filename": escapes, "content": "" }));
    client.request("tools/call", json!({ "name": escapes }));
    wait_until("the load failure in the log", || env.read_log().contains("not loaded"));
    let print = json!({ "steps": [["print", escapes], ["fail", escapes]] }).to_string();
    let outputs = [
        env.run(["audit"]).expect_success(),
        env.run(["audit", "--json"]).expect_success(),
        env.run(["history"]).expect_success(),
        env.run(["inspect"]).expect_success(),
        env.run(["inspect", "probe"]).expect_success(),
        env.run(["inspect", "--json"]).expect_success(),
        env.run(["call", "probe", &print]).expect_failure(),
        env.read_log(),
    ];
    for text in outputs {
        assert!(
            text.contains("[2J") && !text.contains(['\u{1b}', '\u{9b}', '\r', '\u{202e}']),
            "{text}"
        );
    }
}
