//! Suggestions, aliases and load errors that must point to the real cause.

use crate::prelude::*;

#[test]
fn repeated_root_name_is_pointed_out() {
    let env = TestEnv::with_files([("hello.txt", "")]);
    let mut client = env.serve();
    let error = client.call_err("read-file", json!({ "filename": "box/hello.txt" }));
    assert_contains!(error, "Did you mean hello.txt?");
    let mut create =
        |path| client.call("create-file", json!({ "filename": path, "content": "" })).notices;
    assert_contains!(create("box/new.txt"), "a second box/ inside the root", "path new.txt");
    assert_eq!(create("box/other.txt"), "");
}

#[test]
fn moved_file_is_suggested_instead_of_similar_name() {
    let env = TestEnv::with_files([("txt/hello.txt", ""), ("welcome.txt", ""), ("docs/a", "")]);
    let mut client = env.serve();
    for path in ["hello.txt", "docs/hello.txt", "gone/hello.txt"] {
        let error = client.call_err("read-file", json!({ "filename": path }));
        assert_contains!(error, "Did you mean txt/hello.txt?");
    }
    assert_contains!(client.call_err("read-file", json!({ "filename": "doc/b" })), "mean docs?");
}

#[test]
fn suggestion_concerns_only_the_path_that_failed() {
    let env = TestEnv::with_files([("notes.txt", ""), ("report.txt", "")]);
    let mut client = env.serve();
    let arguments = json!({ "destination": "report2.txt", "filename": "note.txt" });
    let error = client.call_err("move-file", arguments);
    assert_contains!(error, "Did you mean notes.txt?");
    assert!(!error.contains("report.txt"), "{error}");
    let arguments = json!({ "filename": "notes2.txt", "content": "?", "base64": true });
    assert!(!client.call_err("create-file", arguments).contains("Did you mean"));
}

#[test]
fn suggestion_reveals_no_hidden_path() {
    let env = TestEnv::with_files([("private/plan.txt", ""), ("docs/.ssh/plan.txt", "")]);
    env.link("docs/link", "../private");
    env.configure("[tools.read-file]\nrights.read = ['docs/**']");
    let mut client = env.serve();
    let arguments = json!({ "filename": "docs/plan.txt" });
    assert!(!client.call_err("read-file", arguments.clone()).contains("Did you mean"));
    env.write("docs/old/plan.txt", "");
    assert_contains!(client.call_err("read-file", arguments), "Did you mean docs/old/plan.txt?");
}

#[test]
fn unambiguous_argument_aliases_are_accepted() {
    let env = TestEnv::with_files([("a", "one two two\n")]);
    let mut client = env.serve();
    let edits = json!([
        { "oldText": "one", "newText": "1" },
        { "old_string": "two", "new_string": "2", "replaceAll": true },
    ]);
    client.call_ok("edit-file", json!({ "filePath": "a", "edits": edits, "dryRun": false }));
    client.call_ok("move-file", json!({ "source": "a", "destination": "b" }));
    assert_eq!(env.read("b"), "1 2 2\n");
    assert_contains!(client.call_ok("search-files", json!({ "path": ".", "pattern": "b" })), "\nb");
}

#[test]
fn ambiguous_argument_aliases_are_rejected() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for (tool, arguments, alias) in [
        ("search-content", json!({ "query": "x", "pattern": "*.c" }), "pattern"),
        ("create-file", json!({ "source": "x", "content": "" }), "source"),
        ("move-file", json!({ "path": "a", "source": "b" }), "source"),
    ] {
        assert_contains!(client.call_err(tool, arguments), format!("`{alias}` is not an argument"));
    }
}

#[test]
fn unsupported_wasm_feature_is_named() {
    let env = TestEnv::new();
    for (module, feature) in [("(tag)", "exceptions"), ("(memory 1 1 shared)", "threads")] {
        let wasm = wat::parse_str(format!("(component (core module {module}))")).unwrap();
        env.write("tool.wasm", wasm);
        let error = env.run(["inspect", "box/tool.wasm"]).expect_failure();
        assert_contains!(error, "feature that this server does not support", feature);
    }
}
