//! The audit records of changes to the server's setup, and changes that cannot be audited.

use crate::prelude::*;

/// Returns the kind, the subject's file name and the detail of each event.
fn list_events(env: &TestEnv) -> Vec<String> {
    let format_event = |record: &Value| {
        let get = |key| record["event"][key].as_str();
        let subject = get("subject")?.rsplit(['/', '\\']).next()?;
        Some(format!("{} {subject}: {}", get("kind")?, get("detail")?))
    };
    env.query_audit_log(&[]).iter().filter_map(format_event).collect()
}

/// Puts a directory in the place of the log's file, which fails for the root user too.
fn break_audit_log(env: &TestEnv) {
    let path = env.home.join("audit/audit.jsonl");
    fs::remove_file(&path).unwrap();
    fs::create_dir(&path).unwrap();
}

#[test]
fn each_command_is_recorded_once_while_servers_run() {
    let wasm = read_fixture("probe");
    let env = TestEnv::with_files([("tool.wasm", &wasm)]);
    let mut clients = [(); 2].map(|()| env.serve());
    env.run(["install", "box/tool.wasm", "--yes", "--rights", "read"]).expect_success();
    for client in &mut clients {
        wait_until("the tool to be offered", || client.offers_tool("probe"));
    }
    env.run(["revoke", "probe"]).expect_success();
    env.run(["grant", "probe", "--yes", "--rights", "create", "--path", "out/**"]).expect_success();
    env.run(["uninstall", "probe"]).expect_success();
    env.run(["history", "--purge"]).expect_success();

    let expected = [
        "install probe: granted read",
        "revoke probe: revoked",
        "grant probe: granted create (out/**)",
        "uninstall probe: removed probe.wasm and its grant",
        "purge box: the history, its backups, the search index and the cached text of documents",
    ];
    assert_eq!(list_events(&env), expected);
    let records = env.query_audit_log(&["--tool", "probe"]);
    assert_eq!((records.len(), &records[0]["digest"]), (4, &json!(compute_sha256(wasm))));
}

#[test]
fn edits_by_other_programs_are_recorded_with_what_changed() {
    let env = TestEnv::new();
    let mut client = env.serve();
    let read_log = || fs::read_to_string(env.home.join("audit/audit.jsonl")).unwrap_or_default();
    client.list_tools();
    env.install_plugin_file("a", "one");
    wait_until("the server to record the plugin", || read_log().contains("a.wasm"));
    wait_until("the server to save its snapshot", || env.exists("../home/audit/setup.json"));
    client.finish();

    env.configure("[deny]\nsecrets = true\n[tools.a.settings]\ntoken = 'hunter2'");
    assert_eq!(list_events(&env).len(), 2);
    env.configure("# A comment.\n[deny]\nsecrets = false\n[tools.a.settings]\ntoken = 'hunter2'");
    env.install_plugin_file("a", "second");
    env.write("../home/grants.toml", "version = 1\n[tools.a]\nstate = 'revoked'");
    env.run(["call", "list-files"]).expect_success();
    assert_contains!(read_log(), "deny.secrets: true -> false");
    fs::remove_file(env.get_plugin_path("a")).unwrap();

    let events = list_events(&env);
    assert_eq!(events[0], "plugin a.wasm: added");
    let expected = [
        "config config.toml: deny.secrets: true -> false",
        r#"config grants.toml: tools: added {"a":{"state":"revoked"}}"#,
        &format!("plugin a.wasm: replaced {}", compute_sha256("one")),
        "plugin a.wasm: removed",
    ];
    assert_eq!(events[2..], expected);
    assert!(
        !read_log().contains("hunter2")
            && !env.read("../home/audit/setup.json").contains("hunter2")
    );
}

#[test]
fn disabling_the_log_is_its_last_record() {
    let env = TestEnv::new();
    env.run(["call", "list-files"]).expect_success();
    env.configure("[audit]\nenabled = false");
    env.run(["call", "list-files"]).expect_success();
    env.install("probe");
    assert_eq!(list_events(&env), [r#"config config.toml: audit: added {"enabled":false}"#]);
    assert_eq!(env.list_audited_calls().len(), 1);

    env.configure("");
    assert_contains!(
        list_events(&env).join("\n"),
        "audit: removed",
        "grants.toml",
        "probe.wasm: added"
    );
}

#[test]
fn file_change_that_cannot_be_audited_is_not_made() {
    let env = TestEnv::with_files([("a", "old"), ("b", "")]);
    let mut client = env.serve_probe();
    client.probe("write earlier x");
    break_audit_log(&env);
    let before = take_snapshot(&env.root);
    let error = client.call_err("probe", parse_steps("write a new; unlink b; write c x"));
    assert_contains!(error, "the audit log cannot be written");
    assert_contains!(env.run(["undo"]).expect_failure(), "the audit log cannot be written");
    assert_eq!(take_snapshot(&env.root), before);
    assert_eq!(client.call_ok("read-file", json!({ "filename": "a" })), "old");

    fs::remove_dir(env.home.join("audit/audit.jsonl")).unwrap();
    assert_eq!(client.probe("write a new"), "ok");
    assert_eq!(env.list_audited_calls()[0]["changed"], json!(["a"]));
}

#[test]
fn setup_change_that_cannot_be_audited_is_not_made() {
    let env = TestEnv::with_files([("other.wasm", build_probe(json!({ "name": "other" })))]);
    env.serve_probe().probe("write a x");
    break_audit_log(&env);
    let grants = env.read("../home/grants.toml");
    for output in [
        env.run(["grant", "probe", "--yes", "--rights", "read"]),
        env.run(["revoke", "probe"]),
        env.run(["install", "box/other.wasm", "--yes"]),
        env.run(["uninstall", "probe"]),
        env.run(["history", "--purge"]),
    ] {
        assert_contains!(output.expect_failure(), "nothing was changed, because the audit log");
    }
    assert_eq!(env.read("../home/grants.toml"), grants);
    assert_eq!(fs::read_dir(env.home.join("plugins")).unwrap().count(), 1);
    assert_contains!(env.run(["history"]).expect_success(), "created a");
}

/// The log is a FIFO, so that a record larger than its buffer blocks until the test reads it.
#[cfg(target_os = "linux")]
#[test]
fn record_of_a_commit_that_then_fails_is_retracted() {
    use std::io::{BufRead, BufReader};

    let env = TestEnv::new();
    env.configure("[tools.probe]\nlimits.seconds = 5");
    let mut client = env.serve_probe();
    client.list_tools();
    let path = env.home.join("audit/audit.jsonl");
    fs::remove_file(&path).unwrap();
    run_command(env.command_for("mkfifo").arg(&path)).expect_success();
    let steps = Vec::from_iter((0..200).map(|index| format!("write {index:0200} x")));
    assert_contains!(client.call_err("probe", parse_steps(&steps.join(";"))), "time limit of 5 s");

    let reader = std::thread::spawn(move || {
        let lines = BufReader::new(fs::File::open(path).unwrap()).lines();
        let mut records = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let commit = records.next().unwrap();
        (commit, records.find(|record| record["event"]["kind"] == "rollback").unwrap())
    });
    wait_until("the record of the rollback", || reader.is_finished());
    let (commit, rollback) = reader.join().unwrap();
    assert_eq!(commit["operation_count"], 200);
    assert_eq!(commit["history_id"], rollback["history_id"]);
    assert!(take_snapshot(&env.root).is_empty());
}
