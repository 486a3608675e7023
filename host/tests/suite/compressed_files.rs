//! Reading and searching compressed files, which Python's codecs write.

use crate::prelude::*;

const EXTENSIONS: [&str; 4] = ["gz", "xz", "bz2", "zst"];

/// Python 3.10 has no Zstandard, so that frame is built of uncompressed blocks.
const COMPRESS_SCRIPT: &str = r#"
import bz2, gzip, lzma, sys
def build_zstd_frame(data):
    blocks = [data[start:start + 65536] for start in range(0, len(data), 65536)]
    header = lambda block, is_last: (len(block) << 3 | is_last).to_bytes(3, "little")
    body = b"".join(header(block, False) + block for block in blocks)
    return b"\x28\xb5\x2f\xfd\x00\x58" + body + header(b"", True)
compress = {
    "gz": lambda data: gzip.compress(data, 4),
    "xz": lambda data: lzma.compress(data, preset=0),
    "bz2": bz2.compress,
    "zst": build_zstd_frame,
}[sys.argv[1]]
data = open("../out/input", "rb").read()
open("../out/output", "wb").write(compress(data))
"#;

fn compress(env: &TestEnv, extension: &str, content: impl AsRef<[u8]>) -> Vec<u8> {
    env.write("../out/input", content);
    env.run_python(COMPRESS_SCRIPT, &[extension]);
    fs::read(env.path("../out/output")).unwrap()
}

fn generate_log(line_count: usize) -> String {
    (1..=line_count).map(|number| format!("request {number} was served\n")).collect()
}

#[test]
fn concatenated_members_are_read_as_one_text() {
    let env = TestEnv::new();
    let mut client = env.serve();
    let log = generate_log(5000);
    for extension in EXTENSIONS {
        let members = [compress(&env, extension, &log), compress(&env, extension, "end\n")];
        for name in [format!("log.{extension}"), "log.1".into()] {
            env.write(&name, members.concat());
            let pages = client.collect_pages("read-file", json!({ "filename": name }));
            assert!(pages.concat() == format!("{log}end\n"), "{extension} as {name}");
            let reply = client.call("read-file", json!({ "filename": name, "tail": 1 }));
            assert_eq!(reply.text, "end\n");
            assert_contains!(reply.notices, "Decompressed");
        }
    }
}

#[test]
fn gzip_padding_is_accepted() {
    let env = TestEnv::new();
    env.write("a.gz", [compress(&env, "gz", "text\n"), vec![0; 1000]].concat());
    assert_eq!(env.serve().call_ok("read-file", json!({ "filename": "a.gz" })), "text\n");
}

/// The text exceeds the buffer that a reader keeps for reading backwards.
#[test]
fn large_compressed_file_gives_the_replies_of_its_plain_copy() {
    let long_line = "x".repeat(3 << 20);
    let log = format!("first café\n{long_line}\n{}last café\n", generate_log(1_500_000));
    let env = TestEnv::with_files([("log", &log)]);
    env.write("log.gz", compress(&env, "gz", &log));
    let mut client = env.serve();
    for (tool, key, mut arguments) in [
        ("read-file", "filename", json!({ "tail": 3, "line_numbers": true })),
        ("read-file", "filename", json!({ "offset": 1_499_000, "limit": 600 })),
        ("search-content", "directory", json!({ "query": "00000 was", "limit": 8, "context": 1 })),
        ("search-content", "directory", json!({ "query": "café", "tail": 2 })),
        ("search-content", "directory", json!({ "query": "served\nlast", "multiline": true })),
        ("search-content", "directory", json!({ "query": "77 was", "output": "count" })),
    ] {
        arguments[key] = "log".into();
        let expected = client.collect_pages(tool, arguments.clone());
        arguments[key] = "log.gz".into();
        let actual = client.collect_pages(tool, arguments.clone());
        assert!(!expected[0].starts_with("No matches"), "{arguments}");
        assert_eq!(actual.join("\n").replace("log.gz", "log"), expected.join("\n"), "{arguments}");
    }
}

#[test]
fn encoding_of_decompressed_text_is_detected_or_specified() {
    let env = TestEnv::new();
    let utf16: Vec<u8> = "café\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    env.write("bom.gz", compress(&env, "gz", [b"\xFF\xFE", &utf16[..]].concat()));
    env.write("no-bom.gz", compress(&env, "gz", utf16));
    let legacy = [generate_log(100_000).as_bytes(), b"un caf\xE9 tr\xE8s fort\n"].concat();
    env.write("legacy.gz", compress(&env, "gz", legacy));
    let mut client = env.serve();
    assert_eq!(client.call_ok("read-file", json!({ "filename": "bom.gz" })), "café\n");
    let reply = client.call("read-file", json!({ "filename": "no-bom.gz" }));
    assert_contains!(reply.full_text(), "Binary file: compressed", "set encoding");
    let arguments = json!({ "filename": "no-bom.gz", "encoding": "utf-16le" });
    assert_eq!(client.call_ok("read-file", arguments), "café\n");
    let reply = client.call("search-content", json!({ "query": "fort", "directory": "legacy.gz" }));
    assert_eq!(reply.text, "legacy.gz:100001:un café très fort");
    assert_contains!(reply.notices, "windows-1252");
}

