//! What the built-in extractors make of Office files, OpenDocument, RTF, EPUB and notebooks.

use crate::prelude::samples::*;
use crate::prelude::*;

const PARAGRAPHS: &[&str] = &["Invoice for ACME", "Payable in Zürich"];
pub const TABLE: Rows =
    &[&["Item", "Count", "Price"], &["Bolt", "12", "3.50"], &["Nut", "40", "1.25"]];
const TABLE_MARKDOWN: &str = "| Bolt | 12 | 3.50 |\n| Nut | 40 | 1.25 |\n";
const COSTS: Sheet = Sheet { name: "Costs", rows: TABLE };
const RTF: &str = r"{\rtf1\ansi\ansicpg1252{\info{\title R\'e9sum\'e9 of 2024}{\nofpages2}}
Invoice for ACME\par Payable in Z\'fcrich\par
\trowd\cellx1\cellx2\cellx3\intbl Item\cell Count\cell Price\cell\row
\trowd\cellx1\cellx2\cellx3\intbl Bolt\cell 12\cell 3.50\cell\row
\trowd\cellx1\cellx2\cellx3\intbl Nut\cell 40\cell 1.25\cell\row}";

/// Serves a root with one file, and calls `tool` on it.
pub fn call_on_file(tool: &str, name: &'static str, content: impl AsRef<[u8]>) -> Reply {
    let env = TestEnv::with_files([(name, content)]);
    env.serve().call(tool, json!({ "filename": name }))
}

#[track_caller]
pub fn read_ok(name: &'static str, content: impl AsRef<[u8]>) -> Reply {
    let reply = call_on_file("read-file", name, content);
    assert!(!reply.is_error, "{name}: {}", reply.full_text());
    reply
}

#[track_caller]
pub fn read_error(name: &'static str, content: impl AsRef<[u8]>) -> String {
    let reply = call_on_file("read-file", name, content);
    assert!(reply.is_error, "{name}: {:.500}", reply.full_text());
    reply.full_text()
}

pub fn list_nonempty_lines(text: &str) -> Vec<&str> {
    text.lines().filter(|line| !line.is_empty()).collect()
}

#[test]
fn text_documents_keep_paragraphs_tables_and_title() {
    for (name, content) in [
        ("a.docx", build_docx(PARAGRAPHS, TABLE).to_bytes()),
        ("a.odt", build_odt(PARAGRAPHS, TABLE).to_bytes()),
        ("a.epub", build_epub(PARAGRAPHS, TABLE).to_bytes()),
        ("a.rtf", RTF.into()),
        ("bom.rtf", format!("\u{feff}\r\n{RTF}").into()),
    ] {
        let text = read_ok(name, &content).text;
        assert_contains!(text, "Invoice for ACME\n\nPayable in Zürich\n", TABLE_MARKDOWN);
        let info = call_on_file("file-info", name, content).text;
        assert_contains!(info, format!("title: {TITLE}"));
        assert_eq!(info.contains("pages: 2"), name != "a.epub", "{info}");
    }
}

#[test]
fn word_headers_footers_and_comments_are_included() {
    let build_part =
        |text| format!("<w:a xmlns:w='w'><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:a>");
    let document = build_docx(&["Body"], &[])
        .with_part("word/header1.xml", build_part("ACME Ltd"))
        .with_part("word/header2.xml", build_part("ACME Ltd"))
        .with_part("word/footer1.xml", build_part("1"))
        .with_part("word/comments.xml", build_part("Check this"));
    assert_eq!(
        list_nonempty_lines(&read_ok("a.docx", document.to_bytes()).text),
        ["Body", "**Headers:**", "- ACME Ltd", "**Comments:**", "- Check this"]
    );
}

#[test]
fn each_sheet_has_a_marker() {
    let sheets = [Sheet { name: "R&amp;D _1_", rows: &[&["Laser"]] }, COSTS];
    for (name, build) in [("a.xlsx", build_xlsx as fn(&[Sheet]) -> _), ("a.ods", build_ods)] {
        let text = read_ok(name, build(&sheets).to_bytes()).text;
        let (first_sheet, second_sheet) = text.split_once("<!-- sheet Costs -->\n").unwrap();
        assert_contains!(first_sheet, "<!-- sheet R&D _1_ -->\n", "| Laser |");
        assert_contains!(second_sheet, TABLE_MARKDOWN);

        let text = read_ok(name, build(&[COSTS]).to_bytes()).text;
        assert!(text.starts_with("<!-- sheet Costs -->\n"), "{text}");
    }
}

