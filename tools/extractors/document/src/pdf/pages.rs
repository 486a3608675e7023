//! Splits the Markdown of a whole PDF into its pages.

use pdf_inspector::{PdfError, PdfProcessResult};

#[derive(Default)]
pub struct Page {
    /// Starts at 1.
    pub number: u32,
    /// Without leading or trailing blank lines.
    pub markdown: String,
    /// Whether `pdf-inspector` recommends OCR, which it also does for many pages that have text.
    pub is_flagged: bool,
    ocr_reasons: Vec<String>,
    has_marker: bool,
}

impl Page {
    pub fn has_reason(&self, reason: &str) -> bool {
        self.ocr_reasons.iter().any(|candidate| candidate == reason)
    }
}

pub fn split_pages(bytes: &[u8], result: &PdfProcessResult) -> Result<Vec<Page>, PdfError> {
    let mut pages =
        Vec::from_iter((1..=result.page_count).map(|number| Page { number, ..Page::default() }));
    for &number in &result.pages_needing_ocr {
        pages[number as usize - 1].is_flagged = true;
    }
    for entry in &result.ocr_reasons_by_page {
        pages[entry.page as usize - 1].ocr_reasons.clone_from(&entry.reasons);
    }

    let mut index = 0;
    for line in result.markdown.as_deref().unwrap_or_default().split_inclusive('\n') {
        if let Some(marker_index) = parse_marker(line)
            && (index..pages.len()).contains(&marker_index)
        {
            index = marker_index;
            pages[index].has_marker = true;
        } else {
            pages[index].markdown += line;
        }
    }
    for page in &mut pages {
        page.markdown = page.markdown.trim().into();
    }
    separate_table_pages(bytes, &mut pages)?;
    Ok(pages)
}

/// Returns the index of the page that a marker line of `pdf-inspector` starts.
fn parse_marker(line: &str) -> Option<usize> {
    let number = line.trim().strip_prefix("<!-- Page ")?.strip_suffix(" -->")?;
    number.parse::<usize>().ok()?.checked_sub(1)
}

/// A page that has only tables gets no marker, so its tables end up on an earlier page. This
/// converts each affected run of pages again, one page at a time.
fn separate_table_pages(bytes: &[u8], pages: &mut [Page]) -> Result<(), PdfError> {
    let runs = pages.chunk_by_mut(|_, next| !next.has_marker);
    let runs = Vec::from_iter(runs.filter(|run| run.len() > 1 && run[0].markdown.ends_with('|')));
    if runs.is_empty() {
        return Ok(());
    }
    let indices =
        Vec::from_iter(runs.iter().flat_map(|run| run.iter()).map(|page| page.number - 1));
    let converted = pdf_inspector::extract_pages_markdown_mem(bytes, Some(&indices))?.pages;
    let mut remaining = converted.as_slice();
    for run in runs {
        let replacements = remaining.split_off(..run.len()).expect("one result for each index");
        // This conversion returns no text for a page that it finds unreliable, and a wrong page
        // number is better than lost text.
        let loses_text =
            replacements.iter().any(|page| page.needs_ocr && page.ocr_reason.is_some());
        let has_later_text = replacements[1..].iter().any(|page| !page.markdown.is_empty());
        if loses_text || !has_later_text {
            continue;
        }
        for (page, replacement) in run.iter_mut().zip(replacements) {
            page.markdown = replacement.markdown.trim().into();
        }
    }
    Ok(())
}
