//! Guessed encodings, the `encoding` argument, and the encoding of an overwritten file.

use encoding_rs::{SHIFT_JIS, WINDOWS_1250, WINDOWS_1251};

use crate::editing::build_edit_arguments;
use crate::prelude::*;

const POLISH: &str = "Zamówienie zostało wysłane. Dziękujemy za zakupy.\n";
const RUSSIAN: &str = "Заказ отправлен. Спасибо за покупку.\n";
const JAPANESE: &str = "名前,価格\n";

fn read_bytes(env: &TestEnv) -> Vec<u8> {
    fs::read(env.path("a")).unwrap()
}

fn build_overwrite_arguments(content: &str) -> Value {
    json!({ "filename": "a", "content": content, "overwrite": true })
}

fn add_encoding(mut arguments: Value, label: &str) -> Value {
    arguments["encoding"] = label.into();
    arguments
}

#[test]
fn stray_byte_after_sample_leaves_file_utf8() {
    let text: String = (0..200).map(|index| format!("{index},Zoë\n")).collect();
    let content = [text.as_bytes(), b"\xff"].concat();
    let env = TestEnv::with_files([("a", &content)]);
    let mut client = env.serve();
    let reply = client.call("read-file", json!({ "filename": "a" }));
    assert_eq!(reply.text, text + "\u{fffd}");
    assert_contains!(reply.notices, "not valid UTF-8");
    let query = json!({ "query": "Zoë", "output": "count" });
    assert_eq!(client.call_ok("search-content", query), "a:200");
    client.call_ok("append-file", json!({ "filename": "a", "content": "ë" }));
    assert_eq!(read_bytes(&env), [&content, "ë".as_bytes()].concat());
}

#[cfg(target_os = "linux")]
#[test]
fn guess_uses_region_of_locale() {
    let env = TestEnv::with_files([("pl", &*WINDOWS_1250.encode(POLISH).0), ("gb", b"\xa35")]);
    for (locale, filename, expected) in
        [("C", "pl", POLISH), ("pl_PL.UTF-8", "pl", POLISH), ("en_GB.UTF-8", "gb", "£5")]
    {
        let text =
            env.serve_in_locale(locale).call_ok("read-file", json!({ "filename": filename }));
        assert_eq!(text, expected, "{locale}");
    }
}

#[test]
fn every_reply_names_legacy_guess() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for (tool, arguments) in [
        ("read-file", json!({ "filename": "a" })),
        ("read-multiple-files", json!({ "filenames": ["a"] })),
        ("search-content", json!({ "query": "Заказ" })),
        ("search-content", json!({ "query": "отсутствует" })),
        ("replace-text", json!({ "query": "Заказ", "replacement": "Товар" })),
        ("edit-file", build_edit_arguments("Заказ", "Товар")),
        ("edit-file", build_edit_arguments("отсутствует", "")),
        ("append-file", json!({ "filename": "a", "content": "Да" })),
        ("create-file", build_overwrite_arguments("Да")),
    ] {
        env.write("a", WINDOWS_1251.encode(RUSSIAN).0);
        assert_contains!(client.call(tool, arguments.clone()).full_text(), "windows-1251", "guess");
        env.write("a", RUSSIAN);
        let text = client.call(tool, arguments).full_text();
        assert!(!text.contains("guess"), "{tool}: {text}");
    }
}

#[test]
fn encoding_argument_overrides_guess_in_each_tool() {
    let env = TestEnv::with_files([("a", b"\xa35\n")]);
    let mut client = env.serve();
    let mut call = |tool, arguments| {
        let reply = client.call(tool, add_encoding(arguments, "cp1250"));
        assert!(!reply.is_error && reply.notices.is_empty(), "{}", reply.full_text());
        reply.text
    };
    assert_eq!(call("read-file", json!({ "filename": "a" })), "Ł5\n");
    assert_eq!(call("search-content", json!({ "query": "Ł" })), "a:1:Ł5");
    call("edit-file", build_edit_arguments("Ł5", "Łódź"));
    call("append-file", json!({ "filename": "a", "content": "ę\n" }));
    assert_eq!(read_bytes(&env), &*WINDOWS_1250.encode("Łódź\nę\n").0);
    call("create-file", json!({ "filename": "created", "content": "ę" }));
    call("append-file", json!({ "filename": "appended", "content": "ę" }));
    for path in ["created", "appended"] {
        assert_eq!(fs::read(env.path(path)).unwrap(), b"\xea");
    }
}

