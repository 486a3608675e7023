//! `edit-file`, `move-file` and `delete-file` on many files in one call.

use crate::prelude::*;

fn create_env() -> TestEnv {
    TestEnv::with_files([("a", "1\n"), ("b", "2\n"), ("d/c", "3\n")])
}

#[test]
fn edits_apply_to_their_files_in_order() {
    let env = create_env();
    let mut client = env.serve();
    let edits = json!([
        { "old_text": "1", "new_text": "x" },
        { "path": env.path("b"), "old_text": "2", "new_text": "y" },
        { "filename": "./a", "old_text": "x", "new_text": "z" },
    ]);
    let diff = client.call_ok("edit-file", json!({ "path": "a", "edits": edits, "dry_run": true }));
    assert_contains!(diff, "+++ a\n", "-1\n+z\n", "+++ b\n", "-2\n+y\n");
    assert_eq!(env.read("a"), "1\n");
    let text = client.call_ok("edit-file", json!({ "filename": "a", "edits": edits }));
    assert_eq!(text, "Edited 2 file(s):\na: 2 edit(s)\nb: 1 edit(s)");
    assert_eq!([env.read("a"), env.read("b")], ["z\n", "y\n"]);
}

#[test]
fn moves_and_deletions_are_one_call_each() {
    let env = create_env();
    let before = take_snapshot(&env.root);
    let mut client = env.serve();
    let moves = [["a", "t"], ["b", "a"], ["t", "new/"]]
        .map(|[source, destination]| json!({ "filename": source, "destination": destination }));
    client.call_ok("move-file", json!({ "moves": moves }));
    assert_eq!([env.read("a"), env.read("new/t")], ["2\n", "1\n"]);
    client.call_ok("delete-file", json!({ "paths": ["a", "d", "new"], "recursive": true }));
    assert!(take_snapshot(&env.root).is_empty());
    client.call_ok("undo", json!({}));
    client.call_ok("undo", json!({}));
    assert_eq!(take_snapshot(&env.root), before);
    assert_eq!(client.call_ok("delete-file", json!({ "paths": "a" })), "Deleted file: a");
}

#[test]
fn failed_item_is_named_and_changes_nothing() {
    let env = create_env();
    let before = take_snapshot(&env.root);
    let mut client = env.serve();
    let build_edits = |second_path: Option<&str>| {
        let edits = [Some("a"), second_path]
            .map(|path| json!({ "filename": path, "old_text": "1", "new_text": "x" }));
        json!({ "edits": edits })
    };
    let moves = ["a", "b"].map(|path| json!({ "filename": path, "destination": "e" }));
    for (tool, arguments, expected) in [
        ("edit-file", build_edits(Some("b")), "b is unchanged. Edit 2 failed"),
        ("edit-file", build_edits(Some("gone")), "Item 2 of edits (gone)"),
        ("edit-file", build_edits(None), "Edit 2 has no filename"),
        ("move-file", json!({ "moves": moves }), "Item 2 of moves (b) failed: e already exists"),
        ("move-file", json!({ "moves": moves, "destination": "d" }), "only inside its items"),
        ("move-file", json!({}), "Specify filename"),
        ("delete-file", json!({ "filenames": ["a", "d"] }), "Item 2 of filenames (d)"),
        ("delete-file", json!({ "filenames": ["a", env.outside_directory] }), "Item 2"),
        ("delete-file", json!({ "filename": "a", "filenames": ["b"] }), "not both"),
        ("delete-file", json!({ "filenames": [] }), "Specify filename"),
    ] {
        assert_contains!(client.call_err(tool, arguments), expected);
        assert_eq!(take_snapshot(&env.root), before);
    }
}

#[test]
fn reply_for_many_items_fits_in_page() {
    const PAGE_BYTES: usize = 4096;
    let env = TestEnv::new();
    env.configure("[limits]\npage_kib = 4");
    let mut client = env.serve();
    let paths: Vec<_> = (0..100).map(|index| format!("{index:080}.txt")).collect();
    let patch: String =
        paths.iter().map(|path| format!("--- /dev/null\n+++ {path}\n@@\n+a\n")).collect();
    let edits: Vec<_> = paths
        .iter()
        .map(|path| json!({ "path": path, "old_text": "a", "new_text": "b" }))
        .collect();
    let moved_paths: Vec<_> = paths.iter().map(|path| format!("txt/{path}")).collect();
    let moves: Vec<_> = paths.iter().map(|path| json!({ "filename": path })).collect();
    for (tool, arguments, expected) in [
        ("apply-patch", json!({ "patch": patch }), " more"),
        ("edit-file", json!({ "edits": edits, "dry_run": true }), "truncated"),
        ("edit-file", json!({ "edits": edits }), " more"),
        ("move-file", json!({ "moves": moves }), " more"),
        ("delete-file", json!({ "filenames": moved_paths }), " more"),
    ] {
        let reply = client.call(tool, arguments);
        assert!(!reply.is_error && reply.full_text().len() <= PAGE_BYTES, "{reply:?}");
        assert_contains!(reply.full_text(), "100 ", expected);
    }
}
