use crate::prelude::*;

#[test]
fn directory_copy_preserves_modes_and_symlinks() {
    let env = TestEnv::with_files([("d/run", "x".repeat(600_000)), ("d/e/empty", String::new())]);
    env.link("d/link", "e/empty");
    env.link("d/out", "../../out");
    #[cfg(unix)]
    for (path, mode) in [("d/run", 0o751), ("d/e/empty", 0o400), ("d/e", 0o700)] {
        env.set_mode(path, mode);
    }
    let mut client = env.serve();
    let before = take_snapshot(&env.root);
    let copied = client.call_ok("copy-file", json!({ "filename": "d", "destination": "x/copy" }));
    assert_eq!(copied, "Copied 4 file(s), 600000 byte(s): d -> x/copy");
    assert_eq!(take_snapshot(&env.path("x/copy")), take_snapshot(&env.path("d")));
    client.call_ok("undo", json!({}));
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn denied_entry_fails_copy_unless_excluded() {
    let env = TestEnv::with_files([("d/+first", ""), ("d/.env", "")]);
    let mut client = env.serve();
    let mut arguments = json!({ "filename": "d", "destination": "e" });
    let error = client.call_err("copy-file", arguments.clone());
    assert_contains!(error, "d/.env", "exclude", "the `secrets` rule protects it");
    assert!(!env.exists("e"));
    arguments["exclude"] = json!([".env"]);
    client.call_ok("copy-file", arguments);
    assert_eq!(client.call_ok("list-files", json!({ "directory": "e" })), "+first");
}

#[test]
fn copy_replaces_destination_only_with_overwrite() {
    let env = TestEnv::with_files([("a", "1"), ("b", "2")]);
    env.link("link", "a");
    let mut client = env.serve();
    let build_arguments = |destination: &str, overwrite: bool| json!({ "filename": "a", "destination": destination, "overwrite": overwrite });
    assert_contains!(client.call_err("copy-file", build_arguments("b", false)), "Set overwrite");
    client.call_ok("copy-file", build_arguments("b", true));
    let error = client.call_err("copy-file", build_arguments("a", true));
    assert_contains!(error, "copied onto itself");
    // `link` points to the source, whose content must survive.
    client.call_ok("copy-file", build_arguments("link", true));
    assert_eq!([env.read("a"), env.read("b")], ["1", "1"]);
}

#[test]
fn copy_into_source_directory_terminates() {
    let env = TestEnv::with_files([("d/a", "")]);
    let mut client = env.serve();
    client.call_ok("copy-file", json!({ "filename": "d", "destination": "d/backup" }));
    assert_eq!(
        client.call_ok("list-files", json!({ "depth": 9 })),
        "d/\nd/a\nd/backup/\nd/backup/a"
    );
}

#[test]
fn copy_that_would_overwrite_unread_source_is_rejected() {
    let env = TestEnv::with_files([("a/a/x", "outer"), ("a/a/a/x", "inner")]);
    let arguments = json!({ "filename": "a/a", "destination": ".", "overwrite": true });
    assert_contains!(env.serve().call_err("copy-file", arguments), "before it has read them");
}

#[test]
fn copy_does_not_overwrite_through_symlink() {
    for (link, target) in
        [("o/s/b", "../../s/a"), ("o/s/b", "a"), ("o/s/d", "../../s"), ("s/c", "../o/s/c")]
    {
        let env = TestEnv::with_files([("s/a", "1"), ("s/b", "2"), ("s/d/a", "3"), ("o/s/c", "4")]);
        env.link(link, target);
        let before = take_snapshot(&env.root);
        let arguments = json!({ "filename": "s", "destination": "o", "overwrite": true });
        let error = env.serve().call_err("copy-file", arguments);
        assert_contains!(error, format!("{link} is a symlink"));
        assert_eq!(take_snapshot(&env.root), before);
    }
}