#[test]
fn unsupported_label_is_rejected_and_bom_takes_precedence() {
    let env = TestEnv::with_files([("a", "\u{feff}é")]);
    let mut client = env.serve();
    let build_arguments = |label| json!({ "filename": "a", "encoding": label });
    for label in ["klingon", "replacement", "iso-2022-jp"] {
        assert_contains!(client.call_err("read-file", build_arguments(label)), label, "WHATWG");
    }
    assert_eq!(client.call_ok("read-file", build_arguments("")), "é");
    let reply = client.call("read-file", build_arguments("latin1"));
    assert_eq!(reply.text, "é");
    assert_contains!(reply.notices, "UTF-8", "BOM takes precedence");
}

#[test]
fn character_that_does_not_round_trip_is_rejected() {
    let content = SHIFT_JIS.encode(JAPANESE).0;
    let env = TestEnv::with_files([("a", &content)]);
    let mut client = env.serve();
    for text in ["¥", "‾", "−"] {
        for (tool, arguments) in [
            ("append-file", json!({ "filename": "a", "content": text })),
            ("edit-file", build_edit_arguments("価格", text)),
            ("replace-text", json!({ "query": "価格", "replacement": text })),
            ("create-file", build_overwrite_arguments(text)),
        ] {
            let expected = format!("Shift_JIS, which cannot encode '{text}'");
            assert_contains!(client.call_err(tool, arguments), expected);
            assert_eq!(read_bytes(&env), &*content);
        }
    }
}

#[test]
fn overwrite_keeps_bom_and_encoding_unless_encoding_is_set() {
    let env = TestEnv::new();
    let mut client = env.serve();
    let with_bom = format!("\u{feff}{RUSSIAN}");
    for content in [
        with_bom.as_bytes().to_vec(),
        with_bom.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        WINDOWS_1251.encode(RUSSIAN).0.into(),
    ] {
        env.write("a", &content);
        let text = client.call_ok("read-file", json!({ "filename": "a" }));
        client.call_ok("create-file", build_overwrite_arguments(&text));
        assert_eq!(read_bytes(&env), content);
        client.call_ok("create-file", add_encoding(build_overwrite_arguments(&text), "utf-8"));
        assert_eq!(env.read("a"), RUSSIAN);
    }
    env.write("a", &with_bom);
    client.call_ok("create-file", build_overwrite_arguments(&with_bom));
    assert_eq!(env.read("a"), with_bom);
    client.call_ok("create-file", add_encoding(build_overwrite_arguments("x"), "utf-16le"));
    assert_eq!(read_bytes(&env), b"\xff\xfex\0");
}

#[test]
fn overwrite_reports_changed_line_endings() {
    let env = TestEnv::with_files([("a", "a\r\nb\r\n")]);
    let mut client = env.serve();
    let mut overwrite = |text| client.call("create-file", build_overwrite_arguments(text)).notices;
    assert_eq!(overwrite("c\r\n"), "");
    assert_eq!(overwrite("c\n"), "The line endings changed from CRLF to LF.");
    assert_eq!(env.read("a"), "c\n");
}

#[test]
fn overwrite_without_read_right_writes_utf8_and_says_so() {
    let env = TestEnv::with_files([("a", "\u{feff}old\r\n")]);
    env.configure("[tools.create-file]\nrights = { create = ['**'], modify = ['**'] }");
    let reply = env.serve().call("create-file", build_overwrite_arguments("é\n"));
    assert_eq!(reply.text, "Replaced file: a");
    assert_contains!(reply.notices, "could not be read", "now in UTF-8");
    assert!(!reply.notices.contains("CRLF"));
    assert_eq!(env.read("a"), "é\n");
}
