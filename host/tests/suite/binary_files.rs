//! Which files are binary, and how `encoding` overrides that.

use crate::editing::build_edit_arguments;
use crate::prelude::*;

const PDF: &str = "%PDF-1.4\n1 0 obj\n<< /Title (old) >>\nendobj\n%%EOF\n";
const AR_ARCHIVE: &str =
    "!<arch>\na.txt/          0           0     0     644     4         `\nold\n";

#[test]
fn signature_marks_file_without_nul_as_binary() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for content in [PDF, &format!("\r\n{PDF}"), AR_ARCHIVE] {
        env.write("a", content);
        let reply = client.call("read-file", json!({ "filename": "a" }));
        assert_contains!(reply.full_text(), "Binary file: application/", "signature");
        let text = client.call_ok("read-multiple-files", json!({ "filenames": ["a"] }));
        assert_contains!(text, "Binary file");
        for (tool, arguments) in [
            ("search-content", json!({ "query": "old" })),
            ("replace-text", json!({ "query": "old", "replacement": "longer" })),
        ] {
            assert_contains!(client.call(tool, arguments).notices, "1 binary: a");
        }
        for (tool, mut arguments) in [
            ("edit-file", build_edit_arguments("old", "longer")),
            ("append-file", json!({ "filename": "a", "content": "x" })),
        ] {
            assert_contains!(client.call_err(tool, arguments.clone()), "binary", "signature");
            arguments["encoding"] = "utf-8".into();
            assert_contains!(client.call_err(tool, arguments), "binary", "signature");
        }
        let arguments = json!({ "filename": "a", "encoding": "utf-8" });
        assert_eq!(client.call_ok("read-file", arguments), content);
    }
}

#[test]
fn text_that_resembles_signature_stays_text() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for prefix in [
        "BM",
        "MZ",
        "ID3",
        "GIF",
        "BZh",
        "BC",
        "SQLite",
        "%!PS",
        "{\\rtf1",
        "see %PDF-1.4\n",
        "%PDF-1.4 is",
    ] {
        env.write("a", format!("{prefix} old\n"));
        client.call_ok("replace-text", json!({ "query": "old", "replacement": "new" }));
        let text = client.call_ok("read-file", json!({ "filename": "a" }));
        assert_eq!(text, format!("{prefix} new\n"));
    }
}

#[test]
fn nul_byte_is_named_and_encoding_overrides_it() {
    type Encode = fn(&str) -> Vec<u8>;
    let cases: [(&str, &str, Encode); 4] = [
        ("x = '\0'\n", "utf-8", |text| text.into()),
        (&format!("start\n{}\n", "\0".repeat(4096)), "utf-8", |text| text.into()),
        ("é\n", "utf-16le", |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("é\n", "utf-16be", |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ];
    let env = TestEnv::new();
    let mut client = env.serve();
    for (head, label, encode) in cases {
        env.write("a", encode(&format!("{head}old\n")));
        let mut call = |tool, mut arguments: Value| {
            assert_contains!(client.call(tool, arguments.clone()).full_text(), "NUL", "encoding");
            arguments["encoding"] = label.into();
            client.call_ok(tool, arguments)
        };
        assert_eq!(call("read-file", json!({ "filename": "a" })), format!("{head}old\n"));
        assert_eq!(call("search-content", json!({ "query": "old", "output": "count" })), "a:1");
        call("edit-file", build_edit_arguments("old", "new"));
        call("append-file", json!({ "filename": "a", "content": "end\n" }));
        assert_eq!(fs::read(env.path("a")).unwrap(), encode(&format!("{head}new\nend\n")));

        let text = client.call_ok("read-multiple-files", json!({ "filenames": ["a"] }));
        assert_contains!(text, "NUL", "read-file");
        let overwrite =
            json!({ "filename": "a", "content": head, "overwrite": true, "encoding": label });
        client.call_ok("create-file", overwrite);
        assert_eq!(fs::read(env.path("a")).unwrap(), encode(head));
    }
}
