//! The tools in `tools/examples`, and the projects that `new` writes.

use crate::prelude::*;
use crate::support::plugins::get_fixture_path;

#[test]
fn find_duplicates_runs_without_grant() {
    let env = TestEnv::with_files([("a", "same"), ("d/b", "same"), ("c", "else")]);
    env.install_plugin_file("find-duplicates", read_fixture("find-duplicates"));
    let found = env.serve().call("find-duplicates", json!({})).json;
    assert_eq!(
        found["structuredContent"]["groups"],
        json!([{ "bytes": 4, "paths": ["a", "d/b"] }])
    );
}

#[test]
fn python_example_reads_only_csv_files() {
    let csv = "\u{feff}item;price\r\ntea;2\r\ncake;4\r\n";
    let env = TestEnv::with_files([("a.csv", csv), ("a.txt", csv)]);
    env.install_plugin_file("csv-summary", read_fixture("csv-summary"));
    let mut client = env.serve();
    let price = json!({ "name": "price", "filled": 2, "min": 2.0, "max": 4.0, "mean": 3.0 });
    let summary = json!({ "rows": 2, "columns": [{ "name": "item", "filled": 2 }, price] });
    let reply = client.call("csv-summary", json!({ "filename": env.path("a.csv") }));
    assert_eq!(reply.json["structuredContent"], summary);
    let error = client.call_err("csv-summary", json!({ "filename": "a.txt" }));
    assert_contains!(error, "only **/*.csv");
}

#[test]
fn javascript_example_summarizes_git_status() {
    let env = TestEnv::new();
    env.install_plugin_file("status", read_fixture("status"));
    let mut client = env.serve();
    let build_arguments =
        |status| json!({ "git_status": status, "git_version": "git version 2.47.3" });
    let report = client.call_ok("status", build_arguments("## main\nM  a\n M b\n?? c\n?? d\n"));
    assert_eq!(report, "Branch: main\nChanges: 1 staged, 1 unstaged, 2 untracked\nGit: 2.47.3");
    let error = client.call_err("status", build_arguments("On branch main"));
    assert_contains!(error, "Run exactly that");
}

#[test]
fn python_tool_overwrites_are_rolled_back_or_undone() {
    let env = TestEnv::with_files([("a", "one"), ("b", "two")]);
    env.install("unclosed-file");
    let mut client = env.serve();
    let before = take_snapshot(&env.root);
    let error = client.call_err("unclosed-file", json!({ "crash": true }));
    assert_contains!(error, "requested exception");
    assert_eq!(take_snapshot(&env.root), before);
    client.call_ok("unclosed-file", json!({}));
    assert_eq!([env.read("a"), env.read("b")], ["overwritten"; 2]);
    client.call_ok("undo", json!({}));
    assert_eq!(take_snapshot(&env.root), before);
}

/// `make fixtures` runs `new` outside the checkout, and then the command that it prints.
#[test]
fn new_project_in_each_language_counts_words() {
    let env = TestEnv::with_files([("a", "one two\nthree")]);
    for language in ["rust", "python", "js"] {
        let wasm = get_fixture_path(&format!("new-{language}"));
        let count_words = |file: &str| {
            env.run(["call", wasm.to_str().unwrap(), &json!({ "filename": file }).to_string()])
        };
        assert_eq!(count_words("a").expect_success(), "3 words");
        assert_contains!(count_words("missing").expect_failure(), "missing");
    }
}

#[test]
fn new_rejects_invalid_name_and_existing_directory() {
    let env = TestEnv::new();
    assert_contains!(env.run(["new", "../x"]).expect_failure(), "like count-words");
    assert_contains!(env.run(["new", "box"]).expect_failure(), "cannot create the directory box");
}
