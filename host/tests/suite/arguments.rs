use crate::prelude::*;

#[test]
fn unambiguous_type_errors_are_coerced() {
    let env = TestEnv::with_files([("a", "1\n2\n3\n")]);
    let mut client = env.serve();
    for arguments in [
        json!({ "filename": "a", "limit": "2" }),
        json!({ "filename": "a", "limit": 2.0, "tail": null }),
        json!({ "path": "./a", "limit": 2, "line_numbers": "false" }),
        json!({ "file_path": ".//a", "limit": 2 }),
    ] {
        assert_eq!(client.call_ok("read-file", arguments), "1\n2\n");
    }
    let build_edit = |old: &str| json!({ "old_text": old, "new_text": "x" });
    for edits in [
        json!(json!([build_edit("1")]).to_string()),
        build_edit("2"),
        json!(build_edit("3").to_string()),
    ] {
        client.call_ok("edit-file", json!({ "filename": "a", "edits": edits }));
    }
    assert_eq!(env.read("a"), "x\nx\nx\n");
}

#[test]
fn invalid_argument_error_names_valid_arguments() {
    let env = TestEnv::with_files([("a", "x")]);
    let mut client = env.serve();
    let edit = json!({ "old_text": "x", "new_text": "y", "replace_al": true });
    let error = client.call_err("edit-file", json!({ "filename": "a", "edits": [edit] }));
    assert_contains!(error, "`replace_al` is not an argument (did you mean `replace_all`?)");
    let include = json!({ "query": "x", "include": "*.c" });
    assert!(!client.call_err("search-content", include).contains("mean `exclude`"));
    assert_contains!(client.call_err("create-file", json!({ "filename": "b" })), "content*");
    let error = client.call_err("read-file", json!({ "filename": "a", "limit": -1 }));
    assert_contains!(error, "`limit`");
    assert_contains!(client.call_err("list-files", json!({ "sort": "age" })), "\"modified\"");
    assert_contains!(client.call_err("read-file", json!({ "filename": "a\0" })), "NUL");
    let error = client.call_err("read-file", json!({ "filename": "a", "cursor": "?" }));
    assert_contains!(error, "cursor");
}

#[test]
fn arguments_over_size_limit_are_rejected() {
    let env = TestEnv::new();
    env.configure("[limits]\narguments_mib = 1");
    let mut client = env.serve();
    let build_arguments =
        |byte_count| json!({ "filename": "a", "content": "x".repeat(byte_count) });
    assert_contains!(client.call_err("create-file", build_arguments(1 << 20)), "limit of 1 MiB");
    let response = client.request(
        "tools/call",
        json!({ "name": "create-file", "arguments": build_arguments(9 << 20) }),
    );
    assert_contains!(response["error"].to_string(), "larger than");
    client.call_ok("create-file", build_arguments(1_000_000));
}

#[test]
fn arguments_just_under_default_size_limit_are_accepted() {
    let env = TestEnv::new();
    let content = "a \"line\"\n".repeat(2_700_000);
    env.serve().call_ok("create-file", json!({ "filename": "a", "content": content }));
    assert!(env.read("a") == content);
}

#[test]
fn path_matches_unicode_normalization_and_space_variants() {
    let env =
        TestEnv::with_files([("Shot 9.41\u{202f}AM.txt", "shot"), ("cafe\u{301}/menu", "menu")]);
    let mut client = env.serve();
    assert_eq!(client.call_ok("read-file", json!({ "filename": "Shot 9.41 AM.txt" })), "shot");
    assert_eq!(client.call_ok("read-file", json!({ "filename": "caf\u{e9}/menu" })), "menu");
}

#[test]
fn missing_file_error_suggests_similar_names() {
    let env = TestEnv::with_files([("docs/README.md", "")]);
    let error = env.serve().call_err("read-file", json!({ "filename": "docs/readme.txt" }));
    assert_contains!(error, "no such file", "Did you mean docs/README.md?");
}
