//! Chooses the line endings of a replacement for lines that end in both LF and CRLF.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use similar::DiffTag;
use similar::algorithms::{Capture, Replace, myers};

use super::get_first_line;

/// After this timeout the alignment is still valid, but no longer minimal.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// Returns, for each line of `new_text` that has an ending, whether that should be CRLF.
///
/// An unchanged or moved line keeps its ending from `old_text`. Any other line gets the ending of
/// the line that it replaces or precedes. `old_uses_crlf` has one item for each LF in `old_text`,
/// and must not be empty.
pub fn align_line_endings(old_text: &[u8], old_uses_crlf: &[bool], new_text: &[u8]) -> Vec<bool> {
    let old_lines = split_terminated_lines(old_text);
    let new_lines = split_terminated_lines(new_text);
    let mut hook = Replace::new(Capture::new());
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let Ok(()) = myers::diff_deadline(
        &mut hook,
        &old_lines,
        0..old_lines.len(),
        &new_lines,
        0..new_lines.len(),
        deadline,
    );
    let operations = hook.into_inner().into_ops();

    let mut removed_line_indices = BTreeMap::new();
    for operation in operations.iter().filter(|operation| operation.tag() != DiffTag::Equal) {
        removed_line_indices.extend(operation.old_range().map(|index| (old_lines[index], index)));
    }
    let mut uses_crlf = Vec::with_capacity(new_lines.len());
    for operation in &operations {
        let old_range = operation.old_range();
        let last_index = old_range.end.saturating_sub(1).max(old_range.start);
        for (distance, line) in new_lines[operation.new_range()].iter().enumerate() {
            let mut old_index = last_index.min(old_range.start + distance);
            if operation.tag() != DiffTag::Equal
                && let Some(&moved_index) = removed_line_indices.get(line)
            {
                old_index = moved_index;
            }
            uses_crlf.push(old_uses_crlf[old_index.min(old_uses_crlf.len() - 1)]);
        }
    }
    uses_crlf
}

fn split_terminated_lines(text: &[u8]) -> Vec<&[u8]> {
    let lines = text.split_inclusive(|&byte| byte == b'\n');
    lines.filter(|line| line.ends_with(b"\n")).map(get_first_line).collect()
}
