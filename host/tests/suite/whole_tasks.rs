//! Reviewing and reverting several calls at once: `show-changes`, `undo` with `since`, and `diff`.

use crate::prelude::*;

fn write_file(client: &mut impl Caller, filename: &str, content: &str) -> String {
    let arguments = json!({ "filename": filename, "content": content, "overwrite": true });
    client.call("create-file", arguments).call_id()
}

fn show_changes(client: &mut Client) -> Reply {
    let reply = client.call("show-changes", json!({}));
    assert!(!reply.is_error, "{}", reply.full_text());
    reply
}

#[test]
fn diff_has_net_change_with_renames() {
    let env = TestEnv::with_files([("a.txt", "one\ntwo\n"), ("b.txt", "b\n"), ("c.txt", "c")]);
    let mut client = env.serve();
    assert_eq!(show_changes(&mut client).text, "No changes.");
    write_file(&mut client, "a.txt", "one\n2\n");
    write_file(&mut client, "temporary.txt", "x");
    client.call_ok("move-file", json!({ "filename": "a.txt", "destination": "src/a.txt" }));
    client.call_ok("delete-file", json!({ "filenames": ["temporary.txt", "c.txt"] }));
    write_file(&mut client, "b.txt", "other\n");
    write_file(&mut client, "b.txt", "b\n");

    let expected = "diff --git a/c.txt b/c.txt\ndeleted file mode 100644\n--- a/c.txt\n+++ /dev/null\n\
        @@ -1 +0,0 @@\n-c\n\\ No newline at end of file\n\
        diff --git a/a.txt b/src/a.txt\nrename from a.txt\nrename to src/a.txt\n\
        --- a/a.txt\n+++ b/src/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n";
    assert_eq!(show_changes(&mut client).text, expected);
    let summary = client.call_ok("show-changes", json!({ "summary": true }));
    assert_eq!(summary, "deleted c.txt (+0 -1)\nmoved a.txt to src/a.txt (+1 -1)\n");
    let summary = client.call_ok("show-changes", json!({ "summary": true, "directory": "src" }));
    assert_eq!(summary, "moved a.txt to src/a.txt (+1 -1)\n");

    let root = env.root.to_str().unwrap();
    assert_eq!(env.run(["diff", "--root", root]).expect_success(), expected);
    assert_contains!(env.run(["diff", "--stat", "--root", root]).expect_success(), "deleted c.txt");
}

#[test]
fn undo_since_start_stops_at_previous_client() {
    let env = TestEnv::new();
    write_file(&mut env.serve(), "previous.txt", "kept");
    let start = take_snapshot(&env.root);
    let mut client = env.serve();
    for index in 0..5 {
        write_file(&mut client, &format!("src/{index}.txt"), "new");
    }
    let end = take_snapshot(&env.root);

    let listing = client.call_ok("undo", json!({ "since": "start", "dry_run": true }));
    assert_contains!(listing, "Would undo 5 calls");
    assert_contains!(listing, "created src/4.txt");
    assert_eq!(take_snapshot(&env.root), end);

    let undo = client.call("undo", json!({ "since": "start" }));
    assert_eq!(take_snapshot(&env.root), start, "{}", undo.full_text());
    client.call_ok("undo", json!({ "id": undo.call_id() }));
    assert_eq!(take_snapshot(&env.root), end);
}

#[test]
fn since_takes_id_duration_and_time_after_restart() {
    let env = TestEnv::new();
    let mut client = env.serve();
    write_file(&mut client, "first.txt", "1\n");
    let second_id = write_file(&mut client, "second.txt", "2\n");
    client.finish();

    let mut client = env.serve();
    let both = "created first.txt (+1 -0)\ncreated second.txt (+1 -0)\n";
    for (since, expected) in [
        (&*second_id, "created second.txt (+1 -0)\n"),
        ("30m", both),
        ("2001-01-01T00:00:00Z", both),
        ("2999-01-01T00:00:00Z", "No changes."),
    ] {
        let summary = client.call_ok("show-changes", json!({ "since": since, "summary": true }));
        assert_eq!(summary, expected, "{since}");
    }
    assert_contains!(show_changes(&mut client).notices, "by another client");
    for tool in ["show-changes", "undo"] {
        assert_contains!(client.call_err(tool, json!({ "since": "teatime" })), "teatime");
    }
    assert_contains!(client.call_err("undo", json!({ "since": "30m", "id": second_id })), "either");
    client.call_ok("undo", json!({ "since": second_id }));
    assert!(env.exists("first.txt") && !env.exists("second.txt"));
}

#[test]
fn external_change_is_named_and_needs_force() {
    let env = TestEnv::with_files([("a.txt", "original\n"), ("b.txt", "original\n")]);
    let mut client = env.serve();
    write_file(&mut client, "a.txt", "agent\n");
    write_file(&mut client, "b.txt", "agent\n");
    env.write("a.txt", "written by the user\n");
    let end = take_snapshot(&env.root);

    assert_contains!(show_changes(&mut client).notices, "Another program has also changed: a.txt");
    let listing = client.call_ok("undo", json!({ "since": "start", "dry_run": true }));
    assert_contains!(listing, "the undo needs force:\na.txt");
    assert_contains!(client.call_err("undo", json!({ "since": "start" })), "a.txt");
    assert_eq!(take_snapshot(&env.root), end);

    let undo = client.call("undo", json!({ "since": "start", "force": true }));
    assert_eq!([env.read("a.txt"), env.read("b.txt")], ["original\n"; 2], "{}", undo.full_text());
    client.call_ok("undo", json!({ "id": undo.call_id() }));
    assert_eq!(take_snapshot(&env.root), end);
}

