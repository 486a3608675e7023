//! How the reading, searching and editing tools treat documents.

use crate::prelude::*;
use crate::support::samples::{
    CAPTURE_TIME, PdfPage, build_docx, build_encrypted_pdf, build_pdf, build_photo, build_scene,
    build_text_pdf,
};

fn build_word_file(paragraphs: &[&str]) -> Vec<u8> {
    build_docx(paragraphs, &[]).to_bytes()
}

#[test]
fn converted_text_is_paged_like_a_text_file() {
    let paragraphs =
        Vec::from_iter((0..3000).map(|index| format!("Paragraph {index} of the café")));
    let paragraphs = Vec::from_iter(paragraphs.iter().map(String::as_str));
    let env = TestEnv::with_files([("a.docx", build_word_file(&paragraphs))]);
    let mut client = env.serve();
    // The encoding of a document is not the caller's to choose.
    let arguments = json!({ "filename": "a.docx", "encoding": "windows-1252" });
    let pages = client.collect_pages("read-file", arguments);
    let text = pages.concat();
    assert!(pages.len() > 2);
    assert_eq!(Vec::from_iter(text.lines().filter(|line| !line.is_empty())), paragraphs);

    let reply = client.call("read-file", json!({ "filename": "a.docx", "offset": 5, "limit": 1 }));
    assert_eq!(reply.text.lines().next(), text.lines().nth(4));
    assert_contains!(reply.notices, "Converted from", "raw");
    let tail = client.call_ok("read-file", json!({ "filename": "a.docx", "tail": 1 }));
    assert_eq!(tail.lines().next(), text.lines().last());
    let pages = client.collect_pages("read-multiple-files", json!({ "filenames": ["a.docx"] }));
    let bodies = pages.iter().map(|page| page.split_once('\n').unwrap().1);
    assert!(bodies.collect::<String>().trim_end() == text.trim_end());
    let raw = client.call_ok("read-file", json!({ "filename": "a.docx", "raw": true }));
    assert_contains!(raw, "Binary file");
}

#[test]
fn tree_search_gives_pages_and_reports_what_it_could_not_read() {
    let env = TestEnv::with_files([
        ("a.pdf", build_text_pdf(&["The cover letter", "Invoice for ACME", "Signed by ACME"])),
        ("b.docx", build_word_file(&["Dear ACME"])),
        ("c.pdf", build_encrypted_pdf(&[PdfPage::Text("ACME")], "password")),
        ("d.pdf", build_pdf(&[PdfPage::Text("Nothing of interest"), PdfPage::Scan])),
        ("e.txt", b"<!-- page 1 -->\nACME\n".into()),
    ]);
    let mut client = env.serve();
    let reply = client.call("search-content", json!({ "query": "ACME" }));
    let hits = Vec::from_iter(reply.text.lines());
    assert_eq!(hits.len(), 4, "{hits:?}");
    assert_contains!(hits[0], "a.pdf:", ":[page 2] ", "Invoice for ACME");
    assert_contains!(hits[1], "a.pdf:", ":[page 3] ");
    assert_eq!(hits[2..], ["b.docx:1:Dear ACME", "e.txt:2:ACME"]);
    assert_contains!(reply.notices, "converted: c.pdf (", "password", "1 in part: d.pdf (", "OCR");

    assert_eq!(
        client.collect_pages("search-content", json!({ "query": "ACME", "limit": 1 })),
        hits
    );
    let arguments = json!({ "query": "ACME", "directory": "a.pdf", "tail": 1 });
    assert_eq!(client.call_ok("search-content", arguments), hits[1]);
    let line_number: u64 = hits[0].split(':').nth(1).unwrap().parse().unwrap();
    let arguments = json!({ "filename": "a.pdf", "offset": line_number, "limit": 1 });
    assert_contains!(client.call_ok("read-file", arguments), "Invoice for ACME");
}

#[test]
fn text_with_the_extension_of_another_format_stays_text() {
    let env = TestEnv::new();
    let mut client = env.serve();
    for name in ["a.doc", "a.gz", "a.png", "a.zip"] {
        env.write(name, "old text\n");
        let edit = json!({ "old_text": "old", "new_text": "new" });
        client.call_ok("edit-file", json!({ "filename": name, "edits": [edit] }));
        let reply = client.call("read-file", json!({ "filename": name }));
        assert_eq!(reply.text, "new text\n");
        assert_contains!(reply.notices, "Shown as it is");
    }
    let reply = client.call("search-content", json!({ "query": "new", "output": "files" }));
    assert_eq!(reply.full_text(), "a.doc\na.gz\na.png\na.zip\n");
}

#[test]
fn editing_changes_the_bytes_of_rtf_and_refuses_a_binary_document() {
    let word_file = build_word_file(&["old"]);
    let env = TestEnv::with_files([("a.docx", &word_file[..]), ("b.rtf", br"{\rtf1 {\b old}}")]);
    let mut client = env.serve();
    let edit = json!({ "old_text": "old", "new_text": "new" });
    let error = client.call_err("edit-file", json!({ "filename": "a.docx", "edits": [edit] }));
    assert_contains!(error, "document", "cannot be written back");
    let reply = client.call("replace-text", json!({ "query": r"\b old", "replacement": "new" }));
    assert_contains!(reply.notices, "1 binary: a.docx");
    assert_eq!(env.read("b.rtf"), r"{\rtf1 {new}}");
    assert_eq!(fs::read(env.path("a.docx")).unwrap(), word_file);
}

#[test]
fn file_info_pages_many_files_and_isolates_errors() {
    let env = TestEnv::with_files([
        ("a.jpg", build_photo(&build_scene(16, 16, 0), 1)),
        ("damaged.jpg", b"\0".into()),
    ]);
    let mut filenames = vec!["missing", "damaged.jpg"];
    filenames.extend(["a.jpg"; 200]);
    let pages = env.serve().collect_pages("file-info", json!({ "filenames": filenames }));
    assert!(pages.len() > 1);
    assert_contains!(pages[0], "path: missing\nerror: ", "note: Its metadata is unavailable");
    assert_eq!(pages.concat().matches(CAPTURE_TIME).count(), 200);
}

#[test]
fn denied_document_has_no_text_and_no_metadata() {
    let pdf = build_text_pdf(&["Salary of the director"]);
    let env = TestEnv::with_files([("open/a.pdf", &pdf), ("b.pdf", &pdf), (".ssh/c.pdf", &pdf)]);
    env.configure("[tools.file-info]\nrights = { list = ['**'], read = ['open/**', '.ssh/**'] }");
    let mut client = env.serve();
    assert_contains!(client.call_ok("file-info", json!({ "filename": "open/a.pdf" })), "pages: 1");
    for name in ["b.pdf", ".ssh/c.pdf"] {
        let text = client.call_ok("file-info", json!({ "filename": name }));
        assert!(text.lines().last().unwrap().starts_with("mode: "), "{text}");
    }
    let reply = client.call("search-content", json!({ "query": "Salary", "output": "files" }));
    assert_eq!(reply.text, "b.pdf\nopen/a.pdf");
    assert_contains!(reply.notices, "1 denied: .ssh");
}
