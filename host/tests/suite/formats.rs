//! Every release must load what earlier releases stored. Add a sample for each new version of a
//! format, and never change an existing one.

#[cfg(unix)]
use std::time::{Duration, UNIX_EPOCH};

use sha2::{Digest, Sha256};

use crate::prelude::*;

const CONFIG_1: &str = r#"
version = 1
[limits]
seconds = 7
memory_mib = 64
arguments_mib = 1
reply_mib = 1
written_mib = 1
handles = 99
component_mib = 9
[deny]
secrets = true
runs_code = false
allow = ["a.pem"]
rules = [{ name = "tax", rights = ["read"], paths = ["tax"] }]
[history]
days = 1
size_mib = 1
[audit]
enabled = true
size_mib = 1
[http]
allowed_hosts = ["files.example"]
allowed_origins = ["https://files.example"]
[tools.probe]
enabled = true
rights = { read = ["**"], create = ["**"] }
limits = { seconds = 8 }
"#;

const GRANTS_1: &str = r#"
version = 1
[tools.probe]
state = "granted"
sha256 = "DIGEST"
rights = { create = ["out/**"] }
[tools.other]
state = "revoked"
"#;

const AUDIT_1: &str = r#"{"version":1,"time":"2027-01-05T10:00:00Z","tool":"edit-file","digest":"","roots":["/r"],"outcome":"ok","microseconds":1500,"history_id":"1a","changed":["a"],"changed_count":1,"read":["b"],"read_count":1,"refused":[{"action":"read","path":"c","reason":"why"}],"refused_count":1}
"#;

const HISTORY_1: &str = r#"{"begin":{"version":1,"id":26,"time":"2027-01-05T10:00:00Z","tool":"old-tool","roots":[ROOT]}}
{"make_directory":{"at":{"root":0,"path":"made"},"mode":null}}
{"move":{"from":{"root":0,"path":"d"},"to":{"root":0,"path":"made/d"},"stamp":{"kind":"directory","size":0,"modified":0}}}
{"swap":{"at":{"root":0,"path":"gone"},"store":{"slot":"19/01","stamp":{"kind":"file","size":4,"modified":0}},"fetch":null}}
{"grow":{"at":{"root":0,"path":"log"},"offset":1,"slot":"19/02","modified":0}}
{"remove_directory":{"at":{"root":0,"path":"empty"},"mode":493}}
{"end":{"id":26,"undoes":null}}
"#;

/// The steps that `HISTORY_1` lacks, without the `end` record.
#[cfg(unix)]
const HISTORY_1_UNFINISHED: &str = r#"{"begin":{"version":1,"id":26,"time":"2027-01-05T10:00:00Z","tool":"old-tool","roots":[ROOT]}}
{"stage":{"at":{"root":0,"path":".file-manager-staged-01"}}}
{"swap":{"at":{"root":0,"path":"created"},"store":null,"fetch":{"slot":"19/01","stamp":{"kind":"file","size":3,"modified":2000000000}}}}
{"stage":{"at":{"root":0,"path":".file-manager-staged-02"}}}
{"swap":{"at":{"root":0,"path":"replaced"},"store":{"slot":"19/03","stamp":{"kind":"file","size":8,"modified":1000000000}},"fetch":{"slot":"19/02","stamp":{"kind":"file","size":3,"modified":2000000000}}}}
{"shrink":{"at":{"root":0,"path":"truncated"},"offset":3,"slot":"19/04","modified":2000000000}}
{"set_mode":{"at":{"root":0,"path":"mode"},"from":384,"to":493}}
{"set_time":{"at":{"root":0,"path":"time"},"from":1000000000,"to":2000000000}}
"#;

