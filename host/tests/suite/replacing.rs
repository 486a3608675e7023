//! The regex flags, escapes, large files and dry runs of `replace-text`.

use crate::prelude::*;

fn build_regex_arguments(query: &str, replacement: &str) -> Value {
    json!({ "query": query, "replacement": replacement, "regex": true })
}

#[test]
fn dot_all_flag_comes_from_parsed_regex() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for (query, expected) in [
        (r"file\(?s\)?\s*", "X\n\nnext"),
        (r"(?i-s)FILE.*", "X\n\nnext"),
        (r"(?is)FILE.*n", "Xext"),
        (r"file(?is:.*N)", "Xext"),
    ] {
        env.write("a", "file(s)\n\nnext");
        client.call_ok("replace-text", build_regex_arguments(query, "X"));
        assert_eq!(env.read("a"), expected, "{query}");
    }
}

#[test]
fn ambiguous_backslash_escape_in_replacement_is_refused() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for (replacement, expected) in [("\n", "a\nb\n"), (r"\\n", r"a\nb\n"), (r"\d", r"a\db\d")] {
        env.write("a", "a\r\nb\r\n");
        for escape in [r"\n", r"\t", r"\\\r"] {
            let error = client.call_err("replace-text", build_regex_arguments(r"\r\n", escape));
            assert_contains!(error, "ambiguous", "double every backslash");
        }
        client.call_ok("replace-text", build_regex_arguments(r"\r\n", replacement));
        assert_eq!(env.read("a"), expected);
    }
}

#[test]
fn only_matching_large_file_fails_multiline_replacement() {
    let line = format!("alpha é {} beta\r\n", "x".repeat(1000));
    let large_text = line.repeat((65 << 20) / line.len());
    let env = TestEnv::with_files([("large", large_text.as_str()), ("small", "alpha\nbeta")]);
    let mut client = env.serve();
    let mut arguments = json!({ "query": "alpha\nbeta", "replacement": "x", "whole_word": true });
    client.call_ok("replace-text", arguments.clone());
    assert_eq!(env.read("small"), "x");
    arguments["query"] = "beta\nalpha".into();
    assert_contains!(client.call_err("replace-text", arguments), "large", "64 MiB");
}

#[cfg(unix)]
#[test]
fn dry_run_fails_where_real_call_would() {
    let env = TestEnv::with_files([("a", "old"), ("locked", "old"), (".husky/pre-commit", "old")]);
    env.set_mode("locked", 0o444);
    env.write("large", "old\n".to_owned() + &"text\n".repeat(300_000));
    env.configure("[limits]\nwritten_mib = 1");
    let before = take_snapshot(&env.root);
    let mut client = env.serve();
    let mut arguments = json!({ "query": "old", "replacement": "new" });
    for (path, cause) in [("locked", "permission"), (".husky", "rule"), ("large", "1 MiB")] {
        arguments["directory"] = path.into();
        for dry_run in [true, false] {
            arguments["dry_run"] = dry_run.into();
            assert_contains!(client.call_err("replace-text", arguments.clone()), cause);
        }
    }
    let allowed = json!({ "query": "old", "replacement": "new", "glob": "a", "dry_run": true });
    assert_contains!(client.call_ok("replace-text", allowed), "Would replace 1");
    assert_eq!(take_snapshot(&env.root), before);
    assert_contains!(client.call("undo", json!({})).text, "nothing to undo");
}
