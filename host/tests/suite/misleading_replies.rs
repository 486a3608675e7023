//! Calls that do not mean what they say, where the reply must point to the real cause.

use crate::editing::build_edit_arguments;
use crate::prelude::*;

#[test]
fn destination_that_resembles_directory_gets_no_overwrite_advice() {
    for tool in ["move-file", "copy-file"] {
        let env = TestEnv::with_files([("a.pdf", "a"), ("b.pdf", "b"), ("c.pdf", "c")]);
        let mut client = env.serve();
        let build_arguments =
            |source, destination| json!({ "filename": source, "destination": destination });
        let reply = client.call(tool, build_arguments("a.pdf", "Finance/2026"));
        assert_contains!(reply.notices, "Finance/2026 is now a file", "end destination with /");
        let error = client.call_err(tool, build_arguments("b.pdf", "Finance/2026"));
        assert_contains!(error, "a file, not a directory");
        assert!(!error.contains("overwrite"), "{error}");
        assert_eq!(env.read("Finance/2026"), "a");
        assert_eq!(client.call(tool, build_arguments("b.pdf", "Finance/b.pdf")).notices, "");
        let error = client.call_err(tool, build_arguments("c.pdf", "Finance/b.pdf"));
        assert_contains!(error, "Set overwrite");
    }
}

#[test]
fn move_reports_replaced_file() {
    let env = TestEnv::with_files([("a", "a"), ("b", "b")]);
    let mut client = env.serve();
    let build_arguments = |source, destination| json!({ "filename": source, "destination": destination, "overwrite": true });
    let reply = client.call("move-file", build_arguments("a", "b"));
    assert_contains!(reply.notices, "Replaced the existing b");
    assert_eq!(client.call("move-file", build_arguments("b", "c")).notices, "");
}

#[test]
fn unmatched_edit_names_invisible_difference() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for (line, old_text, expected) in [
        ("5\u{a0}kg", "5 kg", "U+00A0 (no-break space) where old_text has U+0020 (space)"),
        ("5 kg", "5\u{a0}kg", "U+0020 (space) where old_text has U+00A0"),
        ("to\u{200b}tal", "total", "U+200B (zero-width space)"),
        ("\treturn", "    return", "U+0009 (tab) where old_text has U+0020"),
        ("end \nnext", "end\nnext", "U+0020 (space) where old_text has U+000A (line feed)"),
        ("cafe\u{301}", "café", "combining mark U+0301"),
        ("it’s", "it's", "U+2019"),
        ("p\u{430}th", "path", "U+0430"),
    ] {
        env.write("a", format!("first\n{line}\nlast\n"));
        let error = client.call_err("edit-file", build_edit_arguments(old_text, ""));
        assert_contains!(error, "Line 2 looks the same", expected);
    }
    let error = client.call_err("edit-file", build_edit_arguments("lost", ""));
    assert!(!error.contains("looks the same"), "{error}");
}

#[test]
fn missing_path_with_glob_says_that_globs_are_not_expanded() {
    let env = TestEnv::with_files([("Screenshot 1.png", ""), ("[id].tsx", "")]);
    let mut client = env.serve();
    for (tool, arguments) in [
        ("delete-file", json!({ "filename": "Screenshot*" })),
        ("read-file", json!({ "filename": "Screenshot ?.png" })),
        ("read-multiple-files", json!({ "filenames": ["*.png"] })),
        ("file-info", json!({ "filename": "*.{png,jpg}" })),
        ("move-file", json!({ "filename": "*.png", "destination": "d/" })),
        ("copy-file", json!({ "filename": "*.png", "destination": "d/" })),
        ("edit-file", json!({ "filename": "*.png", "edits": [] })),
        ("list-files", json!({ "directory": "src/*" })),
        ("search-content", json!({ "query": "x", "directory": "src/**" })),
    ] {
        assert_contains!(client.call(tool, arguments).full_text(), "Globs are not expanded");
    }
    assert!(env.exists("Screenshot 1.png"));
    client.call_ok("delete-file", json!({ "filename": "[id].tsx" }));
}

#[test]
fn organize_files_leaves_unfinished_downloads() {
    let downloads = ["a.crdownload", "b.part", "c.zip", "c.zip.part", "d.PARTIAL"];
    let env = TestEnv::with_files(downloads.map(|name| (name, "")));
    env.write("e.zip", "");
    let reply = env.serve().call("organize-files", json!({}));
    assert!(env.exists("zip/e.zip"));
    for name in downloads {
        assert!(env.exists(name), "{name} was moved");
        assert_contains!(reply.notices, format!("{name} (an unfinished download)"));
    }
}
