//! Formats a unified diff. Only the lines between the first and the last change are diffed.

use std::fmt::Write;
use std::ops::Range;
use std::time::{Duration, Instant};

use file_manager_common::format::truncate;
use file_manager_common::text::get_first_line;
use memchr::arch::all::is_equal;
use memchr::{memchr_iter, memrchr_iter};
use similar::algorithms::{Capture, Replace, myers};
use similar::{DiffOp, DiffTag, group_diff_ops};

const CONTEXT_LINE_COUNT: usize = 3;
const MAX_LINE_BYTES: usize = 2000;

/// Holds the marker of a line, a `No newline` note and the header of the next hunk.
const LINE_OVERHEAD_BYTES: usize = 100;
const COMPARISON_CHUNK_BYTES: usize = 1024;

/// Bounds the input of the diff algorithm. A reply can show far fewer lines.
const MAX_LINE_COUNT: usize = 200_000;

/// After this timeout the diff is still correct, but no longer minimal.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Diff {
    pub text: String,
    /// Whether lines, or parts of lines, were omitted.
    pub is_truncated: bool,
}

/// Formats the diff from `old` to `new` in at most `max_bytes`.
pub fn format_unified_diff(path: &str, old: &[u8], new: &[u8], max_bytes: usize) -> Diff {
    let margins = find_unchanged_margins(old, new);
    let first_line_number = 1 + memchr_iter(b'\n', &old[..margins.prefix_bytes]).count();
    let old_lines = margins.split_inner_lines(old);
    let new_lines = margins.split_inner_lines(new);

    let mut diff = Diff {
        text: format!("--- {path}\n+++ {path}\n"),
        is_truncated: old_lines.len().max(new_lines.len()) == MAX_LINE_COUNT,
    };
    for hunk in compute_hunks(&old_lines, &new_lines) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        let old_range = first.old_range().start..last.old_range().end;
        let new_range = first.new_range().start..last.new_range().end;
        _ = writeln!(
            diff.text,
            "@@ -{} +{} @@",
            format_hunk_range(old_range, first_line_number),
            format_hunk_range(new_range, first_line_number)
        );
        for operation in hunk {
            let (tag, old_range, new_range) = operation.as_tag_tuple();
            let fits = if tag == DiffTag::Equal {
                diff.push_lines(' ', &old_lines[old_range], max_bytes)
            } else {
                diff.push_lines('-', &old_lines[old_range], max_bytes)
                    && diff.push_lines('+', &new_lines[new_range], max_bytes)
            };
            if !fits {
                diff.is_truncated = true;
                return diff;
            }
        }
    }
    diff
}

impl Diff {
    /// Appends the diff of another file, or omits it if the total would exceed `max_bytes`.
    pub fn append(&mut self, other: Self, max_bytes: usize) {
        if !self.text.is_empty() && self.text.len() + other.text.len() > max_bytes {
            self.is_truncated = true;
            return;
        }
        self.text += &other.text;
        self.is_truncated |= other.is_truncated;
    }

    /// Appends each line after `marker`. Returns false if it stopped because of `max_bytes`.
    fn push_lines(&mut self, marker: char, lines: &[&[u8]], max_bytes: usize) -> bool {
        for line in lines {
            // One extra character shows whether the line exceeds the limit.
            let content =
                get_first_line(&line[..line.len().min(MAX_LINE_BYTES + char::MAX_LEN_UTF8)]);
            self.is_truncated |= content.len() > MAX_LINE_BYTES;
            let content = String::from_utf8_lossy(content);
            let content = truncate(&content, MAX_LINE_BYTES);
            if self.text.len() + content.len() + LINE_OVERHEAD_BYTES > max_bytes {
                return false;
            }
            _ = writeln!(self.text, "{marker}{content}");
            if !line.ends_with(b"\n") {
                self.text += "\\ No newline at end of file\n";
            }
        }
        true
    }
}

fn compute_hunks(old: &[&[u8]], new: &[&[u8]]) -> Vec<Vec<DiffOp>> {
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let mut hook = Replace::new(Capture::new());
    let Ok(()) = myers::diff_deadline(&mut hook, old, 0..old.len(), new, 0..new.len(), deadline);
    group_diff_ops(hook.into_inner().into_ops(), CONTEXT_LINE_COUNT)
}

/// Formats `start,count`. By convention, an empty range starts at the line before it.
fn format_hunk_range(range: Range<usize>, first_line_number: usize) -> String {
    let start = first_line_number + range.start - usize::from(range.is_empty());
    format!("{start},{}", range.len())
}

/// The whole lines at each end that are equal in both texts and are not needed as context.
struct Margins {
    prefix_bytes: usize,
    suffix_bytes: usize,
}

impl Margins {
    fn split_inner_lines<'a>(&self, text: &'a [u8]) -> Vec<&'a [u8]> {
        let inner = &text[self.prefix_bytes..text.len() - self.suffix_bytes];
        inner.split_inclusive(|&byte| byte == b'\n').take(MAX_LINE_COUNT).collect()
    }
}

fn find_unchanged_margins(old: &[u8], new: &[u8]) -> Margins {
    let common_prefix = count_equal_bytes(
        old.chunks(COMPARISON_CHUNK_BYTES),
        new.chunks(COMPARISON_CHUNK_BYTES),
        |old, new| old.iter().zip(new).position(|(left, right)| left != right),
    );
    let common_suffix = count_equal_bytes(
        old[common_prefix..].rchunks(COMPARISON_CHUNK_BYTES),
        new[common_prefix..].rchunks(COMPARISON_CHUNK_BYTES),
        |old, new| old.iter().rev().zip(new.iter().rev()).position(|(left, right)| left != right),
    );
    let lf_before_context = memrchr_iter(b'\n', &old[..common_prefix]).nth(CONTEXT_LINE_COUNT);
    let lf_after_context =
        memchr_iter(b'\n', &old[old.len() - common_suffix..]).nth(CONTEXT_LINE_COUNT);
    Margins {
        prefix_bytes: lf_before_context.map_or(0, |offset| offset + 1),
        suffix_bytes: lf_after_context.map_or(0, |offset| common_suffix - offset - 1),
    }
}

/// Counts the bytes before the first difference. Calls the slower, bytewise `find_difference` only
/// for the first pair of chunks that differ.
fn count_equal_bytes<'a>(
    old_chunks: impl Iterator<Item = &'a [u8]>,
    new_chunks: impl Iterator<Item = &'a [u8]>,
    find_difference: impl Fn(&[u8], &[u8]) -> Option<usize>,
) -> usize {
    let mut equal_bytes = 0;
    for (old, new) in old_chunks.zip(new_chunks) {
        if !is_equal(old, new) {
            return equal_bytes + find_difference(old, new).unwrap_or(old.len().min(new.len()));
        }
        equal_bytes += old.len();
    }
    equal_bytes
}
