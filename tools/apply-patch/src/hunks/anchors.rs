//! Searches forward from a line, for the hunks of the `*** Begin Patch` format. Each search starts
//! where the previous hunk ended, so together they read the text about once.

use std::collections::HashMap;

use file_manager_common::format::{MAX_ECHO_BYTES, truncate};
use file_manager_sdk::prelude::*;
use memchr::memmem;

use super::Lines;
use crate::patch::Hunk;

pub struct ForwardSearch<'a> {
    lines: &'a Lines<'a>,
    /// The text with an LF before and after every line, so that a match covers whole lines.
    delimited_text: Vec<u8>,
    /// The last index of each line, keyed without its indentation.
    last_indices: HashMap<&'a [u8], usize>,
}

/// The part of the file in which a hunk is searched for.
pub struct Scope {
    /// The index of the last anchor, or else of the line after the previous hunk.
    pub start: usize,
    /// Whether an anchor occurs only once, so that the first match after it is the intended one.
    pub is_unique: bool,
}

impl<'a> ForwardSearch<'a> {
    pub fn new(lines: &'a Lines<'a>) -> Self {
        Self {
            lines,
            delimited_text: [b"\n", lines.text.trim_suffix(b"\n"), b"\n"].concat(),
            last_indices: lines.iter().map(<[u8]>::trim_ascii).zip(0..).collect(),
        }
    }

    pub fn find_scope(&self, anchors: &[&str], start: usize) -> Result<Scope> {
        let mut scope = Scope { start, is_unique: false };
        for anchor in anchors {
            let Some(&last_index) = self.last_indices.get(anchor.as_bytes()) else {
                bail!("no line equals its `@@` line {:?}.", truncate(anchor, MAX_ECHO_BYTES));
            };
            let is_anchor =
                |&index: &usize| self.lines.get_line(index).trim_ascii() == anchor.as_bytes();
            // An anchor before `start` repeats that of an earlier hunk in the same block.
            let Some(index) = (scope.start..=last_index).find(is_anchor) else { continue };
            scope.start = index;
            scope.is_unique |= index == last_index;
        }
        Ok(scope)
    }

    /// Returns the index of the first occurrence of the old lines of `hunk` at or after `start`.
    pub fn find_hunk(&self, hunk: &Hunk, start: usize) -> Option<usize> {
        let mut pattern = String::from("\n");
        pattern.extend(hunk.iter_old_lines().flat_map(|line| [line, "\n"]));
        // The offset of a line in the text is that of the LF before it in `delimited_text`.
        let start_offset = self.lines.offsets[start];
        let distance = memmem::find(&self.delimited_text[start_offset..], pattern.as_bytes())?;
        self.lines.offsets.binary_search(&(start_offset + distance)).ok()
    }
}