#[test]
fn protected_file_in_deleted_directory_is_not_revealed() {
    let env = TestEnv::with_files([("app/.env", "TOKEN=hunter2\n"), ("app/main.rs", "code\n")]);
    let start = take_snapshot(&env.root);
    let mut client = env.serve();
    write_file(&mut client, "other.txt", "x\n");
    client.call_ok("move-file", json!({ "filename": "app", "destination": "moved" }));
    client.call_ok("delete-file", json!({ "filename": "moved", "recursive": true }));

    let diff = show_changes(&mut client).full_text();
    assert_contains!(diff, "-code");
    assert_contains!(diff, "1 protected file(s) are not shown");
    let root = env.root.to_str().unwrap();
    for output in [
        diff,
        client.call_ok("show-changes", json!({ "summary": true })),
        client.call_ok("undo", json!({ "since": "start", "dry_run": true })),
        env.run(["diff", "--root", root]).expect_success(),
        client.call_ok("undo", json!({ "since": "start" })),
    ] {
        assert!(!output.contains("hunter2") && !output.contains(".env"), "{output}");
    }
    assert_eq!(take_snapshot(&env.root), start);
}

#[test]
fn edits_of_public_certificate_can_be_undone() {
    let certificate = "# one\n-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    let env = TestEnv::with_files([("ca.pem", certificate)]);
    let mut client = env.serve();
    for (query, replacement) in [("one", "two"), ("two", "three")] {
        client.call_ok("replace-text", json!({ "query": query, "replacement": replacement }));
    }
    assert_contains!(env.read("ca.pem"), "three");
    client.call_ok("undo", json!({ "since": "start" }));
    assert_eq!(env.read("ca.pem"), certificate);
}

#[test]
fn changes_of_drop_in_are_shown_and_reverted() {
    let env = TestEnv::with_files([("a.txt", "old\n")]);
    let mut client = env.serve_probe();
    client.probe("write a.txt new");
    client.probe("write b.txt other");
    assert_contains!(show_changes(&mut client).text, "-old\n+new");
    client.call_ok("undo", json!({ "since": "start" }));
    assert!(env.read("a.txt") == "old\n" && !env.exists("b.txt"));
}

#[test]
fn drop_in_that_reads_history_needs_grant() {
    let env = TestEnv::new();
    env.configure("[tools.show-changes]\nenabled = false\n");
    env.install_plugin_file("show-changes", read_fixture("show-changes"));
    assert!(!env.serve().offers_tool("show-changes"));
    assert_contains!(env.run(["inspect"]).expect_success(), "it reads the history");
    env.run(["grant", "show-changes", "--yes"]).expect_success();
    assert!(env.serve().offers_tool("show-changes"));
}

#[test]
fn binary_and_utf16_files_become_comments_that_git_skips() {
    let encode_utf16 =
        |text: &str| -> Vec<u8> { text.encode_utf16().flat_map(u16::to_le_bytes).collect() };
    let env = TestEnv::with_files([
        ("a.bin", vec![0, 1, 2]),
        ("b.txt", b"old\n".to_vec()),
        ("c.txt", encode_utf16("\u{feff}old é\n")),
    ]);
    let mut client = env.serve();
    client.call_ok("delete-file", json!({ "filename": "a.bin" }));
    client.call_ok("replace-text", json!({ "query": "old", "replacement": "new" }));

    let patch = show_changes(&mut client).text;
    assert_contains!(patch, "# deleted a.bin (3 bytes): binary\n");
    assert_contains!(patch, "# -old é\n# +new é\n");
    let copy = reverse_patch_in_copy(&env.root, &patch);
    assert_eq!(fs::read_to_string(copy.path().join("b.txt")).unwrap(), "old\n");
}

#[test]
fn pages_concatenate_and_refuse_changed_file() {
    let env = TestEnv::new();
    let mut client = env.serve();
    write_file(&mut client, "a.txt", &"界".repeat(30_000));
    write_file(&mut client, "b.txt", &"line\n".repeat(20_000));
    let pages = client.collect_pages("show-changes", json!({}));
    assert!(pages.len() > 6);
    assert!(take_snapshot(reverse_patch_in_copy(&env.root, &pages.concat()).path()).is_empty());

    let cursor = show_changes(&mut client).cursor();
    write_file(&mut client, "a.txt", &"世".repeat(30_000));
    assert_contains!(
        client.call_err("show-changes", json!({ "cursor": cursor })),
        "a.txt has changed"
    );
}

#[test]
fn command_line_groups_by_client_and_undoes_since() {
    let env = TestEnv::new();
    let root = env.root.to_str().unwrap();
    write_file(&mut env.serve(), "previous.txt", "kept");
    let mut client = env.serve();
    let first_id = write_file(&mut client, "a.txt", "a");
    write_file(&mut client, "b.txt", "b");

    let history = env.run(["history", "--root", root]).expect_success();
    assert_contains!(history, &format!("2 call(s) since {first_id}"));
    assert_contains!(history, "1 call(s) since");
    assert_contains!(history, "created b.txt");
    let listing = env.run(["undo", "--since", "start", "--dry-run", "--root", root]);
    assert_contains!(listing.expect_success(), "created a.txt");
    env.write("a.txt", "changed by the user");
    assert_contains!(
        env.run(["undo", "--since", "start", "--root", root]).expect_failure(),
        "a.txt"
    );
    env.run(["undo", "--since", "start", "--force", "--root", root]).expect_success();
    assert_eq!(
        Vec::from_iter(take_snapshot(&env.root).into_keys()),
        [String::from("previous.txt")]
    );
}