#[test]
fn version_1_config_and_grants_load_in_each_encoding() {
    let env = TestEnv::new();
    let wasm = read_fixture("probe");
    env.install_plugin_file("probe", &wasm);
    env.write(
        "../home/grants.toml",
        GRANTS_1.replace("DIGEST", &hex::encode(Sha256::digest(wasm))),
    );
    let utf8_with_bom = format!("\u{feff}{}", CONFIG_1.replace('\n', "\r\n"));
    let utf16_with_bom = utf8_with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for config in [CONFIG_1.as_bytes().to_vec(), utf8_with_bom.into(), utf16_with_bom] {
        env.write("../home/config.toml", config);
        let output = env.run(["inspect", "probe"]).expect_success();
        assert_contains!(output, "granted      create (out/**)", "8 s, 64 MiB");
    }
}

#[test]
fn version_1_audit_log_loads() {
    let env = TestEnv::with_files([("../home/audit/audit.jsonl", AUDIT_1)]);
    let output = env.run(["audit"]).expect_success();
    assert_contains!(output, "edit-file  ok  1.5 ms", "changed a", "refused to read c: why");
}

#[test]
fn version_1_audit_log_can_be_filtered_and_extended() {
    let env = TestEnv::with_files([("../home/audit/audit.jsonl", AUDIT_1)]);
    env.serve().call_ok("create-file", json!({ "filename": "new", "content": "" }));
    assert_eq!(env.query_audit_log(&[]).len(), 2);
    let released: Value = serde_json::from_str(AUDIT_1).unwrap();
    for filter in
        [&["--path", "b"][..], &["--tool", "edit-file"], &["--denied"], &["--until", "2027-01-06"]]
    {
        assert_eq!(env.query_audit_log(filter), std::slice::from_ref(&released), "{filter:?}");
    }
}

#[test]
fn version_1_grant_keeps_its_narrowing_when_granted_again() {
    let env = TestEnv::new();
    env.install_plugin_file("probe", build_probe(json!({ "version": "2" })));
    env.write("../home/grants.toml", GRANTS_1.replace("DIGEST", &"0".repeat(64)));
    let output = env.run(["grant", "probe", "--yes"]).expect_success();
    assert_contains!(output, "would get    create (out/**)\n", "previous grant did not pin");
    assert_contains!(env.read("../home/grants.toml"), "revoked");
}

fn create_env_with_history(log: &str) -> TestEnv {
    let env = TestEnv::with_files([("made/d/a", ""), ("log", "12")]);
    write_history(&env, log, [("01", "kept"), ("02", "2")]);
    env
}

/// Writes segment 19 of the root's history: `log`, and each backup as a name and its content.
fn write_history(env: &TestEnv, log: &str, backups: [(&str, &str); 2]) {
    let root_digest = hex::encode(&Sha256::digest(env.root.to_str().unwrap())[..12]);
    let segment = format!("../home/history/{root_digest}/19");
    let log = log.replace("ROOT", &json!(env.root).to_string());
    env.write(&format!("{segment}/log.jsonl"), log);
    for (name, content) in backups {
        env.write(&format!("{segment}/{name}"), content);
    }
}

/// The state after all the steps of `HISTORY_1_UNFINISHED`, with `log_suffix` appended to the log.
#[cfg(unix)]
fn create_env_after_file_steps(log_suffix: &str) -> TestEnv {
    let env = TestEnv::new();
    for path in ["created", "replaced", "truncated", "mode", "time"] {
        env.write(path, "new");
        env.set_mtime(path, UNIX_EPOCH + Duration::from_secs(2));
    }
    env.set_mode("mode", 0o755);
    let log = format!("{HISTORY_1_UNFINISHED}{log_suffix}");
    write_history(&env, &log, [("03", "original"), ("04", " suffix")]);
    env
}

#[cfg(unix)]
#[track_caller]
fn assert_file_steps_reverted(env: &TestEnv) {
    let paths = Vec::from_iter(take_snapshot(&env.root).into_keys());
    assert_eq!(paths, ["mode", "replaced", "time", "truncated"].map(std::path::PathBuf::from));
    assert_eq!(env.read("replaced"), "original");
    assert_eq!(env.read("truncated"), "new suffix");
    assert_eq!(env.get_mode("mode"), 0o600);
    assert_eq!(env.get_mtime("time"), UNIX_EPOCH + Duration::from_secs(1));
}