#[test]
fn raw_turns_decompression_off() {
    let env = TestEnv::new();
    env.write("a.gz", compress(&env, "gz", "text\n"));
    let mut client = env.serve();
    let text = client.call_ok("read-file", json!({ "filename": "a.gz", "raw": true }));
    assert_contains!(text, "Binary file: application/gzip");
    let mut read_multiple =
        |raw| client.call_ok("read-multiple-files", json!({ "filenames": ["a.gz"], "raw": raw }));
    assert_contains!(read_multiple(false), "==> a.gz <== Decompressed", "\ntext\n");
    assert_contains!(read_multiple(true), "Binary file: application/gzip");
}

#[test]
fn tree_search_includes_compressed_files_only_if_they_are_named() {
    let env = TestEnv::with_files([("logs/app.log", "fine\n")]);
    env.write("logs/app.log.1.gz", compress(&env, "gz", "fine\nERROR disk\n"));
    let mut client = env.serve();
    for mut arguments in [json!({}), json!({ "directory": "logs" }), json!({ "glob": "logs/" })] {
        arguments["query"] = "ERROR".into();
        let reply = client.call("search-content", arguments);
        assert_contains!(reply.text, "No matches");
        assert_contains!(reply.notices, "1 compressed or archived: logs/app.log.1.gz", "glob");
    }
    for mut arguments in [
        json!({ "directory": "logs/app.log.1.gz" }),
        json!({ "glob": "*.gz" }),
        json!({ "glob": "app.log*", "directory": "logs" }),
    ] {
        arguments["query"] = "ERROR".into();
        let reply = client.call("search-content", arguments);
        assert_eq!(reply.full_text(), "logs/app.log.1.gz:2:ERROR disk\n");
    }
}

#[test]
fn truncated_or_damaged_stream_is_an_error_that_costs_one_file() {
    let env = TestEnv::with_files([("z.txt", "request 7 was served\n")]);
    let mut client = env.serve();
    for extension in EXTENSIONS {
        let name = format!("a.{extension}");
        let mut bytes = compress(&env, extension, generate_log(500));
        let middle = bytes.len() / 2;
        env.write(&name, &bytes[..middle]);
        assert_contains!(client.call_err("read-file", json!({ "filename": name })), "truncated");
        // The test's Zstandard frame has no checksum, so only damage to a block header shows.
        bytes[if extension == "zst" { 6 } else { middle }] ^= 0x06;
        env.write(&name, bytes);
        assert_contains!(client.call_err("read-file", json!({ "filename": name })), "damaged");
    }
    let reply = client.call("search-content", json!({ "query": "request 7 ", "glob": "*.*" }));
    assert_eq!(reply.text, "z.txt:1:request 7 was served");
    assert_contains!(reply.notices, "4 that could not be converted", "a.gz (the gzip data is");
}

#[test]
fn decompression_bomb_costs_one_file_in_a_search() {
    let env = TestEnv::with_files([("b.txt", "needle\n")]);
    // One line of 20 GiB, which no call could decompress within its timeout.
    env.write("a.gz", compress(&env, "gz", "x".repeat(8 << 20)).repeat(2560));
    let reply = env.serve().call("search-content", json!({ "query": "needle", "glob": "*.*" }));
    assert_eq!(reply.text, "b.txt:1:needle");
    assert_contains!(reply.notices, "a.gz (has a line of more than 64 MiB)");
}

#[test]
fn compressed_file_is_never_edited() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for extension in EXTENSIONS {
        let name = format!("a.{extension}");
        let bytes = compress(&env, extension, "old\n");
        env.write(&name, &bytes);
        let edit = json!({ "old_text": "old", "new_text": "new" });
        let patch = format!("--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-old\n+new\n");
        for (tool, arguments) in [
            ("edit-file", json!({ "filename": name, "edits": [edit], "encoding": "utf-8" })),
            ("append-file", json!({ "filename": name, "content": "x", "encoding": "utf-8" })),
            ("apply-patch", json!({ "patch": patch })),
        ] {
            assert_contains!(client.call_err(tool, arguments), "cannot be written back");
        }
        let arguments = json!({ "query": "old", "replacement": "new", "directory": name });
        assert_contains!(client.call("replace-text", arguments).notices, "1 binary");
        assert_eq!(fs::read(env.path(&name)).unwrap(), bytes);
    }
}
