use crate::prelude::*;

pub fn overwrite_file(client: &mut Client, path: &str, content: &str) {
    client
        .call_ok("create-file", json!({ "filename": path, "content": content, "overwrite": true }));
}

#[test]
fn undo_reverts_calls_in_reverse_order_across_restarts() {
    let env = TestEnv::with_files([("a", "1")]);

    let original_mtime = env.get_mtime("a");
    for content in ["2", "3"] {
        overwrite_file(&mut env.serve(), "a", content);
    }
    assert_contains!(env.serve().call_ok("undo", json!({})), "Undid create-file", "changed a");
    assert_eq!(env.read("a"), "2");
    assert_contains!(env.run(["undo"]).expect_success(), "changed a");
    assert_eq!(env.read("a"), "1");
    assert_eq!(env.get_mtime("a"), original_mtime);
    assert_contains!(env.serve().call_err("undo", json!({})), "nothing to undo");
}

#[test]
fn earlier_call_and_undo_can_be_undone_by_id() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for name in ["a", "b"] {
        overwrite_file(&mut client, name, "text");
    }
    let list_call_ids = |client: &mut Client| -> Vec<String> {
        let listing = client.call_ok("undo", json!({ "list": true }));
        listing.lines().map(|line| line.split(' ').next().unwrap().into()).collect()
    };
    let first = list_call_ids(&mut client).pop();
    client.call_ok("undo", json!({ "id": first }));
    assert!(!env.exists("a") && env.exists("b"));
    assert_contains!(client.call_err("undo", json!({ "id": first })), "already undone");
    env.run(["undo", &list_call_ids(&mut client)[0]]).expect_success();
    assert_eq!(env.read("a"), "text");
    assert_contains!(client.call_err("undo", json!({ "id": "../x" })), "no call");
}

