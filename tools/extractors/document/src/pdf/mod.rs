//! Converts a PDF, and reports the pages whose text cannot be read.

mod hyphenation;
mod pages;
mod word_gaps;

use file_manager_sdk::prelude::*;
use pdf_inspector::{
    DetectionConfig, MarkdownOptions, OCR_REASON_INVISIBLE_TEXT_LAYER, OCR_REASON_NO_TEXT,
    OCR_REASON_SCANNED, OCR_REASON_SUSPECTED_GARBLED_TEXT, PdfError, PdfOptions, PdfProcessResult,
    PdfType, ScanStrategy,
};

use self::hyphenation::join_hyphenated_words;
use self::pages::{Page, split_pages};
use self::word_gaps::{count_joined_runs, reset_space_widths};
use crate::markers::format_marker;
use crate::{DAMAGED, Document, ENCRYPTED, Properties, warnings};

/// A rectangle in points that contains any page.
const WHOLE_PAGE: [f32; 4] = [-1e5, -1e5, 1e5, 1e5];
/// A scanned page with less text than this has only a stamp or a page number.
const MIN_TEXT_PAGE_BYTES: usize = 100;
const MAX_PAGE_CONTENT_BYTES: usize = 64 << 20;

pub fn read_properties(bytes: &[u8]) -> Result<Properties> {
    let metadata = lopdf::Document::load_metadata_mem(bytes);
    let metadata = metadata.map_err(|error| explain_error(error.into()))?;
    ensure!(!metadata.encrypted || metadata.page_count > 0, ENCRYPTED);
    Ok(Properties { title: metadata.title, page_count: Some(metadata.page_count) })
}

pub fn convert_pdf(bytes: &[u8]) -> Result<Document> {
    let document = convert_pages(bytes)?;
    let joined_count = count_joined_runs(&document.markdown);
    if joined_count > 0
        && let Some(copy) = reset_space_widths(bytes)
        && let Ok(retried) = convert_pages(&copy)
        && count_joined_runs(&retried.markdown) < joined_count
    {
        return Ok(retried);
    }
    Ok(document)
}

fn convert_pages(bytes: &[u8]) -> Result<Document> {
    let result = process_pdf(bytes)?;
    let mut pages = split_pages(bytes, &result).map_err(explain_error)?;
    read_dropped_pages(bytes, &mut pages)?;

    let unreadable_pages = list_numbers(&pages, needs_ocr);
    if pages.iter().all(|page| page.markdown.is_empty()) {
        if let Some(warnings) = warnings::join_warnings() {
            bail!("{DAMAGED}, or is a decompression bomb: {warnings}");
        }
        check_page_contents(bytes)?;
        ensure!(
            unreadable_pages.is_empty(),
            "the PDF has no readable text: it is scanned or its fonts cannot be decoded, so it \
             needs OCR (pages: {})",
            pages.len()
        );
    }
    let mut remarks = Vec::new();
    if !unreadable_pages.is_empty() {
        remarks.push(format!("OCR is needed to read {}.", format_page_list(&unreadable_pages)));
    }
    let garbled_pages = list_numbers(&pages, is_garbled);
    if !garbled_pages.is_empty() {
        let page_list = format_page_list(&garbled_pages);
        remarks
            .push(format!("Fonts without a Unicode mapping may garble the text of {page_list}."));
    }
    Ok(Document {
        format_name: "PDF",
        markdown: join_hyphenated_words(&join_pages(&pages)),
        remarks,
    })
}

/// Converts the whole document at once, because only that uses the structure of a tagged PDF.
fn process_pdf(bytes: &[u8]) -> Result<PdfProcessResult> {
    let markdown = MarkdownOptions {
        include_page_numbers: true,
        // The heuristic would also remove a letterhead, or the number of each invoice in a batch.
        strip_headers_footers: false,
        fix_hyphenation: false,
        ..MarkdownOptions::default()
    };
    let detection = DetectionConfig { strategy: ScanStrategy::Full, ..DetectionConfig::default() };
    let mut options = PdfOptions::new().markdown(markdown).detection(detection);
    let process = |options| {
        pdf_inspector::process_pdf_mem_with_options(bytes, options).map_err(explain_error)
    };
    let mut result = process(options.clone())?;
    if result.pdf_type == PdfType::ImageBased {
        // No text was extracted, although a short letter with a logo is also of this type.
        options.detection.text_page_ratio_threshold = 0.0;
        result.markdown = process(options)?.markdown;
    }
    Ok(result)
}

