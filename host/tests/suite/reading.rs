use std::io::{Seek, SeekFrom, Write};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::prelude::*;
use crate::support::samples::{build_png, build_scene};

const WAV: &[u8] = b"RIFF\x24\0\0\0WAVEfmt ";

#[test]
fn read_file_supports_offset_limit_and_tail() {
    let env = TestEnv::with_files([("a", "one\ntwo\nthree\nfour"), ("empty", "")]);
    let mut client = env.serve();
    for (mut arguments, expected) in [
        (json!({}), "one\ntwo\nthree\nfour"),
        (json!({ "offset": 2, "limit": 2 }), "two\nthree\n"),
        (json!({ "tail": 2 }), "three\nfour"),
        (json!({ "tail": 99 }), "one\ntwo\nthree\nfour"),
        (json!({ "tail": 1, "line_numbers": true }), "4\tfour"),
    ] {
        arguments["filename"] = "a".into();
        assert_eq!(client.call_ok("read-file", arguments), expected);
    }
    let error = client.call_err("read-file", json!({ "filename": "a", "offset": 5 }));
    assert_contains!(error, "has 4 line");
    assert_contains!(client.call_err("read-file", json!({ "filename": "." })), "is a directory");
    assert_eq!(
        client.call("read-file", json!({ "filename": "empty" })).full_text(),
        "\nThe file is empty."
    );
}

#[test]
fn concatenated_pages_equal_file_content() {
    let log: String =
        (0..1_200_000).map(|line| format!("{line} a line of a log, with é in it\n")).collect();
    let env = TestEnv::new();
    let mut client = env.serve();
    for text in [log, "界".repeat(17_000_000), format!("x{}", "😀".repeat(40_000))] {
        env.write("a", &text);
        let pages = client.collect_pages("read-file", json!({ "filename": "a" }));
        assert!(pages.len() > 1 && pages.concat() == text);
    }
    env.write("a", "\n".repeat(5000));
    let pages = client.collect_pages("read-file", json!({ "filename": "a" }));
    assert_eq!(pages.iter().map(String::len).collect::<Vec<_>>(), [2000, 2000, 1000]);
}

/// procfs returns about 4 KiB per read, as a network filesystem may for any file.
#[cfg(target_os = "linux")]
#[test]
fn short_read_is_not_treated_as_eof() {
    let env = TestEnv::new();
    // Landlock hides the `smaps` of any other process.
    let mut client = env.serve_with(["/proc/self"]);
    assert!(client.call_ok("read-file", json!({ "filename": "smaps" })).len() > 16 << 10);
}

#[test]
fn cursor_is_rejected_after_content_shifts() {
    let env = TestEnv::with_files([("a", "one\ntwo\n")]);
    let mut client = env.serve();
    let cursor = client.call("read-file", json!({ "filename": "a", "limit": 1 })).cursor();
    env.write("a", "zero\none\ntwo\n");
    let error = client.call_err("read-file", json!({ "filename": "a", "cursor": cursor }));
    assert_contains!(error, "changed");
}

#[test]
fn file_of_5_gib_supports_tail_and_append() {
    let env = TestEnv::with_files([("log", "a line\n".repeat(20_000))]);
    let mut log = fs::File::options().write(true).open(env.path("log")).unwrap();
    log.seek(SeekFrom::Start(5 << 30)).unwrap();
    log.write_all(b"\nold end\n").unwrap();
    let mut client = env.serve();
    client.call_ok("append-file", json!({ "filename": "log", "content": "new end\n" }));
    assert_eq!(
        client.call_ok("read-file", json!({ "filename": "log", "tail": 2 })),
        "old end\nnew end\n"
    );
    let edit = json!({ "old_text": "old", "new_text": "" });
    let error = client.call_err("edit-file", json!({ "filename": "log", "edits": edit }));
    assert_contains!(error, "64 MiB");
    let copy = json!({ "filename": "log", "destination": "copy" });
    assert_contains!(client.call_err("copy-file", copy), "one call may write");
}

#[test]
fn images_and_audio_are_returned_as_media_blocks() {
    let png = &build_png(&build_scene(4, 4, 0))[..];
    let env = TestEnv::with_files([("image", png), ("audio", WAV), ("other", b"\0\x01")]);
    let mut client = env.serve();
    for (kind, bytes) in [("image", png), ("audio", WAV)] {
        let block = &client.call("read-file", json!({ "filename": kind })).json["content"][0];
        assert_eq!(block["type"], json!(kind));
        assert_eq!(block["data"], json!(BASE64_STANDARD.encode(bytes)));
    }
    let output = client.call_ok("read-file", json!({ "filename": "other" }));
    assert_contains!(output, "octet-stream, 2 bytes");
}

#[test]
fn base64_content_round_trips() {
    let env = TestEnv::new();
    let bytes = Vec::from_iter((0..200_000_u32).map(|index| (index * 7) as u8));
    let mut client = env.serve();
    let encoded = BASE64_STANDARD.encode(&bytes);
    client.call_ok("create-file", json!({ "filename": "a", "content": encoded, "base64": true }));
    assert!(fs::read(env.path("a")).unwrap() == bytes);
    assert!(
        client.collect_pages("read-file", json!({ "filename": "a", "base64": true })).concat()
            == encoded
    );
    let invalid_arguments = json!({ "filename": "b", "content": "?", "base64": true });
    assert_contains!(client.call_err("create-file", invalid_arguments), "not valid base64");
}

#[test]
fn read_multiple_files_paginates_and_isolates_errors() {
    let long = "a line\n".repeat(20_000);
    let env = TestEnv::with_files([("a", "first"), ("long", &long), ("z", "last\n")]);
    let filenames = ["a", "missing", "long", "z"];
    let pages = env.serve().collect_pages("read-multiple-files", json!({ "filenames": filenames }));
    let text = pages.concat().replace("==> long (continued) <==\n", "");
    assert!(text.starts_with("==> a <==\nfirst\n==> missing <==\nError: missing: no such file"));
    assert!(text.ends_with(&format!("==> long <==\n{long}==> z <==\nlast\n")));
}

#[test]
fn file_info_describes_files_directories_and_symlinks() {
    let env = TestEnv::with_files([("d/a", "12345"), ("d/e/b", "123")]);
    env.link("link", "d");
    let mut client = env.serve();
    let mut get_file_info = |path: &str| client.call_ok("file-info", json!({ "filename": path }));
    assert_contains!(get_file_info("d/a"), "type: file\nsize: 5 bytes\nmodified: 20", "mode: 06");
    assert_contains!(get_file_info("d"), "files: 2\ndirectories: 1\ntotal size: 8 bytes");
    assert_contains!(get_file_info("link"), "type: symlink\ntarget: d\n");
}

#[test]
fn read_multiple_files_isolates_path_outside_root() {
    let env = TestEnv::with_files([("a", "inside"), ("../out/b", "secret")]);
    let paths = json!({ "filenames": [env.outside_directory.join("b"), "a"] });
    let reply = env.serve().call("read-multiple-files", paths);
    assert_contains!(reply.text, "==> ../b <==\nError", "==> a <==\ninside");
    assert_contains!(reply.notices, "leads outside the root");
}
