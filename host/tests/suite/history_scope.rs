//! What an undo applies to: which content counts as changed, whose call, which directory, which
//! paths, and for how long.

use crate::prelude::*;
use crate::undo::overwrite_file;

#[test]
fn same_size_edit_with_the_same_mtime_blocks_undo() {
    let env = TestEnv::with_files([("a", "old")]);
    let mut client = env.serve();
    overwrite_file(&mut client, "a", "pay 100");
    // A filesystem with one-second timestamps has the same effect.
    let mtime = env.get_mtime("a");
    env.write("a", "pay 900");
    env.set_mtime("a", mtime);
    assert_contains!(client.call_err("undo", json!({})), "a has been changed since");
    assert_eq!(env.read("a"), "pay 900");
}

#[test]
fn new_mtime_or_inode_with_the_same_content_does_not_block_undo() {
    let env = TestEnv::with_files([("a", "old"), ("b", "moved")]);
    let mut client = env.serve();
    overwrite_file(&mut client, "a", "new");
    client.call_ok("append-file", json!({ "filename": "a", "content": "er" }));
    client.call_ok("move-file", json!({ "filename": "b", "destination": "c" }));
    for (path, content) in [("a", "newer"), ("c", "moved")] {
        fs::remove_file(env.path(path)).unwrap();
        env.write(path, content);
        env.set_mtime(path, std::time::UNIX_EPOCH);
    }
    for _ in 0..3 {
        client.call_ok("undo", json!({}));
    }
    assert_eq!([env.read("a"), env.read("b")], ["old", "moved"]);
}

#[test]
fn change_that_the_user_already_reverted_does_not_block_older_undos() {
    let env = TestEnv::with_files([("a", "first"), ("b", "committed"), ("c", "committed")]);
    let mut client = env.serve();
    overwrite_file(&mut client, "a", "second");
    overwrite_file(&mut client, "b", "edited");
    client.call_ok("delete-file", json!({ "filename": "c" }));
    overwrite_file(&mut client, "d/created", "text");
    fs::remove_dir_all(env.path("d")).unwrap();
    env.write("b", "committed");
    env.write("c", "committed");
    assert_contains!(client.call_ok("undo", json!({})), "d/created (it no longer existed)");
    for _ in 0..3 {
        client.call_ok("undo", json!({}));
    }
    assert_eq!(["a", "b", "c"].map(|path| env.read(path)), ["first", "committed", "committed"]);
}

#[test]
fn plain_undo_reverts_only_the_clients_own_calls() {
    let env = TestEnv::new();
    let mut first = env.serve();
    let mut second = env.serve();
    overwrite_file(&mut first, "a", "text");
    overwrite_file(&mut second, "b", "text");
    assert_contains!(first.call_ok("undo", json!({})), "created a");
    assert_contains!(
        first.call_err("undo", json!({})),
        "nothing to undo among this client's calls"
    );
    assert!(!env.exists("a") && env.exists("b"));
    assert_contains!(env.serve().call_ok("undo", json!({})), "created b");
}

#[test]
fn http_client_without_a_session_has_its_own_calls() {
    let env = TestEnv::new();
    let server = env.serve_http();
    server.client().call_ok("create-file", json!({ "filename": "a", "content": "" }));
    overwrite_file(&mut env.serve(), "b", "");
    assert_contains!(server.client().call_ok("undo", json!({})), "created a");
}

#[test]
fn undo_does_not_skip_a_file_that_another_client_moved() {
    let env = TestEnv::new();
    let mut client = env.serve();
    overwrite_file(&mut client, "a", "text");
    env.serve().call_ok("move-file", json!({ "filename": "a", "destination": "b" }));
    assert_contains!(client.call_err("undo", json!({})), "a has been changed since");
}

#[test]
fn history_follows_its_directory_and_not_its_path() {
    let env = TestEnv::with_files([("client/contract", "private")]);
    let mut client = env.serve();
    client.call_ok("delete-file", json!({ "filename": "client", "recursive": true }));
    fs::rename(&env.root, env.temp_directory.join("renamed")).unwrap();
    fs::create_dir(&env.root).unwrap();
    assert_contains!(client.call_err("undo", json!({})), "nothing to undo");
    assert_contains!(env.run(["undo"]).expect_failure(), "nothing to undo");
    assert!(take_snapshot(&env.root).is_empty());

    assert_contains!(env.run(["history", "--root", "renamed"]).expect_success(), "deleted client");
    env.run(["undo", "--root", "renamed"]).expect_success();
    assert_eq!(env.read("../renamed/client/contract"), "private");
}