/// `pdf-inspector` takes a page whose content it cannot decompress for a scan.
fn check_page_contents(bytes: &[u8]) -> Result<()> {
    let document = lopdf::Document::load_mem(bytes).map_err(|error| explain_error(error.into()))?;
    for (number, id) in document.get_pages() {
        if let Err(error) = document.get_page_content_with_limit(id, MAX_PAGE_CONTENT_BYTES) {
            bail!("{DAMAGED}, or is a decompression bomb: page {number}: {error}");
        }
    }
    Ok(())
}

/// Fills in the pages that have text but no Markdown: scans that OCR software has given invisible
/// text, and tables of contents.
fn read_dropped_pages(bytes: &[u8], pages: &mut [Page]) -> Result<()> {
    let may_have_text = |page: &Page| {
        page.has_reason(OCR_REASON_INVISIBLE_TEXT_LAYER) || !page.has_reason(OCR_REASON_SCANNED)
    };
    let numbers = list_numbers(pages, |page| {
        page.markdown.is_empty() && needs_ocr(page) && may_have_text(page)
    });
    if numbers.is_empty() {
        return Ok(());
    }
    let regions = Vec::from_iter(numbers.iter().map(|number| (number - 1, vec![WHOLE_PAGE])));
    let results = pdf_inspector::extract_text_in_regions_mem(bytes, &regions);
    for result in results.map_err(explain_error)? {
        let regions = result
            .regions
            .iter()
            .filter(|region| !region.needs_ocr || has_dot_leaders(&region.text));
        let lines = regions.flat_map(|region| region.text.lines());
        let lines = lines.map(remove_image_placeholder).filter(|line| !line.trim().is_empty());
        pages[result.page as usize].markdown = Vec::from_iter(lines).join("\n");
    }
    Ok(())
}

/// Removes the `[Image: NAME]` that stands for the scan itself.
fn remove_image_placeholder(line: &str) -> String {
    let Some((before, rest)) = line.split_once("[Image: ") else { return line.into() };
    let after = rest.split_once(']').map_or("", |(_, after)| after);
    format!("{before}{after}").trim().into()
}

fn needs_ocr(page: &Page) -> bool {
    if page.markdown.is_empty() {
        return page.is_flagged && !page.has_reason(OCR_REASON_NO_TEXT);
    }
    let is_scan =
        page.has_reason(OCR_REASON_SCANNED) || page.has_reason(OCR_REASON_INVISIBLE_TEXT_LAYER);
    is_scan && page.markdown.len() < MIN_TEXT_PAGE_BYTES
}

fn is_garbled(page: &Page) -> bool {
    let is_table_of_contents = page.markdown.contains('\t') || has_dot_leaders(&page.markdown);
    page.has_reason(OCR_REASON_SUSPECTED_GARBLED_TEXT)
        && !page.markdown.is_empty()
        && !is_table_of_contents
}

/// `pdf-inspector` takes the dot leaders of a table of contents for garbled text.
fn has_dot_leaders(text: &str) -> bool {
    text.contains("....") || text.contains(". . . .")
}

fn list_numbers(pages: &[Page], predicate: impl Fn(&Page) -> bool) -> Vec<u32> {
    pages.iter().filter(|page| predicate(page)).map(|page| page.number).collect()
}

/// Formats ascending numbers as `page 2` or `pages 2, 5-7`.
fn format_page_list(numbers: &[u32]) -> String {
    let format_run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs = numbers.chunk_by(|previous, next| previous + 1 == *next).map(format_run);
    let noun = if numbers.len() == 1 { "page" } else { "pages" };
    format!("{noun} {}", Vec::from_iter(runs).join(", "))
}

/// A single page needs no marker.
fn join_pages(pages: &[Page]) -> String {
    let mut blocks = Vec::new();
    for page in pages {
        if pages.len() > 1 {
            blocks.push(format_marker("page", page.number) + "\n");
        }
        if !page.markdown.is_empty() {
            blocks.push(page.markdown.clone() + "\n");
        }
    }
    blocks.join("\n")
}

fn explain_error(error: PdfError) -> anyhow::Error {
    match error {
        PdfError::Encrypted => anyhow::anyhow!(ENCRYPTED),
        error => anyhow::anyhow!("{DAMAGED}: {error}"),
    }
}
