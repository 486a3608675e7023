//! Converts documents to Markdown with `anydoc` and its PDF library, `pdf-inspector`.
//!
//! The content selects the parser, not the extension. This crate adds what those libraries lack:
//! page, sheet and slide markers, partly scanned PDFs, metadata, and lower decompression limits.

mod compound;
mod markers;
mod office;
mod package;
mod pdf;
mod rtf;
mod warnings;

use std::io::{Read, Write};

use file_manager_sdk::extractor::{Format, FormatKind, Input, Output, Request, Summary};
use file_manager_sdk::prelude::*;

/// `dot` and `pot` are absent, because Graphviz and gettext use them for plain text.
const EXTENSIONS: &[&str] = &[
    "doc", "docm", "docx", "dotx", "epub", "odp", "ods", "odt", "otp", "ots", "ott", "pdf", "potx",
    "pps", "ppsm", "ppsx", "ppt", "pptm", "pptx", "rtf", "xls", "xlsb", "xlsm", "xlsx", "xltx",
];
/// A PDF header can start anywhere within this many bytes.
const HEAD_BYTES: u64 = 1024;

const ENCRYPTED: &str = "the document is encrypted, and needs a password";
const DAMAGED: &str = "the document is damaged";
const UNRECOGNIZED: &str = "the file is damaged, or is not a document in a supported format";

extractor!(extract, formats: list_formats);

fn list_formats() -> Vec<Format> {
    vec![Format::new(FormatKind::Document, EXTENSIONS)]
}

/// The result of a conversion.
struct Document {
    format_name: &'static str,
    markdown: String,
    remarks: Vec<String>,
}

/// What a document states about itself.
#[derive(Default)]
struct Properties {
    title: Option<String>,
    /// The number of pages or slides.
    page_count: Option<u32>,
}

enum Container {
    Pdf,
    /// A zip archive: Office Open XML, OpenDocument or EPUB.
    Package,
    /// An OLE compound file: the binary Office formats, and encrypted Office Open XML.
    Compound,
    Rtf,
    /// No known signature.
    Other,
}

fn extract(request: Request, input: Input, output: &mut Output) -> Result<Summary> {
    let mut head = Vec::new();
    input.clone().take(HEAD_BYTES).read_to_end(&mut head)?;
    let container = detect_container(&head);
    match request {
        Request::Text => {}
        Request::Metadata => return read_metadata(container, input),
        Request::Image(_) | Request::Entries => bail!("a document has only text and metadata"),
    }

    warnings::start_collecting();
    let document = match container {
        Container::Pdf => pdf::convert_pdf(&input.read_all()?)?,
        Container::Package => package::convert_package(input)?,
        Container::Compound => compound::convert_compound_file(input)?,
        Container::Rtf => rtf::convert_rtf(&input.read_all()?)?,
        Container::Other => bail!(UNRECOGNIZED),
    };
    output.write_all(document.markdown.as_bytes())?;
    let mut summary = Summary::new(document.format_name, "text/markdown");
    summary.remarks = document.remarks;
    if document.markdown.is_empty() {
        summary.remarks.push("The document has no text. Text in images needs OCR.".into());
    }
    summary.remarks.extend(warnings::format_remark());
    Ok(summary)
}

fn detect_container(head: &[u8]) -> Container {
    if head.starts_with(b"PK\x03\x04") {
        return Container::Package;
    }
    if head.starts_with(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1") {
        return Container::Compound;
    }
    if rtf::strip_preamble(head).starts_with(br"{\rtf") {
        return Container::Rtf;
    }
    if head.windows(5).any(|window| window == b"%PDF-") {
        return Container::Pdf;
    }
    Container::Other
}

fn read_metadata(container: Container, input: Input) -> Result<Summary> {
    let properties = match container {
        Container::Pdf => pdf::read_properties(&input.read_all()?)?,
        Container::Package => package::read_properties(input)?,
        Container::Compound => compound::read_properties(input)?,
        Container::Rtf => rtf::read_properties(input)?,
        Container::Other => Properties::default(),
    };
    let mut summary = Summary::new("document", "text/markdown");
    let title = properties.title.unwrap_or_default();
    let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
    if !title.is_empty() {
        summary.metadata.push(("title".into(), title));
    }
    if let Some(page_count @ 1..) = properties.page_count {
        summary.metadata.push(("pages".into(), page_count.to_string()));
    }
    Ok(summary)
}