#[test]
fn deny_rule_added_after_a_call_binds_its_undo() {
    for (rights, shows_path) in [("['modify']", true), ("['list']", false)] {
        let env = TestEnv::with_files([("src/name", "old")]);
        overwrite_file(&mut env.serve(), "src/name", "new");
        env.write("src/name", "changed since");
        env.configure(&format!(
            "[[deny.rules]]\nname = 'frozen'\npaths = ['src']\nrights = {rights}"
        ));
        let error = env.serve().call_err("undo", json!({}));
        assert_contains!(error, "`frozen` rule");
        assert!(!error.contains("changed since"), "{error}");
        assert_eq!(error.contains("src/name"), shows_path, "{error}");
    }
}

#[test]
fn tool_cannot_redo_what_the_user_undid_in_a_protected_file() {
    let env = TestEnv::with_files([(".vscode/tasks.json", "safe")]);
    env.configure("[deny]\nruns_code = false");
    overwrite_file(&mut env.serve(), ".vscode/tasks.json", "unsafe");
    env.configure("");
    env.run(["undo"]).expect_success();
    let mut client = env.serve();
    let list = client.call_ok("undo", json!({ "list": true }));
    let error = client.call_err("undo", json!({ "id": list.split(' ').next() }));
    assert_contains!(error, "`runs-code` rule");
    assert_eq!(env.read(".vscode/tasks.json"), "safe");
}

#[test]
fn tool_can_undo_its_creation_of_a_secret() {
    let env = TestEnv::new();
    let mut client = env.serve_probe();
    client.probe("write temporary KEY=1; rename temporary .env");
    client.call_ok("undo", json!({}));
    assert!(take_snapshot(&env.root).is_empty());
}

#[cfg(unix)]
#[test]
fn pruning_drops_the_large_backup_and_keeps_the_small_one() {
    use crate::undo::{delete_in_new_segment, has_backup, set_segment_age};

    let large_content = "x".repeat(2 << 20);
    let env = TestEnv::with_files([("small", "9 bytes.."), ("large/a", &large_content)]);
    env.configure("[history]\nsize_mib = 1");
    let segment = delete_in_new_segment(&env, "box", "small");
    let output = env.run(["call", "delete-file", r#"{"filename": "large", "recursive": true}"#]);
    assert_contains!(
        output.stderr,
        "30 days (24 hours if",
        "1 MiB",
        "No space is freed until then"
    );
    set_segment_age(&segment, 48);

    let mut client = env.serve();
    wait_until("the large backup to be pruned", || !has_backup(&env, &large_content));
    assert_contains!(client.call_err("undo", json!({})), "the backup of large was pruned");
    let list = client.call_ok("undo", json!({ "list": true }));
    client.call_ok("undo", json!({ "id": list.lines().last().unwrap().split(' ').next() }));
    assert_eq!(env.read("small"), "9 bytes..");
}

/// The work is counted in bytes read, which unlike time does not depend on the machine.
#[cfg(target_os = "linux")]
#[test]
fn successive_undos_each_read_a_bounded_part_of_the_log() {
    const CALL_COUNT: usize = 2400;
    let env = TestEnv::new();
    let mut client = env.serve();
    for index in 0..CALL_COUNT {
        overwrite_file(&mut client, &index.to_string(), "");
    }
    let io_path = format!("/proc/{}/io", client.server.id());
    let get_read_bytes = || {
        fs::read_to_string(&io_path)
            .unwrap()
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    // The first call also loads the tool.
    client.call_ok("undo", json!({}));
    let mut max_read_bytes = 0;
    for _ in 1..CALL_COUNT {
        let before = get_read_bytes();
        client.call_ok("undo", json!({}));
        max_read_bytes = max_read_bytes.max(get_read_bytes() - before);
    }
    assert!(take_snapshot(&env.root).is_empty());
    // Three segments of 256 KiB, of a log of more than 2 MB.
    assert!(max_read_bytes < 800_000, "one undo read {max_read_bytes} bytes");
}
