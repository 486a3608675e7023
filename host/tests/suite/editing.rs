use crate::prelude::*;

pub fn build_edit_arguments(old: &str, new: &str) -> Value {
    json!({ "filename": "a", "edits": [{ "old_text": old, "new_text": new }] })
}

#[test]
fn create_file_creates_parents_and_requires_overwrite() {
    let env = TestEnv::new();
    let mut client = env.serve();
    let mut arguments = json!({ "filename": "x/y/z.txt", "content": "1" });
    assert_eq!(client.call_ok("create-file", arguments.clone()), "Created file: x/y/z.txt");
    arguments["content"] = "2".into();
    let error = client.call_err("create-file", arguments.clone());
    assert_contains!(error, "already exists", "overwrite");
    assert_eq!(env.read("x/y/z.txt"), "1");
    arguments["overwrite"] = true.into();
    assert_eq!(client.call_ok("create-file", arguments), "Replaced file: x/y/z.txt");
    assert_eq!(env.read("x/y/z.txt"), "2");
}

#[test]
fn append_file_creates_file_and_inserts_no_newline() {
    let env = TestEnv::new();
    let mut client = env.serve();
    let mut append =
        |text| client.call("append-file", json!({ "filename": "d/a", "content": text }));
    assert_eq!(append("one").notices, "");
    assert_contains!(append("two\n").notices, "did not end in a newline");
    assert_eq!(env.read("d/a"), "onetwo\n");
}

#[test]
fn edit_returns_diff_and_inserts_new_text_literally() {
    let env = TestEnv::with_files([("a", "one\ntwo\nthree\n")]);
    let mut client = env.serve();
    let mut arguments = build_edit_arguments("two", "$& $$ $1");
    arguments["dry_run"] = true.into();
    let diff = "--- a\n+++ a\n@@ -1,3 +1,3 @@\n one\n-two\n+$& $$ $1\n three\n";
    assert_eq!(client.call_ok("edit-file", arguments), diff);
    assert_eq!(env.read("a"), "one\ntwo\nthree\n");
    assert_eq!(client.call_ok("edit-file", build_edit_arguments("two", "$& $$ $1")), diff);
    assert_eq!(env.read("a"), "one\n$& $$ $1\nthree\n");
}

#[test]
fn ambiguous_or_unmatched_edit_reports_cause_and_changes_nothing() {
    let text = "x\nx\nfirst\nmiddle\nlast\n";
    let env = TestEnv::with_files([("a", text)]);
    let mut client = env.serve();
    let edits = ["1st", ""].map(|new| json!({ "old_text": "first", "new_text": new }));
    let second_edit_unmatched = json!({ "filename": "a", "edits": edits });
    for (arguments, expected_error) in [
        (build_edit_arguments("x", "y"), "more than once, at lines 1, 2"),
        (build_edit_arguments("", "y"), "old_text is empty"),
        (build_edit_arguments(&"z".repeat(99), "y"), "longer than the file"),
        (
            build_edit_arguments("first\nwrong\nlast", "y"),
            "nearest lines are:\n3\tfirst\n4\tmiddle\n5\tlast",
        ),
        (second_edit_unmatched, "Edit 2 failed"),
    ] {
        assert_contains!(client.call_err("edit-file", arguments), expected_error);
        assert_eq!(env.read("a"), text);
    }
}

#[test]
fn replace_text_renames_symbol_across_files_in_one_undoable_call() {
    let env = TestEnv::with_files([
        ("a.c", "mark_dirty(); __mark_dirty();\n"),
        ("d/b.h", "mark_dirty\nmark_dirty"),
    ]);
    let mut client = env.serve();
    let before = take_snapshot(&env.root);
    let mut arguments =
        json!({ "query": "mark_dirty", "replacement": "$1", "whole_word": true, "dry_run": true });
    let preview = client.call("replace-text", arguments.clone()).full_text();
    assert_contains!(preview, "Would replace 3", "For example, in a.c: $1(); __mark_dirty();");
    let without_whole_word = json!({ "query": "mark_dirty", "replacement": "x", "dry_run": true });
    let notices = client.call("replace-text", without_whole_word).notices;
    assert_contains!(notices, "1 match(es) lie inside longer");
    assert_eq!(take_snapshot(&env.root), before);
    arguments["dry_run"] = false.into();
    assert_eq!(
        client.call_ok("replace-text", arguments),
        "Replaced 3 match(es) in 2 file(s):\na.c: 1\nd/b.h: 2"
    );
    assert_eq!([env.read("a.c"), env.read("d/b.h")], ["$1(); __mark_dirty();\n", "$1\n$1"]);
    client.call_ok("undo", json!({}));
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn regex_replacement_expands_groups_and_rejects_unknown_group() {
    let env = TestEnv::with_files([("a", "k=v\r\n")]);
    let mut client = env.serve();
    let build_arguments =
        |new: &str| json!({ "query": r"^(\w)=(.*)$", "replacement": new, "regex": true });
    assert_contains!(client.call_err("replace-text", build_arguments("$2_$1")), "no such group");
    assert_contains!(client.call_err("replace-text", build_arguments(r"\2_\1")), "Write ${1}");
    client.call_ok("replace-text", build_arguments("${2}_$1"));
    assert_eq!(env.read("a"), "v_k\r\n");
}

#[test]
fn replace_text_changes_all_files_or_none() {
    let env = TestEnv::with_files([("a", &b"x"[..]), ("b", b"x caf\xe9 cr\xe8me\n"), ("c", b"x")]);
    let before = take_snapshot(&env.root);
    let error = env.serve().call_err("replace-text", json!({ "query": "x", "replacement": "界" }));
    assert_contains!(error, "b: ", "cannot encode '界'");
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn regex_replacement_supports_file_anchors_and_explains_no_op() {
    let env = TestEnv::with_files([("a", "a\nb\n")]);
    let mut client = env.serve();
    let build_arguments =
        |old: &str, new: &str| json!({ "query": old, "replacement": new, "regex": true });
    client.call_ok("replace-text", build_arguments(r"\A|\z", "#\n"));
    assert_eq!(env.read("a"), "#\na\nb\n#\n");
    let output = client.call_ok("replace-text", build_arguments(r"a\s+b", ""));
    assert_contains!(output, "one line at a time");
    assert_contains!(client.call_ok("replace-text", build_arguments("a", "a")), "already equal");
    for unsupported_syntax in [r"\2", r"\g<1>", "$&"] {
        let error = client.call_err("replace-text", build_arguments("(a)()", unsupported_syntax));
        assert_contains!(error, "Write ${1}");
    }
}
