//! What the search index holds, whom it tells, and the `index` command.

use crate::prelude::*;
use crate::support::samples::{build_docx, build_text_pdf};

fn create_env(files: &[(&str, &[u8])]) -> TestEnv {
    let env = TestEnv::with_private_cache();
    for (path, content) in files {
        env.write(path, content);
    }
    env
}

/// Exceeds the size from which a server indexes a tree by itself.
pub fn create_large_tree(file_count: usize) -> TestEnv {
    let env = TestEnv::with_private_cache();
    for index in 0..file_count {
        env.write(&format!("{}/{index}.txt", index % 10), "common text\n");
    }
    env.write("3/target.txt", "a needle\n");
    env
}

pub fn search_files(client: &mut Client, query: &str) -> String {
    client.call_ok("search-content", json!({ "query": query, "output": "files" }))
}

#[test]
fn large_tree_is_indexed_after_its_first_search() {
    let env = create_large_tree(1000);
    let mut client = env.serve_probe();
    assert_eq!(search_files(&mut client, "needle"), "3/target.txt");
    client.wait_for_candidates("needle", "3", "ftarget.txt/");
    assert_eq!(search_files(&mut client, "needle"), "3/target.txt");
    assert_contains!(env.run(["index"]).expect_success(), "box: indexed; ");
    assert_eq!(take_snapshot(&env.root).len(), 1011);
}

#[test]
fn small_tree_and_disabled_index_store_nothing() {
    let disabled = create_large_tree(1000);
    disabled.configure("[index]\nenabled = false");
    let environments = [disabled, create_large_tree(100), create_large_tree(1000)];
    let mut clients = environments.each_ref().map(TestEnv::serve);
    for client in &mut clients {
        assert_eq!(search_files(client, "needle"), "3/target.txt");
    }
    // The last server started last, so the others have had their chance.
    let [disabled, small, large] = &environments;
    wait_until("the index of the large tree", || !large.list_segments().is_empty());
    assert!(disabled.list_segments().is_empty() && small.list_segments().is_empty());
    assert_contains!(disabled.run(["index"]).expect_success(), "the index is off");
    assert_contains!(disabled.run(["index", "--build"]).expect_failure(), "enabled = false");
    assert_contains!(small.run(["index"]).expect_success(), "no index yet");
}

#[test]
fn command_skips_ignored_directories_and_clears() {
    let env = create_env(&[
        (".gitignore", b"/build\n"),
        ("build/a", b"text"),
        ("node_modules/a", b"text"),
        ("src/.gitignore", b"out/\n"),
        ("src/build/a", b"text"),
        ("src/out/a", b"text"),
        ("tests/out/a", b"text"),
    ]);
    env.build_index(4);
    let output = env.run(["index", "--build", "--include-ignored"]).expect_success();
    assert_contains!(output, " 7 file versions");
    assert_contains!(env.run(["index", "--clear"]).expect_success(), "no index yet");
    env.build_index(4);
    env.run(["history", "--purge"]).expect_success();
    assert!(env.list_segments().is_empty());
}

#[test]
fn every_encoding_and_case_is_found() {
    let utf16: Vec<u8> = "\u{feff}Grüße needle".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let env = create_env(&[
        ("binary", b"\0needle"),
        ("bom", "\u{feff}needle Grüße\r\n".as_bytes()),
        ("decomposed", "NEEDLE GRU\u{308}\u{1e9e}E".as_bytes()),
        ("latin1", b"Viele Gr\xfc\xdfe f\xfcr die needle"),
        ("other", "unrelated Größe".as_bytes()),
        ("utf16", &utf16),
    ]);
    env.build_index(6);
    let mut client = env.serve_probe();
    assert_eq!(client.probe("candidates absent ."), "bbinary/flatin1/futf16/");
    for query in ["needle", "grüße"] {
        let arguments =
            json!({ "query": query, "ignore_case": true, "whole_word": true, "output": "files" });
        let reply = client.call("search-content", arguments);
        assert_eq!(reply.text, "bom\ndecomposed\nlatin1\nutf16", "{query}");
        assert_contains!(reply.notices, "Skipped 1 binary: binary");
    }
    let arguments =
        json!({ "query": "needle", "encoding": "utf-8", "glob": "bin*", "output": "files" });
    assert_eq!(client.call_ok("search-content", arguments), "binary");
}

