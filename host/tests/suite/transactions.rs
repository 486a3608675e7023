use std::io::Write;

use crate::prelude::*;

fn build_line_edit(line: usize) -> Value {
    let edit = json!({ "old_text": format!("old {line}\n"), "new_text": format!("new {line}\n") });
    json!({ "filename": "a", "edits": [edit] })
}

fn build_lines(prefix: &str, count: usize) -> String {
    (0..count).map(|line| format!("{prefix} {line}\n")).collect()
}

#[test]
fn pipelined_edits_are_all_applied() {
    let env = TestEnv::with_files([("a", build_lines("old", 20))]);
    let mut client = env.serve();
    let ids: Vec<_> =
        (0..20).map(|line| client.send_call("edit-file", build_line_edit(line))).collect();
    assert!(ids.into_iter().all(|id| !client.wait_for_reply(id).is_error));
    assert_eq!(env.read("a"), build_lines("new", 20));
}

#[test]
fn servers_sharing_root_serialize_writes() {
    let env = TestEnv::with_files([("a", build_lines("old", 90))]);
    let mut clients = [(); 3].map(|()| env.serve());
    let ids: Vec<_> = (0..90)
        .map(|line| clients[line % 3].send_call("edit-file", build_line_edit(line)))
        .collect();
    for (line, id) in ids.into_iter().enumerate() {
        assert!(!clients[line % 3].wait_for_reply(id).is_error);
    }
    assert_eq!(env.read("a"), build_lines("new", 90));
    let mut new_client = env.serve();
    for _ in 0..90 {
        new_client.call_ok("undo", json!({}));
    }
    assert_eq!(env.read("a"), build_lines("old", 90));
}

#[test]
fn read_observes_all_earlier_writes() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for round in 0..200 {
        let content = round.to_string();
        let write = json!({ "filename": "a", "content": content, "overwrite": true });
        client.send_call("create-file", write);
        assert_eq!(client.call_ok("read-file", json!({ "filename": "a" })), content);
    }
}

#[test]
fn staged_writes_are_visible_only_to_their_call() {
    let env = TestEnv::with_files([("a", "old")]);
    let mut client = env.serve_probe();
    let script =
        "write a new; write-unclosed b open; read a; read b; list .; mkdir ready; sleep 600000";
    let id = client.send_call("probe", parse_steps(script));
    wait_until("the call to create `ready`", || env.exists("ready"));
    assert_eq!(env.serve().call_ok("list-files", json!({})), "a\nready/");
    assert_eq!(env.read("a"), "old");
    client.notify("notifications/cancelled", json!({ "requestId": id }));
    let lines = client.probe("write a new; write-unclosed b open; read a; read b; list .");
    assert_eq!(lines, "ok\nok\nok new\nok open\nok a b");
    assert_eq!([env.read("a"), env.read("b")], ["new", "open"]);
}

#[test]
fn concurrent_external_write_fails_call_and_is_preserved() {
    let env = TestEnv::with_files([("a", "old"), ("b", "old")]);
    let mut client = env.serve_probe();
    let script = "write b ours; read a; mkdir ready; wait-for go; write a ours";
    let id = client.send_call("probe", parse_steps(script));
    wait_until("the call to create `ready`", || env.exists("ready"));
    env.write("a", "theirs");
    env.write("go", "");
    assert_contains!(client.wait_for_reply(id).full_text(), "another program changed a");
    assert_eq!([env.read("a"), env.read("b")], ["theirs", "old"]);
}

#[test]
fn rollback_skips_append_followed_by_external_append() {
    let env = TestEnv::with_files([("log", "1"), ("control", "1")]);
    let mut client = env.serve_probe();
    let id = client.send_call(
        "probe",
        parse_steps("append control 2; append log 2; wait-for go; fail requested"),
    );
    wait_until("the append to `log`", || env.read("log") == "12");
    let mut log = fs::File::options().append(true).open(env.path("log")).unwrap();
    log.write_all(b"3").unwrap();
    env.write("go", "");
    let reply = client.wait_for_reply(id);
    assert!(reply.is_error);
    assert_eq!(reply.text, "requested");
    assert_contains!(reply.notices, "log was not rolled back: another program has changed it");
    assert!(!reply.notices.contains("were rolled back"), "{}", reply.notices);
    assert_eq!([env.read("log"), env.read("control")], ["123", "1"]);
    assert_contains!(client.call_err("undo", json!({})), "nothing to undo");
}

#[test]
fn write_follows_symlink_and_breaks_hard_link() {
    let env = TestEnv::with_files([("target", "old"), ("../out/original", "old")]);
    env.link("link", "target");
    for name in ["written", "appended"] {
        fs::hard_link(env.outside_directory.join("original"), env.path(name)).unwrap();
    }
    env.serve_probe().probe("write link new; write written new; append appended er");
    assert!(env.path("link").is_symlink());
    let contents = ["target", "written", "appended", "../out/original"].map(|path| env.read(path));
    assert_eq!(contents, ["new", "new", "older", "old"]);
}

#[test]
fn change_fails_if_history_is_unwritable() {
    let env = TestEnv::with_files([("a", "old")]);
    fs::write(env.home.join("history"), "not a directory").unwrap();
    let mut client = env.serve();
    let error = client.call_err("delete-file", json!({ "filename": "a" }));
    assert_contains!(error, "cannot be recorded");
    assert_eq!(client.call_ok("read-file", json!({ "filename": "a" })), "old");
}
