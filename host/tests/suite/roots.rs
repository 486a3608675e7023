use crate::prelude::*;

#[test]
fn root_precedence_is_argument_then_environment_then_default() {
    let env = TestEnv::with_files([("in-box", ""), ("../out/in-out", "")]);
    let list_files = |arguments: &[&str], unset_variables: &[&str]| {
        let mut command = env.command();
        command.args(arguments).env("FS_ROOT", &env.outside_directory);
        for name in unset_variables {
            command.env_remove(name);
        }
        Client::start(command).call_ok("list-files", json!({}))
    };
    assert_eq!(list_files(&["out"], &[]), "in-out");
    assert_eq!(list_files(&[], &[]), "in-box");
    assert_eq!(list_files(&[], &["FILE_SANDBOX"]), "in-out");
    assert_eq!(list_files(&[], &["FILE_SANDBOX", "FS_ROOT"]), "No files found.");
    assert!(env.temp_directory.join("sandbox").is_dir());
}

#[test]
fn invalid_root_reports_cause() {
    let env = TestEnv::with_files([("file", ""), ("inner/a", "")]);
    assert_contains!(env.run(["missing"]).expect_failure(), "cannot open the root", "missing");
    assert_contains!(env.run(["${workspaceFolder}"]).expect_failure(), "did not expand");
    assert_contains!(env.run(["box/file"]).expect_failure(), "is not a directory");
    assert_contains!(env.run(["--root", "box", "--root", "box/inner"]).expect_failure(), "overlap");
    assert_contains!(env.run(["home/plugins"]).expect_failure(), "the server's home");
}

#[test]
fn deleted_root_fails_calls_until_recreated() {
    let env = TestEnv::new();
    let mut client = env.serve();
    fs::remove_dir(&env.root).unwrap();
    assert_contains!(client.call_err("list-files", json!({})), "root cannot be opened");
    env.write("a", "");
    assert_eq!(client.call_ok("list-files", json!({})), "a");
}

#[test]
fn symlinked_root_accepts_link_and_canonical_paths() {
    let env = TestEnv::with_files([("a b", "text")]);
    create_symlink("box", env.temp_directory.join("alias"));
    let mut command = env.command();
    command.arg("alias").env("HOME", &env.temp_directory).env("USERPROFILE", &env.temp_directory);
    let mut client = Client::start(command);
    let uri = url::Url::from_file_path(env.path("a b")).unwrap();
    let paths = [env.temp_directory.join("alias/a b"), env.path("a b")].map(|path| json!(path));
    for path in paths.into_iter().chain([json!(uri.as_str()), json!("~/box/a b")]) {
        assert_eq!(client.call_ok("read-file", json!({ "filename": path })), "text");
    }
}

#[test]
fn read_only_server_offers_no_writing_tool() {
    let env = TestEnv::new();
    let mut client = env.serve_with(["--read-only"]);
    let tools = client.list_tools();
    assert_eq!(tools.len(), 7);
    assert!(tools.iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));
    let response = client.request("tools/call", json!({ "name": "undo" }));
    assert_contains!(response["error"].to_string(), "read-only");
}

#[test]
fn server_instructions_list_each_root() {
    let env = TestEnv::new();
    let mut command = env.command();
    command.args(["--root", "work=box", "--root", "out:ro"]);
    let server = Client::spawn(command).initialize("2025-11-25");
    let instructions = server["instructions"].as_str().unwrap();
    assert_contains!(instructions, "- work: ", "box (read-write)", "- out: ", "out (read-only)");
}

#[test]
fn every_tool_supports_multiple_roots() {
    let env = TestEnv::with_files([("a.txt", "one\n"), ("../out/b.txt", "one two\n")]);
    let before = [take_snapshot(&env.root), take_snapshot(&env.outside_directory)];
    let mut client = env.serve_with(["--root", "x=box", "--root", "y=out"]);
    assert_eq!(client.call_ok("list-files", json!({ "depth": 2 })), "x/\nx/a.txt\ny/\ny/b.txt");
    let output = client.call_ok("search-files", json!({ "query": "*.txt" }));
    assert_contains!(output, "x/a.txt\ny/b.txt");
    assert_eq!(client.call_ok("search-content", json!({ "query": "two" })), "y/b.txt:1:one two");
    assert_contains!(client.call_ok("file-info", json!({ "filename": "." })), "files: 2");
    assert_eq!(client.call_ok("read-file", json!({ "filename": env.path("a.txt") })), "one\n");
    let filenames = json!({ "filenames": ["x/a.txt", "y/b.txt"] });
    let output = client.call_ok("read-multiple-files", filenames);
    assert_contains!(output, "one\n==> y/b.txt <==\none two");
    assert_contains!(client.call_err("read-file", json!({ "filename": "a.txt" })), "a root: x, y");
    let error = client.call_err("read-file", json!({ "filename": "x/../out/b.txt" }));
    assert_contains!(error, "leads outside the root");

    let edit = json!({ "old_text": "1", "new_text": "I" });
    let changes = [
        ("replace-text", json!({ "query": "one", "replacement": "1" })),
        ("edit-file", json!({ "filename": "y/b.txt", "edits": [edit] })),
        ("append-file", json!({ "filename": "y/b.txt", "content": "three\n" })),
        ("copy-file", json!({ "filename": "y/b.txt", "destination": "x" })),
        ("move-file", json!({ "filename": "x/a.txt", "destination": "y/new/" })),
        ("create-file", json!({ "filename": "y/c.md", "content": "" })),
        ("create-directory", json!({ "directory": "x/d" })),
        ("organize-files", json!({ "directory": "y" })),
        ("delete-file", json!({ "filename": "y/md", "recursive": true })),
    ];
    for (tool, arguments) in &changes {
        client.call_ok(tool, arguments.clone());
    }
    assert_eq!([env.read("b.txt"), env.read("../out/new/a.txt")], ["I two\nthree\n", "1\n"]);
    for _ in &changes {
        client.call_ok("undo", json!({}));
    }
    assert_eq!([take_snapshot(&env.root), take_snapshot(&env.outside_directory)], before);
}

#[test]
fn read_only_root_allows_copy_and_denies_changes() {
    let env = TestEnv::with_files([("../out/a", "text")]);
    let mut client = env.serve_with(["--root", "box", "--root", "out:ro"]);
    let arguments = json!({ "filename": "out/a", "destination": "box" });
    assert_contains!(client.call_err("move-file", arguments.clone()), "root is read-only");
    let error = client.call_err("delete-file", json!({ "filename": "out/a" }));
    assert_contains!(error, "root is read-only");
    client.call_ok("copy-file", arguments);
    assert_eq!([env.read("a"), env.read("../out/a")], ["text", "text"]);
}
