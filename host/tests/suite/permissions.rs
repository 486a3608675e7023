use crate::editing::build_edit_arguments;
use crate::prelude::*;

#[test]
fn edit_and_overwrite_preserve_mode() {
    for mode in [0o755, 0o600] {
        let env = TestEnv::with_files([("a", "old")]);
        env.set_mode("a", mode);
        let mut client = env.serve();
        client.call_ok("edit-file", build_edit_arguments("old", "new"));
        assert_eq!(env.get_mode("a"), mode);
        client.call_ok("create-file", json!({ "filename": "a", "content": "", "overwrite": true }));
        assert_eq!(env.get_mode("a"), mode);
    }
}

#[test]
fn write_to_read_only_file_is_rejected() {
    let env = TestEnv::with_files([("a", "old"), ("b", "other")]);
    env.set_mode("a", 0o444);
    env.link("link", "b");
    let mut client = env.serve_probe();
    client.assert_denied("copy-symlink link a", "permission");
    for (tool, arguments) in [
        ("edit-file", build_edit_arguments("old", "new")),
        ("append-file", json!({ "filename": "a", "content": "x" })),
        ("create-file", json!({ "filename": "a", "content": "x", "overwrite": true })),
        ("move-file", json!({ "filename": "b", "destination": "a", "overwrite": true })),
    ] {
        assert_contains!(client.call_err(tool, arguments), "permission");
    }
    assert_eq!(env.read("a"), "old");
}

#[test]
fn history_and_audit_directories_have_mode_700() {
    let env = TestEnv::with_files([("a", "")]);
    env.serve().call_ok("delete-file", json!({ "filename": "a" }));
    assert_eq!([env.get_mode("../home/history"), env.get_mode("../home/audit")], [0o700; 2]);
}

#[test]
fn os_permission_errors_are_reported() {
    let env = TestEnv::with_files([("file", "hit"), ("private/a", "hit"), ("read-only/a", "hit")]);
    for (path, mode) in [("file", 0o000), ("private", 0o000), ("read-only", 0o555)] {
        env.set_mode(path, mode);
    }
    if fs::read(env.path("file")).is_ok() {
        report_skipped("the root user bypasses file permissions");
        return;
    }
    let mut client = env.serve();
    for (tool, arguments) in [
        ("read-file", json!({ "filename": "file" })),
        ("read-file", json!({ "filename": "private/a" })),
        ("list-files", json!({ "directory": "private" })),
        ("create-file", json!({ "filename": "read-only/b", "content": "" })),
        ("create-file", json!({ "filename": "read-only/a", "content": "", "overwrite": true })),
        ("delete-file", json!({ "filename": "read-only/a" })),
        ("move-file", json!({ "filename": "read-only/a", "destination": "b" })),
    ] {
        assert_contains!(client.call_err(tool, arguments).to_lowercase(), "permission");
    }
    let reply = client.call("search-content", json!({ "query": "hit" }));
    assert_eq!(reply.full_text(), "read-only/a:1:hit\nSkipped 2 unreadable: file, private");

    client.call_ok("copy-file", json!({ "filename": "read-only", "destination": "copy" }));
    client.call_ok("undo", json!({}));
    assert!(!env.exists("copy"));
    for directory in ["private", "read-only"] {
        env.set_mode(directory, 0o755);
    }
}

#[test]
fn unreadable_plugin_loads_after_chmod() {
    let env = TestEnv::new();
    env.install_plugin_file("probe", read_fixture("probe"));
    env.set_mode("../home/plugins/probe.wasm", 0o000);
    if fs::read(env.get_plugin_path("probe")).is_ok() {
        report_skipped("the root user bypasses file permissions");
        return;
    }
    assert_contains!(
        env.run(["inspect"]).expect_success(),
        "cannot read the file: Permission denied"
    );
    env.set_mode("../home/plugins/probe.wasm", 0o644);
    assert_contains!(env.run(["inspect", "probe"]).expect_success(), "sha256");
}

#[test]
#[cfg(target_os = "linux")]
fn directory_owned_by_other_user_fails_delete_and_purge_cleanly() {
    use std::os::unix::fs::chown;
    use std::os::unix::process::CommandExt;

    const NOBODY: u32 = 65534;
    let env = TestEnv::without_cache();
    let other_filesystem = tempfile::tempdir_in("/dev/shm").unwrap();
    for path in ["tree/a", "tree/foreign/b", "tree/z"] {
        env.write(path, path);
    }
    let owned_paths =
        [&env.temp_directory, &env.root, &env.path("tree"), &env.home, other_filesystem.path()];
    if owned_paths.iter().any(|path| chown(path, Some(NOBODY), None).is_err()) {
        report_skipped("chown requires the root user");
        return;
    }
    // `nobody` may lack access to the checkout.
    run_command(env.command_for("sh").args(["-c", r#"cp "$SERVER" out/server"#])).expect_success();
    let run_as_nobody = |arguments: &[&str]| {
        run_command(
            env.command_for(env.outside_directory.join("server")).uid(NOBODY).args(arguments),
        )
    };
    let delete = ["call", "delete-file", r#"{"filename": "tree", "recursive": true}"#];
    let history = env.home.join("history");
    create_symlink(other_filesystem.path(), history.clone());
    assert_contains!(run_as_nobody(&delete).expect_failure(), "foreign belongs to another user");
    assert_eq!(env.read("tree/a"), "tree/a");

    fs::remove_file(&history).unwrap();
    run_as_nobody(&delete).expect_success();
    assert_contains!(run_as_nobody(&["history", "--purge"]).expect_failure(), "cannot be removed");
    let entries = walkdir::WalkDir::new(history).into_iter().flatten();
    let contents = entries.filter_map(|entry| fs::read_to_string(entry.path()).ok());
    let remaining_backups: Vec<_> = contents.filter(|text| text.starts_with("tree/")).collect();
    assert_eq!(remaining_backups, ["tree/foreign/b"]);
}