#[test]
fn undo_changes_nothing_after_external_modification() {
    let env = TestEnv::with_files([("a", "old"), ("b", "old"), ("c", "old")]);
    let mut client = env.serve();
    client.call_ok("replace-text", json!({ "query": "old", "replacement": "new" }));
    env.write("b", "external edit");
    let before = take_snapshot(&env.root);
    assert_contains!(client.call_err("undo", json!({})), "b has been changed since");
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn history_is_scoped_to_root() {
    let env = TestEnv::new();
    overwrite_file(&mut env.serve(), "a", "text");
    assert_eq!(
        env.run(["history", "--root", "out"]).expect_success(),
        format!("No changes yet in {}.\n", env.outside_directory.display())
    );
    assert_contains!(env.run(["undo", "--root", "out"]).expect_failure(), "nothing to undo");
    assert_contains!(env.run(["history"]).expect_success(), "create-file", "created a");
}

#[test]
fn purge_deletes_calls_and_backups() {
    let env = TestEnv::with_files([("a", "private")]);
    let mut client = env.serve();
    client.call_ok("delete-file", json!({ "filename": "a" }));
    assert!(has_backup(&env, "private"));
    let error = run_command(env.command().args(["history", "--purge"]).env_remove("FILE_SANDBOX"))
        .expect_failure();
    assert_contains!(error, "--root");
    env.run(["history", "--purge", "--root", "box:ro"]).expect_success();
    assert!(!has_backup(&env, "private"));
    overwrite_file(&mut client, "b", "text");
    assert_eq!(client.call_ok("undo", json!({ "list": true })).lines().count(), 1);
}

pub fn has_backup(env: &TestEnv, content: &str) -> bool {
    let files = walkdir::WalkDir::new(env.home.join("history")).into_iter().flatten();
    files.filter_map(|file| fs::read(file.path()).ok()).any(|bytes| bytes == content.as_bytes())
}

#[cfg(unix)]
#[test]
fn history_older_than_one_day_is_pruned_by_age_and_size() {
    const EXPIRED_HOURS: u64 = 9999;
    for (config, age_hours, should_keep) in [
        ("", 29 * 24, true),
        ("", 31 * 24, false),
        ("size_mib = 0", 23, true),
        ("size_mib = 0", 25, false),
    ] {
        let env = TestEnv::with_files([("a", "private"), ("../out/b", "other root")]);
        env.configure(&format!("[history]\n{config}"));
        let segment = delete_in_new_segment(&env, "box", "a");
        set_segment_age(&segment, age_hours);
        set_segment_age(&delete_in_new_segment(&env, "out", "b"), EXPIRED_HOURS);

        // Expired segments are removed last and newest first, so the removal of this one shows
        // that `segment` has been processed.
        let oldest_segment = segment.with_file_name("1");
        fs::create_dir(&oldest_segment).unwrap();
        fs::write(oldest_segment.join("log.jsonl"), "").unwrap();
        set_segment_age(&oldest_segment, EXPIRED_HOURS);

        let _server = env.serve();
        wait_until("the oldest segment to be pruned", || !oldest_segment.exists());
        assert_eq!(has_backup(&env, "private"), should_keep, "{config:?} at {age_hours} hours");
        wait_until("the other root to be pruned", || !has_backup(&env, "other root"));
    }
}

/// Deletes `filename` from a `root` that has no history yet, and returns the segment's directory.
#[cfg(unix)]
pub fn delete_in_new_segment(env: &TestEnv, root: &str, filename: &str) -> std::path::PathBuf {
    let before = take_snapshot(&env.home);
    let arguments = json!({ "filename": filename }).to_string();
    env.run(["call", "delete-file", &arguments, "--root", root]).expect_success();
    let mut paths = take_snapshot(&env.home).into_keys();
    let log = paths.find(|path| path.ends_with("log.jsonl") && !before.contains_key(path)).unwrap();
    env.home.join(log.parent().unwrap())
}

#[cfg(unix)]
pub fn set_segment_age(segment: &std::path::Path, hours: u64) {
    let mtime = std::time::SystemTime::now() - std::time::Duration::from_hours(hours);
    for path in [&segment.join("log.jsonl"), segment] {
        fs::File::open(path).unwrap().set_modified(mtime).unwrap();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn history_works_across_filesystems() {
    let env = TestEnv::with_files([("a", "old"), ("log", "1"), ("tree/d/b", "text")]);
    let _history = env.move_history_to_tmpfs();
    env.link("tree/link", "d/b");
    env.set_mode("tree/d/b", 0o751);
    env.set_mode("tree/d", 0o750);
    let before = take_snapshot(&env.root);
    let mut client = env.serve_probe();
    let script = "write a new; append log 2; remove-tree tree; write made x";
    let error = client.call_err("probe", parse_steps(&format!("{script}; panic")));
    assert_contains!(error, "requested panic");
    assert_eq!(take_snapshot(&env.root), before);
    client.probe(script);
    assert_eq!(client.call_ok("list-files", json!({})), "a\nlog\nmade");
    client.call_ok("undo", json!({}));
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn undo_of_append_preserves_external_edit_and_hard_link() {
    let env = TestEnv::new();
    let mut client = env.serve();
    overwrite_file(&mut client, "a", "pay 100");
    client.call_ok("append-file", json!({ "filename": "a", "content": "!" }));
    fs::hard_link(env.path("a"), env.outside_directory.join("backup")).unwrap();
    assert_contains!(client.call_err("undo", json!({})), "changed since");
    fs::remove_file(env.outside_directory.join("backup")).unwrap();

    let mtime_after_append = env.get_mtime("a");
    wait_until("the mtime to change", || {
        env.write("a", "pay 900!");
        env.get_mtime("a") != mtime_after_append
    });
    client.call_ok("undo", json!({}));
    assert_contains!(client.call_err("undo", json!({})), "changed since");
    assert_eq!(env.read("a"), "pay 900");
}

#[test]
fn consecutive_undos_can_be_undone() {
    let env = TestEnv::with_files([("a", "1")]);
    let mut client = env.serve();
    client.call_ok("append-file", json!({ "filename": "a", "content": "2" }));
    overwrite_file(&mut client, "a", "3");
    for _ in 0..2 {
        env.run(["undo"]).expect_success();
    }
    for line in client.call_ok("undo", json!({ "list": true })).lines().take(2) {
        env.run(["undo", line.split(' ').next().unwrap()]).expect_success();
    }
    assert_eq!(env.read("a"), "3");
}

#[test]
fn purge_handles_tree_of_depth_11000() {
    let env = TestEnv::new();
    // Landlock checks every ancestor at each `open`.
    env.configure("[limits]\nseconds = 120");
    let mut client = env.serve();
    client.call_ok("create-directory", json!({ "directory": "d/".repeat(11_000) }));
    client.call_ok("delete-file", json!({ "filename": "d", "recursive": true }));
    env.run(["history", "--purge"]).expect_success();
    assert!(take_snapshot(&env.home.join("history")).len() < 9);
}

fn build_undo_of_oldest_call(client: &mut Client) -> Value {
    let listing = client.call_ok("undo", json!({ "list": true }));
    json!({ "id": listing.lines().last().unwrap().split(' ').next() })
}

#[test]
fn undo_of_move_rejects_different_directory_at_same_path() {
    let env = TestEnv::with_files([("a/x", "of a"), ("z/x", "of z")]);
    let mut client = env.serve();
    for (from, to) in [("a", "b"), ("b", "c"), ("z", "b")] {
        client.call_ok("move-file", json!({ "filename": from, "destination": to }));
    }
    let first = build_undo_of_oldest_call(&mut client);
    assert_contains!(client.call_err("undo", first.clone()), "b has been changed since");
    for _ in 0..2 {
        client.call_ok("undo", json!({}));
    }
    client.call_ok("undo", first);
    assert_eq!(env.read("a/x"), "of a");
}

#[test]
fn undo_reports_non_empty_or_missing_directory() {
    let env = TestEnv::new();
    let mut client = env.serve();
    client.call_ok("create-directory", json!({ "directory": "d" }));
    env.write("d/x", "");
    assert_contains!(client.call_ok("undo", json!({})), "created d/ (it stays");
    client.call_ok("delete-file", json!({ "filename": "d/x" }));
    fs::remove_dir(env.path("d")).unwrap();
    assert_contains!(client.call_err("undo", json!({})), "the directory d no longer exists");
}
