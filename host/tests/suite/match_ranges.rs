//! `before`, `after`, `multiline` and `tail` in `search-content`.

use std::io::{Seek, SeekFrom, Write};

use crate::prelude::*;

/// Returns lines of about 100 bytes, of which those in `error_numbers` contain `ERROR`.
fn generate_log(line_count: usize, error_numbers: &[usize]) -> Vec<String> {
    let format_line = |number| {
        let level = if error_numbers.contains(&number) { "ERROR" } else { "info" };
        format!("{level} café déjà {number:080}")
    };
    (1..=line_count).map(format_line).collect()
}

/// Formats the matches at `match_numbers` with their context, as a search of `log` must.
fn format_expected(
    lines: &[String],
    match_numbers: &[usize],
    before: usize,
    after: usize,
) -> String {
    let mut output = Vec::new();
    for (number, line) in (1..).zip(lines) {
        let is_near = |found: &usize| number + before >= *found && number <= found + after;
        if match_numbers.iter().any(is_near) {
            let separator = if match_numbers.contains(&number) { ':' } else { '-' };
            output.push(format!("log{separator}{number}{separator}{line}"));
        }
    }
    output.join("\n")
}

/// Joins all pages of a search of `log` in file order.
#[track_caller]
fn search_log(client: &mut Client, mut arguments: Value) -> String {
    arguments["directory"] = "log".into();
    let is_reversed = !arguments["tail"].is_null();
    let mut pages = client.collect_pages("search-content", arguments);
    if is_reversed {
        pages.reverse();
    }
    pages.join("\n")
}

#[test]
fn context_sides_are_independent_across_blocks_and_pages() {
    let errors = [1, 2, 6, 1300, 2570, 2700, 5290, 5295, 6000];
    let lines = generate_log(6000, &errors);
    let env = TestEnv::with_files([("log", lines.join("\n"))]);
    let mut client = env.serve();
    for (before, after) in [(0, 0), (3, 0), (0, 3), (100, 1), (2, 100)] {
        for limit in [1, 100] {
            let mut arguments =
                json!({ "query": "ERROR", "before": before, "after": after, "limit": limit });
            let expected = format_expected(&lines, &errors, before, after);
            assert!(search_log(&mut client, arguments.clone()) == expected, "{arguments}");
            arguments["tail"] = 1000.into();
            assert!(search_log(&mut client, arguments.clone()) == expected, "{arguments}");
        }
    }
    let overridden = search_log(&mut client, json!({ "query": "ERROR", "context": 2, "after": 0 }));
    assert_eq!(overridden, format_expected(&lines, &errors, 2, 0));
}

#[test]
fn tail_supports_every_encoding_and_line_ending() {
    let lines = generate_log(4000, &[5, 100, 2000, 3999]);
    let expected = format_expected(&lines, &[100, 2000, 3999], 1, 2);
    let text = lines.join("\r\n") + "\r\n";
    let code_units = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
    let env = TestEnv::new();
    let mut client = env.serve();
    for content in [
        text.clone().into_bytes(),
        format!("\u{feff}{}\n", lines.join("\n")).into_bytes(),
        code_units().flat_map(u16::to_le_bytes).collect(),
        code_units().flat_map(u16::to_be_bytes).collect(),
        text.chars().map(|character| u8::try_from(character).unwrap()).collect(),
    ] {
        env.write("log", content);
        for multiline in [false, true] {
            let arguments = json!({
                "query": "ERROR café", "tail": 3, "before": 1, "after": 2, "multiline": multiline,
            });
            assert_eq!(search_log(&mut client, arguments), expected);
        }
    }
}

#[test]
fn tail_finds_match_in_long_line() {
    let padding = "x".repeat(700_000);
    let env = TestEnv::with_files([("log", format!("a\n{padding}ERROR{padding}\n\n{padding}"))]);
    let text = search_log(&mut env.serve(), json!({ "query": "ERROR", "tail": 1, "context": 1 }));
    let lines: Vec<_> = text.lines().collect();
    assert_eq!([lines[0], lines[2]], ["log-1-a", "log-3-"]);
    assert_contains!(lines[1], "log:2:…x", "xERRORx");
}

