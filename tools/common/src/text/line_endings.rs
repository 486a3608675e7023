//! Normalizes CRLF to LF for matching, and restores it in the replacement.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;
use std::{fmt, iter};

use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::Replacement;
use super::count_line_feeds;
use super::line_alignment::align_line_endings;

/// A text with each CRLF replaced by LF, and the mapping back to the original.
pub struct NormalizedText<'a> {
    original: &'a [u8],
    normalized: Cow<'a, [u8]>,
    /// The offset in `normalized` of each LF whose CR was removed, ascending.
    removed_cr_offsets: Vec<usize>,
    /// Whether normalization was disabled and `original` contains CRLF.
    retains_crlf: bool,
    /// Avoids rescanning a long line for each of its replacements.
    nearest_lf_cache: Cell<NearestLf>,
}

#[derive(Clone, Copy, Default)]
struct NearestLf {
    offset: Option<usize>,
    /// `offset` is the result for every query below this offset.
    valid_until: usize,
}

impl<'a> NormalizedText<'a> {
    /// Normalizes `original`, unless `query_has_cr`: such a query targets the line endings.
    pub fn new(original: &'a [u8], query_has_cr: bool) -> Self {
        let mut text = Self {
            original,
            normalized: original.into(),
            removed_cr_offsets: Vec::new(),
            retains_crlf: false,
            nearest_lf_cache: Cell::default(),
        };
        if query_has_cr {
            text.retains_crlf = memmem::find(original, b"\r\n").is_some();
        } else {
            text.remove_carriage_returns();
        }
        text
    }

    /// Allocates only if the text contains CRLF.
    fn remove_carriage_returns(&mut self) {
        let mut normalized = Vec::new();
        let mut copied_until = 0;
        for cr_offset in memmem::find_iter(self.original, b"\r\n") {
            normalized.reserve_exact(self.original.len() - normalized.len());
            normalized.extend(&self.original[copied_until..cr_offset]);
            self.removed_cr_offsets.push(normalized.len());
            copied_until = cr_offset + 1;
        }
        if !self.removed_cr_offsets.is_empty() {
            normalized.extend(&self.original[copied_until..]);
            self.normalized = normalized.into();
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.normalized
    }

    /// Converts `replacements` in the normalized text to replacements in the original.
    ///
    /// An unchanged line keeps its ending. Any other line gets the ending of the line that it
    /// replaces, or else of the nearest line. The ranges must be ascending and disjoint.
    pub fn map_replacements(
        &self,
        replacements: impl Iterator<Item = Replacement>,
    ) -> impl Iterator<Item = Replacement> {
        let mut replacements = replacements.peekable();
        iter::from_fn(move || {
            let mut replacement = replacements.next()?;
            let end = replacement.range.end;
            if replacements.peek().is_none_or(|next| next.range.start > end) {
                self.include_line_ending(&mut replacement);
            }
            Some(self.map_replacement(replacement.range, replacement.new_text))
        })
    }

    /// Extends a multi-line `replacement` over the LF that directly follows it, because that ending
    /// belongs to the last replaced line, which may not be the last new line.
    fn include_line_ending(&self, replacement: &mut Replacement) {
        let Replacement { range, new_text } = replacement;
        if self.removed_cr_offsets.is_empty() || self.normalized.get(range.end) != Some(&b'\n') {
            return;
        }
        if new_text.contains(&b'\n') || self.normalized[range.clone()].contains(&b'\n') {
            range.end += 1;
            new_text.push(b'\n');
        }
    }

    fn map_replacement(&self, range: Range<usize>, new_text: Vec<u8>) -> Replacement {
        let range = self.map_offset(range.start)..self.map_offset(range.end);
        // Replacing an explicit CR with a bare LF is a request to convert the line ending.
        let preserves_crlf =
            !self.removed_cr_offsets.is_empty() || (self.retains_crlf && new_text != b"\n");
        if !preserves_crlf || memchr(b'\n', &new_text).is_none() {
            return Replacement { range, new_text };
        }

        let is_after_cr = |offset: usize| self.original[..offset].ends_with(b"\r");
        let old_text = &self.original[range.clone()];
        let old_uses_crlf: Vec<bool> =
            memchr_iter(b'\n', old_text).map(|offset| is_after_cr(range.start + offset)).collect();
        let mut aligned_endings = Vec::new().into_iter();
        if old_uses_crlf.contains(&true) && old_uses_crlf.contains(&false) {
            aligned_endings = align_line_endings(old_text, &old_uses_crlf, &new_text).into_iter();
        }
        let nearest_is_crlf = self.find_nearest_lf(range.start).is_some_and(is_after_cr);
        // A leading LF that completes an existing CR must not get a second one.
        let mut completes_crlf = new_text.starts_with(b"\n") && is_after_cr(range.start);
        let new_text = convert_to_crlf(&new_text, || {
            let needs_cr = aligned_endings.next().unwrap_or(nearest_is_crlf) && !completes_crlf;
            completes_crlf = false;
            needs_cr
        });
        Replacement { range, new_text }
    }

    fn map_offset(&self, offset: usize) -> usize {
        offset + self.removed_cr_offsets.partition_point(|&lf_offset| lf_offset < offset)
    }

    /// Returns the offset of the first LF at or after `start` in the original, or else the last LF.
    fn find_nearest_lf(&self, start: usize) -> Option<usize> {
        let cached = self.nearest_lf_cache.get();
        if start < cached.valid_until {
            return cached.offset;
        }
        let nearest = match memchr(b'\n', &self.original[start..]) {
            Some(distance) => {
                NearestLf { offset: Some(start + distance), valid_until: start + distance + 1 }
            }
            None => NearestLf { offset: memrchr(b'\n', self.original), valid_until: usize::MAX },
        };
        self.nearest_lf_cache.set(nearest);
        nearest.offset
    }
}

/// The line endings that a text uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LineEndings {
    Lf,
    Crlf,
    Cr,
    Mixed,
}

impl LineEndings {
    /// Returns `None` if `text` has no line ending.
    pub fn detect(text: &[u8]) -> Option<Self> {
        let has_lf = memchr(b'\n', text).is_some();
        if memchr(b'\r', text).is_none() {
            return has_lf.then_some(Self::Lf);
        }
        if !has_lf {
            return Some(Self::Cr);
        }
        let crlf_count = memmem::find_iter(text, b"\r\n").count();
        if crlf_count == 0 {
            return Some(Self::Lf);
        }
        Some(if crlf_count == count_line_feeds(text) { Self::Crlf } else { Self::Mixed })
    }
}

impl fmt::Display for LineEndings {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Lf => "LF",
            Self::Crlf => "CRLF",
            Self::Cr => "CR",
            Self::Mixed => "a mix of LF and CRLF",
        })
    }
}

/// Converts each bare LF for which `needs_cr` returns true to CRLF. Calls `needs_cr` once for every
/// line break, in order, including those that are already CRLF.
pub fn convert_to_crlf(text: &[u8], mut needs_cr: impl FnMut() -> bool) -> Vec<u8> {
    let mut converted = Vec::with_capacity(text.len());
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        match line.strip_suffix(b"\n") {
            Some(content) if needs_cr() && !content.ends_with(b"\r") => {
                converted.extend(content);
                converted.extend(b"\r\n");
            }
            _ => converted.extend(line),
        }
    }
    converted
}

/// Returns the first line of `text`, without its LF or CRLF.
pub fn get_first_line(text: &[u8]) -> &[u8] {
    let line_end = memchr(b'\n', text).unwrap_or(text.len());
    text[..line_end].trim_suffix(b"\r")
}
