//! Restores the spaces in tightly justified lines, as XeTeX and LuaTeX set them.
//!
//! `pdf-inspector` derives the smallest gap between words from the width of a font's glyph 32. In a
//! CID font that is any glyph, and a wide one makes it join the words of such a line.

use lopdf::{Dictionary, Document, Object};

/// Longer than nearly every word.
const MIN_JOINED_LETTER_COUNT: usize = 32;
const MAX_COPIED_BYTES: usize = 32 << 20;
const ASSUMED_SPACE_CID: i64 = 32;
/// In thousandths of the font size.
const TYPICAL_SPACE_WIDTH: i64 = 250;

pub fn count_joined_runs(markdown: &str) -> usize {
    let runs = markdown.as_bytes().split(|byte| !byte.is_ascii_alphabetic());
    runs.filter(|run| run.len() >= MIN_JOINED_LETTER_COUNT).count()
}

/// Returns a copy of the PDF in which glyph 32 of each CID font is as wide as a space, or `None` if
/// it has no such font or is too large to hold several times.
pub fn reset_space_widths(bytes: &[u8]) -> Option<Vec<u8>> {
    if bytes.len() > MAX_COPIED_BYTES {
        return None;
    }
    let mut document = Document::load_mem(bytes).ok()?;
    let mut updates = Vec::new();
    for (&id, object) in &document.objects {
        if let Ok(font) = object.as_dict()
            && let Some(mut widths) = get_cid_widths(font, &document)
        {
            // A later entry overrides an earlier one.
            widths.extend([ASSUMED_SPACE_CID.into(), vec![TYPICAL_SPACE_WIDTH.into()].into()]);
            updates.push((id, widths));
        }
    }
    if updates.is_empty() {
        return None;
    }
    for (id, widths) in updates {
        document.get_dictionary_mut(id).ok()?.set("W", widths);
    }
    let mut copy = Vec::with_capacity(bytes.len());
    document.save_to(&mut copy).ok()?;
    Some(copy)
}

fn get_cid_widths(font: &Dictionary, document: &Document) -> Option<Vec<Object>> {
    if !font.get(b"Subtype").ok()?.as_name().ok()?.starts_with(b"CIDFontType") {
        return None;
    }
    font.get_deref(b"W", document).ok()?.as_array().ok().cloned()
}