#[test]
fn tail_of_large_file_numbers_lines_from_its_end() {
    let env = TestEnv::with_files([("log", "ERROR first\n".to_owned() + &"info\n".repeat(20_000))]);
    let mut file = fs::File::options().write(true).open(env.path("log")).unwrap();
    file.seek(SeekFrom::Start(70 << 20)).unwrap();
    file.write_all(b"\nERROR a\ninfo b\nERROR c\ninfo d\n").unwrap();
    let mut client = env.serve();
    let mut arguments = json!({ "query": "ERROR", "directory": "log", "tail": 2, "after": 1 });
    let reply = client.call("search-content", arguments.clone());
    assert_eq!(reply.text, "log:-4:ERROR a\nlog--3-info b\nlog:-2:ERROR c\nlog--1-info d");
    assert_contains!(reply.notices, "-1 is the last line");

    arguments["tail"] = 3.into();
    let reply = client.call("search-content", arguments);
    assert_contains!(reply.text, "log:-20006:ERROR first\n");
    assert_contains!(reply.notices, "Skipped 1 line(s) of over 64 MiB.");
}

#[test]
fn tail_cursor_survives_append_but_not_rewrite() {
    let env = TestEnv::with_files([("log", "e1\ne2\ne3\n")]);
    let mut client = env.serve();
    let mut arguments = json!({ "query": "e", "directory": "log", "tail": 2, "limit": 1 });
    arguments["cursor"] = client.call("search-content", arguments.clone()).cursor().unwrap();
    env.write("log", "e1\ne2\ne3\ne4\n");
    assert_eq!(client.call_ok("search-content", arguments.clone()), "log:2:e2");
    env.write("log", "e\n");
    assert_contains!(client.call_err("search-content", arguments), "has changed");
}

#[test]
fn multiline_match_reports_all_of_its_lines() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for line_ending in ["\n", "\r\n"] {
        env.write("log", "a\nfn f(\n  x,\n)\nb\nfn g()\n".replace('\n', line_ending));
        for (mut arguments, expected) in [
            (json!({ "query": "f(\n  x" }), "log:2:fn f(\nlog:3:  x,"),
            (json!({ "query": "x,\n", "before": 1 }), "log-2-fn f(\nlog:3:  x,"),
            (
                json!({ "query": r",\s+\)", "regex": true, "after": 1 }),
                "log:3:  x,\nlog:4:)\nlog-5-b",
            ),
            (json!({ "query": r"(?s)fn.*?\)", "regex": true, "output": "count" }), "log:2"),
            (json!({ "query": "a\nfn", "output": "files" }), "log"),
            (json!({ "query": r"\w\nfn", "regex": true, "tail": 1 }), "log:5:b\nlog:6:fn g()"),
        ] {
            arguments["multiline"] = true.into();
            assert_eq!(search_log(&mut client, arguments), expected);
        }
    }
}

#[test]
fn multiline_matches_cross_window_boundaries() {
    // Every line is part of a match, so each boundary would split one.
    let record = format!("begin\n{}\nend\n", "x".repeat(90_000));
    let env = TestEnv::with_files([("log", record.repeat(110))]);
    let mut client = env.serve();
    let mut arguments = json!({ "query": r"begin\nx+\nend", "regex": true, "multiline": true });
    let forward = search_log(&mut client, arguments.clone());
    let numbers =
        forward.lines().map(|line| line.split(':').nth(1).unwrap().parse::<u32>().unwrap());
    assert!(numbers.eq(1..=330));
    arguments["tail"] = 1000.into();
    assert!(search_log(&mut client, arguments.clone()) == forward);

    let mut anchored = json!({ "query": r"\A\w|\w\n\z", "regex": true, "multiline": true });
    assert_eq!(search_log(&mut client, anchored.clone()), "log:1:begin\nlog:330:end");
    anchored["tail"] = 5.into();
    assert_eq!(search_log(&mut client, anchored), "log:1:begin\nlog:330:end");
}

#[test]
fn invalid_range_argument_is_named() {
    let env = TestEnv::with_files([("logs/a", "a"), ("binary", "a\0"), ("empty", "")]);
    let mut client = env.serve();
    for (mut arguments, expected) in [
        (json!({ "before": 101 }), "before can be at most 100, but is 101"),
        (json!({ "after": 500 }), "after can be at most 100, but is 500"),
        (json!({ "tail": 0, "directory": "logs/a" }), "tail is 0"),
        (json!({ "tail": 1, "directory": "logs" }), "directory is the directory logs"),
        (json!({ "tail": 1, "directory": "logs/a", "output": "count" }), "output cannot be"),
        (json!({ "tail": 1, "directory": "binary" }), "binary is a binary file"),
    ] {
        arguments["query"] = "a".into();
        assert_contains!(client.call_err("search-content", arguments), expected);
    }
    assert_contains!(client.call_err("search-content", json!({ "query": "a\nb" })), "multiline");
    let arguments = json!({ "query": "a", "tail": 1, "directory": "empty" });
    assert_contains!(client.call_ok("search-content", arguments), "No matches for \"a\" found.");
}