#[cfg(unix)]
#[test]
fn version_1_file_steps_can_be_undone() {
    let env = create_env_after_file_steps("{\"end\":{\"id\":26,\"undoes\":null}}\n");
    assert_contains!(env.run(["undo", "1a"]).expect_success(), "Undid old-tool");
    assert_file_steps_reverted(&env);
}

#[cfg(unix)]
#[test]
fn version_1_unfinished_call_is_recovered() {
    let last_step = r#"{"stage":{"at":{"root":0,"path":".file-manager-staged-05"}}}"#;
    let env = create_env_after_file_steps(&format!("{last_step}\n"));
    env.write(".file-manager-staged-05", "partial");
    assert_contains!(env.serve().call_err("undo", json!({})), "nothing to undo");
    assert_file_steps_reverted(&env);
}

#[test]
fn version_1_history_can_be_undone() {
    let env = create_env_with_history(HISTORY_1);
    assert_contains!(env.run(["undo", "1a"]).expect_success(), "Undid old-tool");
    assert_eq!(
        env.serve().call_ok("list-files", json!({ "depth": 2 })),
        "d/\nd/a\nempty/\ngone\nlog"
    );
    assert_eq!([env.read("gone"), env.read("log")], ["kept", "1"]);
}

#[test]
fn unparsable_history_is_preserved_and_blocks_no_call() {
    let future_version =
        HISTORY_1.replace("\"version\":1", "\"version\":2").replace("\"end\"", "\"done\"");
    for log in [future_version.as_str(), "\0\0\0\n"] {
        let env = create_env_with_history(log);
        let before = take_snapshot(&env.home.join("history"));
        let mut client = env.serve();
        client.call_ok("delete-file", json!({ "filename": "log" }));
        env.run(["undo"]).expect_success();
        assert_contains!(client.call_err("undo", json!({})), "nothing to undo");
        let after = take_snapshot(&env.home.join("history"));
        assert!(before.iter().all(|(path, node)| after.get(path) == Some(node)));
    }
}

/// Asserts that `object` has exactly the space-separated `expected` keys, in that order.
#[track_caller]
fn assert_keys(object: &Value, expected: &str) {
    let keys = Vec::from_iter(object.as_object().unwrap().keys().map(String::as_str));
    assert_eq!(keys.join(" "), expected);
}

#[test]
fn version_1_inspect_json_keeps_its_keys() {
    let env = TestEnv::new();
    env.install("probe");
    env.install_plugin_file("invalid", "not wasm");
    let report: Value =
        serde_json::from_str(&env.run(["inspect", "--json"]).expect_success()).unwrap();
    assert_keys(
        &report,
        "version tools extractors set_aside deny_rules deny combinations roots read_only plugins \
         audit history http landlock",
    );
    assert_eq!(report["version"], 1);
    assert_keys(&report["set_aside"][0], "file reason");
    assert_keys(&report["deny_rules"][0], "name denies paths except except_public_content reasons");

    let tool: Value =
        serde_json::from_str(&env.run(["inspect", "probe", "--json"]).expect_success()).unwrap();
    assert!(report["tools"].as_array().unwrap().contains(&tool));
    assert_keys(
        &tool,
        "name version origin sha256 offered standing description input_schema output_schema \
         asked granted denied denied_by_rule limits imports",
    );
    assert_keys(&tool["asked"], "list read create modify move delete undo");
    assert_keys(&tool["granted"], "list read create modify move delete undo");
    assert_keys(&tool["denied_by_rule"], "runs-code secrets");
    assert_keys(
        &tool["limits"],
        "seconds memory arguments reply written temporary handles component page",
    );
    assert_keys(&tool["imports"][0], "interface denied");
    assert_eq!(tool["offered"], true);
    assert_eq!(tool["asked"]["read"], json!(["**"]));
    assert_eq!(tool["granted"]["read"], "**");
    assert_eq!(tool["denied"], json!([]));
}
