//! Text encodings and line endings.

use std::cell::RefCell;

use proptest::test_runner::TestRunner;

use crate::editing::build_edit_arguments;
use crate::prelude::*;

type Encode = fn(&str) -> Vec<u8>;

const ENCODINGS: [Encode; 5] =
    [encode_utf8, encode_utf8_with_bom, encode_utf16_le, encode_utf16_be, encode_windows_1252];

fn encode_utf8(text: &str) -> Vec<u8> {
    text.into()
}

fn encode_utf8_with_bom(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").into()
}

fn encode_utf16_le(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn encode_utf16_be(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect()
}

fn encode_windows_1252(text: &str) -> Vec<u8> {
    encoding_rs::WINDOWS_1252.encode(text).0.into()
}

/// Each encoding with each line ending.
fn list_file_formats() -> impl Iterator<Item = (Encode, &'static str)> {
    ENCODINGS.into_iter().flat_map(|encode| [(encode, "\n"), (encode, "\r\n")])
}

#[test]
fn text_tools_support_each_encoding_and_line_ending() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for (encode, line_ending) in list_file_formats() {
        let encode_file = |text: &str| encode(&text.replace('\n', line_ending));
        let text = "name,price\ncafé crème,3 €\nthé,2 €\n";
        env.write("a", encode_file(text));
        assert_eq!(
            client.call_ok("read-file", json!({ "filename": "a" })),
            text.replace('\n', line_ending)
        );
        let tail = client.call_ok("read-file", json!({ "filename": "a", "tail": 1 }));
        assert_eq!(tail.trim_end(), "thé,2 €");
        let query = json!({ "query": "^name|CRÈME.*€$", "regex": true, "ignore_case": true });
        assert_eq!(client.call_ok("search-content", query), "a:1:name,price\na:2:café crème,3 €");

        client.call_ok(
            "edit-file",
            build_edit_arguments("name,price\ncafé", "item,price\neau,0 €\ncafé"),
        );
        client.call_ok("replace-text", json!({ "query": "thé", "replacement": "thé glacé" }));
        client.call_ok("append-file", json!({ "filename": "a", "content": "bière,4 €\n" }));
        let expected = "item,price\neau,0 €\ncafé crème,3 €\nthé glacé,2 €\nbière,4 €\n";
        assert_eq!(fs::read(env.path("a")).unwrap(), encode_file(expected));
    }
}

#[test]
fn edit_preserves_all_other_bytes() {
    let env = TestEnv::new();
    let client = RefCell::new(env.serve());
    let context_pattern = "(café |über |x|\t|\n|\r\n|\r){0,30}";
    let cases = (context_pattern, context_pattern, "[a-z ]{0,9}", 0..ENCODINGS.len(), 0..2);
    let outcome = TestRunner::new(build_proptest_config(300)).run(
        &cases,
        |(head, tail, new, encoding, tool)| {
            env.write("a", ENCODINGS[encoding](&format!("{head}OLD{tail}")));
            let (tool, arguments) = match tool {
                0 => ("edit-file", build_edit_arguments("OLD", &new)),
                _ => ("replace-text", json!({ "query": "OLD", "replacement": new })),
            };
            client.borrow_mut().call_ok(tool, arguments);
            let expected = ENCODINGS[encoding](&format!("{head}{new}{tail}"));
            assert_eq!(fs::read(env.path("a")).unwrap(), expected);
            Ok(())
        },
    );
    outcome.unwrap();
}

#[test]
fn edit_preserves_mixed_line_endings_and_invalid_bytes() {
    let env = TestEnv::new();
    let mut client = env.serve();
    let late_invalid_byte = ["é".repeat(40_000).as_bytes(), b"\xff"].concat();
    for (head, old, new, tail) in [
        (&b""[..], "a", "A", &b"\r\nb\nc\r\n"[..]),
        (b"", "x=1", "x=2", b"\ncaf\xe9\n"),
        (&late_invalid_byte, "x=1", "x=2", b"\xfe"),
    ] {
        env.write("a", [head, old.as_bytes(), tail].concat());
        client.call_ok("edit-file", build_edit_arguments(old, new));
        assert!(fs::read(env.path("a")).unwrap() == [head, new.as_bytes(), tail].concat());
    }
}

#[test]
fn detected_encoding_is_reported_and_stable_across_pages() {
    let text = format!("x=1\ncafé\n{}Ã© stays two letters\n", "plain\n".repeat(30_000));
    let env = TestEnv::with_files([
        ("short", encode_windows_1252("x=1\ncafé\n")),
        ("long", encode_windows_1252(&text)),
    ]);
    let mut client = env.serve();
    let short = client.call("read-file", json!({ "filename": "short" }));
    assert_eq!(short.text, "x=1\ncafé\n");
    let remark =
        "The file's encoding is windows-1252. This is a guess; if it is wrong, set encoding.";
    assert_eq!(short.notices, remark);
    assert!(client.collect_pages("read-file", json!({ "filename": "long" })).concat() == text);
}

#[test]
fn concatenated_utf16_pages_equal_file_content() {
    let text = format!("{}\n{}", "a😀\u{a0a}".repeat(50_000), "line\r\n".repeat(9000));
    let env = TestEnv::new();
    let mut client = env.serve();
    for encode in [encode_utf16_le, encode_utf16_be] {
        env.write("a", encode(&text));
        assert!(client.collect_pages("read-file", json!({ "filename": "a" })).concat() == text);
    }
}

