//! What the built-in extractor makes of PDF files.

use crate::document_formats::{TABLE, call_on_file, list_nonempty_lines, read_error, read_ok};
use crate::prelude::samples::PdfPage::{Content, Scan, ScanWithOcr, Table, Text};
use crate::prelude::samples::*;
use crate::prelude::*;

const LETTER: &str = "Thank you for your order of last week.\nThe invoice for ACME is attached.\n\
    Please pay it within thirty days.";

/// Returns the text of each page, and asserts that the markers count up from 1.
#[track_caller]
fn split_pages(text: &str) -> Vec<&str> {
    let pages = (1..).zip(text.split("<!-- page ").skip(1));
    pages
        .map(|(number, page)| page.strip_prefix(&format!("{number} -->")).unwrap().trim())
        .collect()
}

#[test]
fn every_page_has_a_marker() {
    let env = TestEnv::with_files([("a.pdf", build_text_pdf(&["First page.", "", LETTER]))]);
    let mut client = env.serve();
    let reply = client.call("read-file", json!({ "filename": "a.pdf" }));
    let [first, blank, letter] = split_pages(&reply.text)[..] else { panic!("{}", reply.text) };
    assert_contains!(first, "First page.");
    assert_eq!(blank, "");
    assert_contains!(letter, "invoice for ACME");
    assert!(!reply.notices.contains("OCR"), "{}", reply.notices);

    assert_contains!(client.call_ok("search-content", json!({ "query": "ACME" })), "[page 3]");
    let info = client.call_ok("file-info", json!({ "filename": "a.pdf" }));
    assert_contains!(info, format!("title: {TITLE}"), "pages: 3");
}

#[test]
fn table_stays_on_its_page() {
    let other_table: Rows =
        &[&["Item", "Count", "Price"], &["Gear", "7", "9.00"], &["Axle", "2", "8.00"]];
    let pdf = build_pdf(&[Text(LETTER), Table(TABLE), Table(other_table), Text("The end.")]);
    let text = read_ok("a.pdf", pdf).text;
    let pages = split_pages(&text);
    assert!(!pages[0].contains('|'), "{text}");
    assert_eq!(list_nonempty_lines(pages[1])[2..], ["|Bolt|12|3.50|", "|Nut|40|1.25|"]);
    assert_eq!(list_nonempty_lines(pages[2])[2..], ["|Gear|7|9.00|", "|Axle|2|8.00|"]);
}

#[test]
fn letterhead_is_kept() {
    let body = "This line is part of the body of the letter.\n".repeat(12);
    let text = read_ok("a.pdf", build_text_pdf(&[&format!("ACME Ltd\n\n\n\n{body}")])).text;
    assert_contains!(text, "ACME Ltd");
}

#[test]
fn hyphenated_word_is_rejoined() {
    let text = "The warehouse of the company dis-\ntributes all of the pre- and post-war\nmodels.";
    let text = read_ok("a.pdf", build_text_pdf(&[text])).text;
    assert_contains!(text, "distributes", "pre- and post-war");
}

#[test]
fn short_text_beside_a_logo_is_read() {
    let content = "q 50 0 0 50 72 730 cm /Scan Do Q BT /F 11 Tf 72 700 Td (Receipt for ACME) Tj ET";
    assert_contains!(read_ok("a.pdf", build_pdf(&[Content(content)])).text, "Receipt for ACME");
}

#[test]
fn partly_scanned_pdf_names_the_pages_that_need_ocr() {
    let mut pages = [Text(LETTER); 20];
    for number in [2, 10, 11] {
        pages[number - 1] = Scan;
    }
    let reply = read_ok("a.pdf", build_pdf(&pages));
    assert_eq!(reply.text.matches("invoice for ACME").count(), 17);
    assert_contains!(reply.notices, "OCR is needed to read pages 2, 10-11.");
}

#[test]
fn table_of_contents_is_not_taken_for_garbled_text() {
    let entries = (1..40).map(|number| format!("Topic {} {number}", ". ".repeat(60)));
    let contents = Vec::from_iter(entries).join("\n");
    let reply = read_ok("a.pdf", build_text_pdf(&[&contents, LETTER]));
    assert_eq!(split_pages(&reply.text)[0].matches("Topic").count(), 39);
    assert!(!reply.notices.contains("OCR"), "{}", reply.notices);
}

#[test]
fn tightly_justified_line_keeps_its_spaces() {
    let sentence = "Thank you for your order of last week and for your prompt payment";
    let encode_word =
        |word: &str| String::from_iter(word.bytes().map(|byte| format!("{byte:04X}")));
    let words = Vec::from_iter(sentence.split(' ').map(encode_word)).join("> -170 <");
    let content = format!("BT /Cid 11 Tf 72 720 Td [<{words}>] TJ ET");
    assert_contains!(
        read_ok("a.pdf", build_pdf(&[Content(&content), Text(LETTER)])).text,
        sentence
    );
}

#[test]
fn compound_keeps_its_hyphen_at_a_line_break() {
    let text = "We signed a six-month contract, and we expect that the next six-\n\
        month period will bring both short- and long-term orders from a Third-\n\
        Party seller to each of our stores in the north of the country.";
    let converted = read_ok("a.pdf", build_text_pdf(&[text])).text;
    assert_contains!(converted, "six-month period", "short- and long-term", "Third-Party");
}

#[test]
fn existing_ocr_layer_is_read() {
    let reply = read_ok("a.pdf", build_pdf(&[ScanWithOcr(LETTER), Scan]));
    assert_eq!(split_pages(&reply.text), [LETTER, ""]);
    assert_contains!(reply.notices, "OCR is needed to read page 2.");
}

#[test]
fn empty_user_password_opens_an_encrypted_pdf() {
    let pdf = build_encrypted_pdf(&[Text(LETTER)], "");
    assert_contains!(read_ok("a.pdf", &pdf).text, "invoice for ACME");
    assert_contains!(call_on_file("file-info", "a.pdf", pdf).text, TITLE);
}

#[test]
fn unreadable_pdf_error_names_the_cause() {
    assert_contains!(read_error("a.pdf", build_pdf(&[Scan, Scan])), "scanned", "OCR");
    let encrypted = build_encrypted_pdf(&[Text(LETTER)], "secret");
    assert_contains!(read_error("a.pdf", &encrypted), "password");
    assert_contains!(call_on_file("file-info", "a.pdf", encrypted).full_text(), "password");
    assert_contains!(read_error("a.pdf", &build_text_pdf(&[LETTER])[..100]), "damaged");
    let bomb = build_pdf(&[Content(&" ".repeat(300 << 20))]);
    assert_contains!(read_error("a.pdf", bomb), "decompression bomb");
}
