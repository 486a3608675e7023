use std::time::{Duration, UNIX_EPOCH};

use crate::prelude::*;

#[test]
fn listing_is_sorted_and_relative_to_directory() {
    let env = TestEnv::with_files([("d/b", "12"), ("d/.a", "1"), ("d/c/deep", ""), ("d/Z", "123")]);
    let mut client = env.serve();
    let mut list_files = |mut arguments: Value| {
        arguments["directory"] = "d".into();
        client.call_ok("list-files", arguments)
    };
    assert_eq!(list_files(json!({})), ".a\nZ\nb\nc/");
    assert_eq!(list_files(json!({ "depth": 2 })), ".a\nZ\nb\nc/\nc/deep");
    assert_eq!(list_files(json!({ "sort": "size" })), "Z\nb\n.a\nc/");
    assert_contains!(list_files(json!({ "details": true })), "\nZ\t3\t20");
}

#[test]
fn paginated_listing_returns_each_name_once() {
    let env = TestEnv::new();
    let names = Vec::from_iter((0..50_000).map(|index| format!("{index:05}")));
    for name in &names {
        fs::write(env.path(name), "").unwrap();
    }
    let mut client = env.serve();
    let first_page = client.call("list-files", json!({}));
    assert_eq!(first_page.text.lines().count(), 500);
    assert!(first_page.cursor().is_some());
    for sort in ["name", "size"] {
        let pages = client.collect_pages("list-files", json!({ "limit": 100_000, "sort": sort }));
        assert!(pages.join("\n") == names.join("\n"));
    }
}

#[test]
fn ignored_directories_are_listed_but_not_traversed() {
    let env = TestEnv::with_files([
        (".git/HEAD", ""),
        (".gitignore", "build/\n*.log\n!keep.log"),
        ("build/x", "needle"),
        ("node_modules/x", "needle"),
        ("x.log", "needle"),
        ("keep.log", "needle"),
    ]);
    let mut client = env.serve();
    let listing = client.call("list-files", json!({ "depth": 3 }));
    assert_eq!(listing.text, ".git/\n.gitignore\nbuild/\nkeep.log\nnode_modules/\nx.log");
    assert_contains!(listing.notices, "Skipped 3 ignored", "include_ignored");
    assert_eq!(client.call_ok("search-files", json!({ "query": "x" })), "Found 1 file(s):\nx.log");
    assert_eq!(client.call_ok("search-content", json!({ "query": "needle" })), "keep.log:1:needle");
    let all_matches =
        client.call_ok("search-content", json!({ "query": "needle", "include_ignored": true }));
    assert_eq!(all_matches.lines().count(), 4);

    fs::remove_dir_all(env.path(".git")).unwrap();
    env.write(".ignore", "keep.log");
    let matches = client.call_ok("search-content", json!({ "query": "needle", "output": "files" }));
    assert_eq!(matches, "build/x\nx.log");
}

#[cfg(unix)]
#[test]
fn newline_in_filename_is_escaped() {
    let env = TestEnv::with_files([("two\nlines", "text")]);
    let mut client = env.serve();
    assert_eq!(client.call_ok("list-files", json!({})), r#""two\nlines""#);
    assert_eq!(
        client.call_ok("search-content", json!({ "query": "text" })),
        r#""two\nlines":1:text"#
    );
}

#[cfg(target_os = "linux")]
#[test]
fn non_utf8_filename_does_not_hide_siblings() {
    use std::os::unix::ffi::OsStrExt;

    let env = TestEnv::with_files([("d/a", ""), ("d/z", "")]);
    fs::write(env.path("d").join(std::ffi::OsStr::from_bytes(b"caf\xe9")), "").unwrap();
    let mut client = env.serve_probe();
    let before = take_snapshot(&env.root);
    let listing = client.call("list-files", json!({ "directory": "d" }));
    assert_eq!(listing.text, "a\nz");
    assert_contains!(listing.notices, "not UTF-8");
    assert_eq!(client.probe("list d"), "ok a z");
    let copy = json!({ "filename": "d", "destination": "e" });
    assert_contains!(client.call_err("copy-file", copy), "not UTF-8");
    client.call_ok("delete-file", json!({ "filename": "d", "recursive": true }));
    client.call_ok("undo", json!({}));
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn tools_handle_tree_of_depth_1000() {
    let env = TestEnv::new();
    // Landlock checks every ancestor at each `open`.
    env.configure("[limits]\nseconds = 120");
    let deep_path = "d/".repeat(1000);
    let mut client = env.serve();
    client.call_ok(
        "create-file",
        json!({ "filename": format!("{deep_path}a"), "content": "needle" }),
    );
    client.call_ok("copy-file", json!({ "filename": "d", "destination": "e" }));
    client.call_ok("delete-file", json!({ "filename": "e", "recursive": true }));
    assert_eq!(
        client.call_ok("search-content", json!({ "query": "needle" })),
        format!("{deep_path}a:1:needle")
    );
    for _ in 0..3 {
        client.call_ok("undo", json!({}));
    }
    assert!(!env.exists("d") && !env.exists("e"));
}

#[test]
fn sort_by_mtime_has_subsecond_precision() {
    let env = TestEnv::with_files([("a", ""), ("b", "")]);
    for (name, milliseconds) in [("a", 1_000_100), ("b", 1_000_900)] {
        env.set_mtime(name, UNIX_EPOCH + Duration::from_millis(milliseconds));
    }
    assert_eq!(env.serve().call_ok("list-files", json!({ "sort": "modified" })), "b\na");
}