#[test]
fn replacements_in_long_line_use_its_line_ending() {
    let env = TestEnv::with_files([("a", format!("a,\n{}\r\nz,", "abcdefghi,".repeat(900_000)))]);
    env.serve().call_ok("replace-text", json!({ "query": ",", "replacement": "\n" }));
    assert!(env.read("a") == format!("a\n\n{}\r\nz\r\n", "abcdefghi\r\n".repeat(900_000)));
}

#[test]
fn multiline_query_matches_in_each_encoding_and_line_ending() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for (encode, line_ending) in list_file_formats() {
        let encode_file = |text: &str| encode(&text.replace('\n', line_ending));
        for (query, regex) in [("one\ntwo", false), (r"one\r?\ntwo", true), ("(?s)on.*wo", true)] {
            env.write("a", encode_file("one\ntwo\n"));
            client.call_ok(
                "replace-text",
                json!({ "query": query, "regex": regex, "replacement": "x\ny" }),
            );
            assert_eq!(fs::read(env.path("a")).unwrap(), encode_file("x\ny\n"));
        }
    }
}

#[test]
fn line_endings_change_only_on_explicit_request() {
    let env = TestEnv::with_files([("a", "a\r\nb\r\n")]);
    let mut client = env.serve();
    client.call_ok("edit-file", build_edit_arguments("a\r\n", "x\ny\n"));
    assert_eq!(env.read("a"), "x\r\ny\r\nb\r\n");
    client.call_ok("replace-text", json!({ "query": "\r\n", "replacement": "\n" }));
    assert_eq!(env.read("a"), "x\ny\nb\n");
}

#[test]
fn encoding_is_detected_from_short_text() {
    use encoding_rs::{SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

    let env = TestEnv::new();
    let mut client = env.serve();
    let mut write_and_read = |bytes: &[u8]| {
        env.write("a", bytes);
        client.call_ok("read-file", json!({ "filename": "a" }))
    };
    let western = ["tea,£5", "naïve", "5 µm", "café"].map(|text| (WINDOWS_1252, text));
    for (encoding, text) in
        western.into_iter().chain([(WINDOWS_1251, "имя,цена"), (SHIFT_JIS, "名前,価格")])
    {
        assert_eq!(write_and_read(&encoding.encode(text).0), text);
    }
    // A log that is being written may end inside a character.
    let log = "héllo\n".repeat(200);
    assert_eq!(write_and_read(&[log.as_bytes(), b"\xc3"].concat()), log + "\u{fffd}");
}

#[test]
fn append_uses_line_ending_before_long_last_line_and_rejects_utf32() {
    let long = format!("a\r\n{}", "x".repeat(99_000));
    let env = TestEnv::with_files([("long", long.as_bytes()), ("wide", b"\xff\xfe\0\0a\0\0\0")]);
    let mut client = env.serve();
    client.call_ok("append-file", json!({ "filename": "long", "content": "\n" }));
    assert!(env.read("long") == long + "\r\n");
    let error = client.call_err("append-file", json!({ "filename": "wide", "content": "x" }));
    assert_contains!(error, "binary");
}

#[test]
fn unchanged_lines_keep_their_line_endings() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for (content, old, new, expected) in [
        ("a\r\nb\nc\n", "a\nb\nc", "new\na\nb\nc", "new\r\na\r\nb\nc\n"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "b\nc", "b\nc\r\n"),
        ("a\r\nb\n", "a\nb", "a", "a\r\n"),
        ("a\nb\r\n", "a\nb", "a\nb\nnew", "a\nb\r\nnew\r\n"),
        ("a\r\nb\n", "a\nb", "b\na", "b\na\r\n"),
        ("a\r\nb\nc", "a\nb\nc", "A\nB\nC", "A\r\nB\nC"),
        ("a\r\nb\nc\n", "a\r\nb\nc\n", "new\na\nb\nc\n", "new\r\na\r\nb\nc\n"),
    ] {
        for (tool, arguments) in [
            ("edit-file", build_edit_arguments(old, new)),
            ("replace-text", json!({ "query": old, "replacement": new })),
        ] {
            env.write("a", content);
            client.call_ok(tool, arguments);
            assert_eq!(env.read("a"), expected, "{tool} on {content:?}");
        }
    }
    env.write("a", "x\r\na\r\na\n");
    client.call_ok("replace-text", json!({ "query": "\na", "replacement": "\nb" }));
    assert_eq!(env.read("a"), "x\r\nb\r\nb\n");
}

#[test]
fn search_matches_both_normalization_forms() {
    let env = TestEnv::with_files([("nfc", "Zoë (1)\nZoe (1)\n"), ("nfd", "Zoe\u{308} (1)\n")]);
    let mut client = env.serve();
    for arguments in [
        json!({ "query": "Zoë (1)" }),
        json!({ "query": "Zoe\u{308} (1)" }),
        json!({ "query": "ZOË", "ignore_case": true, "whole_word": true }),
        json!({ "query": r"^Zoë+ \(\d\)$", "regex": true }),
    ] {
        let text = client.call_ok("search-content", arguments);
        assert_eq!(text, "nfc:1:Zoë (1)\nnfd:1:Zoe\u{308} (1)");
    }
}
