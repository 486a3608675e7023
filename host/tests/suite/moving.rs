use crate::prelude::*;

fn build_move_arguments(source: &str, destination: &str) -> Value {
    json!({ "filename": source, "destination": destination })
}

#[test]
fn move_resolves_destination() {
    for (source, destination, expected_path) in [
        ("a", Some("x/y/b"), "x/y/b"),
        ("a", Some("d"), "d/a"),
        ("a", Some("new/"), "new/a"),
        ("a", Some("A"), "A"),
        ("d/Notes.MD", None, "d/md/Notes.MD"),
        ("a.tar.gz", None, "gz/a.tar.gz"),
        ("README", None, "other/README"),
        ("other", None, "other/other"),
    ] {
        let env = TestEnv::with_files([("d/kept", ""), (source, "text")]);
        let moved = env
            .serve()
            .call_ok("move-file", json!({ "filename": source, "destination": destination }));
        assert_eq!(moved, format!("Moved file: {source} -> {expected_path}"));
        assert_eq!(env.read(expected_path), "text");
    }
}

#[test]
fn move_never_overwrites_implicitly() {
    let env = TestEnv::with_files([("a", "1"), ("b", "2"), ("d/x", "")]);
    let mut client = env.serve();
    let error = client.call_err("move-file", build_move_arguments("a", "b"));
    assert_contains!(error, "already exists");
    env.link("link", "d");
    for descendant in ["d/e", "link/e"] {
        let error = client.call_err("move-file", build_move_arguments("d", descendant));
        assert_contains!(error, "into itself");
    }
    let ids =
        ["a", "b"].map(|source| client.send_call("move-file", build_move_arguments(source, "c")));
    assert_eq!(ids.map(|id| client.wait_for_reply(id).is_error), [false, true]);
    assert_eq!([env.read("c"), env.read("b")], ["1", "2"]);

    client.call_ok("move-file", json!({ "filename": "b", "destination": "c", "overwrite": true }));
    assert_eq!(env.read("c"), "2");
    client.call_ok("undo", json!({}));
    assert_eq!([env.read("c"), env.read("b")], ["1", "2"]);
}

#[test]
#[cfg(target_os = "linux")]
fn move_onto_hard_link_is_not_case_only_rename() {
    let env = TestEnv::with_files([("a", "text")]);
    std::fs::hard_link(env.path("a"), env.path("A")).unwrap();
    let error = env.serve().call_err("move-file", build_move_arguments("a", "A"));
    assert_contains!(error, "A: already exists");
    assert!(env.exists("a") && env.exists("A"));
}

#[test]
fn move_and_delete_do_not_follow_symlink() {
    let env = TestEnv::with_files([("d/a", "text")]);
    env.link("link", "d");
    let mut client = env.serve();
    client.call_ok("move-file", build_move_arguments("link", "renamed"));
    assert!(env.path("renamed").is_symlink() && !env.exists("link"));
    client.call_ok("delete-file", json!({ "filename": "renamed/", "recursive": true }));
    assert_eq!(client.call_ok("list-files", json!({ "depth": 2 })), "d/\nd/a");
}

#[test]
fn delete_requires_recursive_for_non_empty_directory_and_rejects_root() {
    let env = TestEnv::with_files([("d/a", "")]);
    let mut client = env.serve();
    assert_contains!(client.call_err("delete-file", json!({ "filename": "d" })), "Set recursive");
    for root in [".", "", "d/.."] {
        let error = client.call_err("delete-file", json!({ "filename": root, "recursive": true }));
        assert_contains!(error, "root");
    }
    assert_eq!(
        client.call_ok("create-directory", json!({ "directory": "e/f" })),
        "Created directory: e/f"
    );
    let output = client.call_ok("create-directory", json!({ "directory": "e/f" }));
    assert_contains!(output, "already exists");
    client.call_ok("delete-file", json!({ "filename": "e/f" }));
    assert_eq!(client.call_ok("list-files", json!({ "depth": 2 })), "d/\nd/a\ne/");
}

#[test]
fn organize_files_moves_200_files_in_one_undoable_call() {
    let env =
        TestEnv::with_files([(".hidden", "h"), ("id_rsa", "k"), ("pdf", "p"), ("other", "o")]);
    for index in 0..196 {
        let extension = ["pdf", "TXT", "jpg", "tar.gz"][index % 4];
        let directory = if index >= 180 && extension == "jpg" { "jpg/" } else { "" };
        let name = if directory.is_empty() { index } else { index - 180 };
        env.write(&format!("{directory}f{name}.{extension}"), index.to_string());
    }
    let mut client = env.serve();
    let before = take_snapshot(&env.root);
    let output = client.call_ok("organize-files", json!({ "dry_run": true }));
    assert_contains!(output, "Would move 194 file(s)");
    assert_eq!(take_snapshot(&env.root), before);

    let reply = client.call("organize-files", json!({}));
    assert_contains!(
        reply.full_text(),
        "Moved 194 file(s) into 5 directories",
        "id_rsa (protected",
        "already exists:\njpg/f10 (2).jpg"
    );
    let files = take_snapshot(&env.root)
        .into_values()
        .filter(|entry| matches!(entry, SnapshotEntry::File(..)));
    assert_eq!(files.count(), 200);
    let contents =
        ["jpg/f2.jpg", "jpg/f2 (2).jpg", "other/pdf", "other/other"].map(|path| env.read(path));
    assert_eq!(contents, ["182", "2", "p", "o"]);
    client.call_ok("undo", json!({}));
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn symlink_cannot_replace_its_target() {
    let env = TestEnv::with_files([("a", "text")]);
    env.link("link", "a");
    let arguments = json!({ "filename": "link", "destination": "a", "overwrite": true });
    assert_contains!(env.serve().call_err("move-file", arguments), "is a symlink to a");
}

#[test]
fn organize_files_skips_file_with_protected_destination() {
    let env = TestEnv::with_files([("a.txt", ""), ("config.fish", "")]);
    env.serve().call_ok("organize-files", json!({}));
    assert!(env.exists("txt/a.txt") && env.exists("config.fish"));
}