#[test]
fn documents_are_indexed_by_their_extracted_text() {
    let env = create_env(&[
        ("a.docx", &build_docx(&["the quarterly needle"], &[]).to_bytes()),
        ("b.pdf", &build_text_pdf(&["nothing of note"])),
        ("c.rtf", br"{\rtf1 plain \b text}"),
        ("damaged.pdf", b"%PDF-1.7\n\0"),
        ("text", b"text"),
    ]);
    env.build_index(1);
    let mut client = env.serve_probe();
    wait_until("the documents to be indexed", || {
        assert_eq!(search_files(&mut client, "needle"), "a.docx");
        client.probe("candidates needle .") == "fa.docx/fdamaged.pdf/"
    });
    let reply = client.call("search-content", json!({ "query": "needle" }));
    assert_contains!(reply.notices, "1 that could not be converted: damaged.pdf");
    // A replacement matches a file's own bytes, which the index does not have.
    client.call_ok("replace-text", json!({ "query": "rtf1 plain", "replacement": "rtf1 new" }));
    assert_contains!(env.read("c.rtf"), "rtf1 new");
}

#[test]
fn glob_hint_does_not_depend_on_the_index() {
    let env = create_env(&[("src/a.c", b"text")]);
    env.build_index(1);
    let mut client = env.serve();
    for (glob, expects_hint) in [("*.c", false), ("*.h", true)] {
        let text = client.call_ok("search-content", json!({ "query": "needle", "glob": glob }));
        assert_eq!(text.contains("selects no file"), expects_hint, "{text}");
    }
}

#[test]
fn tool_sees_its_own_writes() {
    let env = create_env(&[("a", b"text"), ("b", b"text")]);
    env.build_index(2);
    let lines = env.serve_probe().probe("candidates needle .; write a needle; candidates needle .");
    assert_eq!(Vec::from_iter(lines.lines().step_by(2)), ["", "fa/fb/"]);
}

#[test]
fn tool_learns_nothing_about_files_outside_its_read_right() {
    let env = create_env(&[
        ("docs/hit", b"needle"),
        ("docs/miss", b"text"),
        ("private/binary", b"\0"),
        ("private/hit", b"needle"),
        ("private/miss", b"text"),
    ]);
    env.link("docs/link", "../private");
    fs::create_dir(env.path("visited")).unwrap();
    env.build_index(5);
    for (list_glob, expected) in [("**", "fbinary/fhit/fmiss/"), ("docs/**", "")] {
        env.configure(&format!("[tools.probe.rights]\nread = ['docs/**']\nlist = ['{list_glob}']"));
        let mut client = env.serve_probe();
        let assert_no_leak = |client: &mut Client| {
            assert_eq!(client.probe("candidates needle docs"), "fhit/llink/");
            for regex in ["needle", "absent", "text"] {
                assert_eq!(client.probe(&format!("candidates {regex} private")), expected);
                assert_eq!(client.probe(&format!("candidates {regex} docs/link")), expected);
            }
        };
        assert_no_leak(&mut client);
        if cfg!(target_os = "linux") {
            // `visited` is omitted once it is cached, and it is cached after the others.
            client.probe("candidates needle visited");
            let directory_entry = if expected.is_empty() { "" } else { "dprivate/" };
            client.wait_for_candidates("needle", ".", &format!("ddocs/{directory_entry}"));
            assert_no_leak(&mut client);
        }
    }
    env.configure("[tools.probe.rights]\nread = ['docs/**']");
    assert_eq!(env.serve().probe("candidates needle docs"), "err");
}

#[test]
fn protected_file_is_not_indexed_and_new_rule_removes_it() {
    let env = create_env(&[(".env", b"TOKEN=1"), ("a", b"text"), ("payroll", b"salary")]);
    env.build_index(2);
    let mut client = env.serve_probe();
    assert_eq!(client.probe("candidates absent ."), "f.env/");
    env.configure("[[deny.rules]]\nname = 'private'\npaths = ['payroll']\nrights = ['read']");
    assert_eq!(client.probe("candidates absent ."), "f.env/fpayroll/");
    let mentions_file =
        |path| fs::read(path).is_ok_and(|bytes| memchr::memmem::find(&bytes, b"payroll").is_some());
    wait_until("the file to leave the index", || {
        !env.list_segments().into_iter().any(mentions_file)
    });
    client.wait_for_candidates("absent", ".", "f.env/fpayroll/");
}

#[test]
fn repeated_changes_do_not_accumulate_segments() {
    let env = create_env(&[("stable", b"text")]);
    for version in 0..20 {
        env.write("changing", format!("version {version}"));
        env.build_index(2);
        assert!(env.list_segments().len() <= 2);
    }
}