#[test]
fn hidden_sheets_rows_and_columns_are_included() {
    const WORKSHEET: &str = "xl/worksheets/sheet1.xml";
    let workbook = build_xlsx(&[COSTS, Sheet { name: "Notes", rows: &[&[r#"row hidden="1""#]] }])
        .with_edit("xl/workbook.xml", r#"sheetId="1""#, r#"sheetId="1" state="hidden""#)
        .with_edit(WORKSHEET, "</row><row>", r#"</row><row r="2" hidden="1">"#)
        .with_edit(
            WORKSHEET,
            "<sheetData>",
            r#"<cols><col min="2" max="2" hidden="1"/></cols><sheetData>"#,
        );
    let text = read_ok("a.xlsx", workbook.to_bytes()).text;
    assert_contains!(text, TABLE_MARKDOWN, r#"| row hidden="1" |"#);
}

#[test]
fn slide_markers_count_empty_slides() {
    let slides = ["Welcome", "", "Budget"];
    for (name, content) in [
        ("a.pptx", build_pptx(&slides).to_bytes()),
        ("a.odp", build_odp(&slides).to_bytes()),
        ("a.ppt", build_ppt(&slides)),
    ] {
        let text = read_ok(name, &content).text.replace("## ", "");
        assert_eq!(
            list_nonempty_lines(&text),
            ["<!-- slide 1 -->", "Welcome", "<!-- slide 2 -->", "<!-- slide 3 -->", "Budget"]
        );
        let info = call_on_file("file-info", name, content).text;
        assert_contains!(info, format!("title: {TITLE}"), "pages: 3");
    }
}

#[test]
fn presentation_without_slides_has_no_text() {
    assert_contains!(read_ok("a.potx", build_pptx(&[]).to_bytes()).full_text(), "has no text");
}

#[test]
fn damaged_slide_is_reported_and_does_not_shift_numbers() {
    let slides =
        build_pptx(&["Welcome", "Lost", "Budget"]).with_part("ppt/slides/slide2.xml", "<a/>");
    let reply = read_ok("a.pptx", slides.to_bytes());
    assert_eq!(list_nonempty_lines(&reply.text), ["---", "Welcome", "---", "Budget"]);
    assert_contains!(reply.notices, "may be incomplete", "slide2.xml");
}

#[test]
fn search_gives_the_sheet_or_slide_of_a_hit() {
    let env = TestEnv::with_files([
        ("a.xlsx", build_xlsx(&[COSTS]).to_bytes()),
        ("b.pptx", build_pptx(&["Welcome", "Bolt sales"]).to_bytes()),
        ("c.doc", b"Bolt in plain text\n".into()),
    ]);
    let hits = env.serve().call_ok("search-content", json!({ "query": "Bolt" }));
    assert_contains!(hits, "[sheet Costs] | Bolt", "[slide 2] Bolt sales", "Bolt in plain text");
}

#[test]
fn content_selects_the_parser_regardless_of_the_extension() {
    for content in [
        build_docx(PARAGRAPHS, &[]).to_bytes(),
        build_text_pdf(&[PARAGRAPHS[0]]),
        RTF.into(),
        PARAGRAPHS[0].into(),
    ] {
        let text = read_ok("a.doc", content).text;
        assert!(text.trim_start_matches(['#', ' ']).starts_with(PARAGRAPHS[0]), "{text}");
    }
}

#[test]
fn unreadable_office_file_error_names_the_cause() {
    let docx = build_docx(PARAGRAPHS, TABLE).to_bytes();
    assert_contains!(read_error("a.docx", &docx[..docx.len() / 2]), "damaged");
    assert_contains!(read_error("a.xls", [0; 4096]), "damaged");

    let encrypted = build_compound_file(&[("EncryptedPackage", b"data")]);
    assert_contains!(read_error("a.docx", encrypted), "password");
    let book = build_epub(PARAGRAPHS, TABLE)
        .with_part("META-INF/rights.xml", "<rights/>")
        .with_part("META-INF/encryption.xml", "<encryption/>");
    assert_contains!(read_error("a.epub", book.to_bytes()), "DRM");
}

#[test]
fn expansion_limit_applies_to_text_but_not_to_media() {
    let content = " ".repeat(65 << 20);
    let bomb = build_docx(PARAGRAPHS, &[]).with_part("word/document.xml", &content);
    assert_contains!(read_error("a.docx", bomb.to_bytes()), "decompression bomb", "64 MiB");
    let slides = build_pptx(&["Welcome"]).with_part("ppt/media/video.mp4", content);
    assert_contains!(read_ok("a.pptx", slides.to_bytes()).text, "Welcome");
}

#[test]
fn notebook_changes_only_in_its_images() {
    let build_notebook = |png: &str, jpeg_lines: [&str; 2], data_url: &str| {
        format!(
            r#"{{"cells": [
 {{"source": ["show(\"image/png\": \"x\")\n", "image/png", "é \u00e9 \\"], "execution_count": 1.0}},
 {{"source": "![a](data:image/png;base64,{data_url}) data:image/png;base64,AAAA"}},
 {{"data": {{"image/png" : "{png}", "image/jpeg": [
   "{}",
   "{}"
  ], "text/plain": "<Figure>"}}, "metadata": {{"image/png": {{"width": "3"}}}}}}
]}}
"#,
            jpeg_lines[0], jpeg_lines[1]
        )
    };
    let original = build_notebook(r"iVBORw0K\n", ["/9j/", "4AAQ"], &"A".repeat(400));
    let [png, jpeg, data_url] =
        [10, 8, 400].map(|size| format!("[image omitted: {size} characters]"));
    assert_eq!(read_ok("a.ipynb", original).text, build_notebook(&png, [&jpeg, ""], &data_url));
}
