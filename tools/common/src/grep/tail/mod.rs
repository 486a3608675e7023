//! Finds the last matches of one file, reading it backwards from its end.
//!
//! `blocks` reads and matches the lines, and `collector` selects those of one page. A later page
//! continues towards the start of the file.

mod blocks;
mod collector;

use file_manager_sdk::prelude::*;

use self::blocks::ReverseScanner;
use self::collector::{Collector, Progress, TailLine};
use super::{ContextSize, Matcher};
use crate::documents::{OpenOptions, PartIndex, describe_omissions};
use crate::format::escape_path;
use crate::pagination::{self, InvalidCursor};
use crate::search::{Deadline, FilePosition, PageCursor, SearchCursor};
use crate::text::{Encoding, MAX_LINE_BYTES, TextReader};

/// Absolute line numbers require reading the whole file, which takes milliseconds up to this size.
const MAX_NUMBERED_FILE_BYTES: u64 = 64 << 20;

pub struct TailSearch<'a> {
    pub matcher: &'a Matcher,
    pub path: &'a str,
    /// The number of matches to find, on all pages together.
    pub match_count: u32,
    /// The maximum number of matches on one page.
    pub limit: u32,
    pub context: ContextSize,
    pub encoding: Option<Encoding>,
}

pub struct TailPage {
    /// In file order. Empty if there is no match.
    pub text: String,
    pub remarks: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct TailCursor {
    progress: Progress,
    /// Detects a change of the file other than an append.
    file: PageCursor,
}

impl TailSearch<'_> {
    /// Fails if the file is unreadable or binary, or has changed since `cursor` was returned.
    pub fn run(&self, cursor: Option<&str>) -> Result<TailPage> {
        let options = OpenOptions { raw: false, encoding: self.encoding };
        let original = TextReader::open(self.path)?;
        let kind = options.select_format(&original);
        let reader = options.open_text(original, kind)?.reader;
        if let Some(cause) = reader.find_binary_cause() {
            bail!("{} is a binary file, so it cannot be searched. {cause}", escape_path(self.path));
        }
        let size = reader.read_size()?;
        let start = self.resolve_start(cursor, size)?;
        let deadline = Deadline::from_budget();
        let mut scanner = ReverseScanner::new(&reader, self.matcher, start.offset);
        let parts = PartIndex::build(&reader)?;
        let mut collector = Collector::new(self, start, parts.get_max_prefix_bytes());
        let mut timed_out = false;
        while !collector.is_finished() && !scanner.is_exhausted() && !timed_out {
            scanner.scan_block(&mut collector)?;
            timed_out = deadline.is_expired();
        }

        let has_absolute_numbers = size <= MAX_NUMBERED_FILE_BYTES;
        let text = self.format_lines(&collector.lines, &reader, &parts, has_absolute_numbers)?;
        let mut remarks = Vec::from_iter(reader.format_encoding_remark());
        remarks.extend(describe_omissions(&reader));
        if !has_absolute_numbers && !text.is_empty() {
            remarks.push(
                "The file is large, so line numbers count from its end: -1 is the last line."
                    .into(),
            );
        }
        if scanner.skipped_line_count > 0 {
            let count = scanner.skipped_line_count;
            remarks.push(format!("Skipped {count} line(s) of over {} MiB.", MAX_LINE_BYTES >> 20));
        }
        if collector.is_full {
            remarks.push(self.format_continuation("There are earlier lines.", collector.reported)?);
        } else if !collector.is_finished() && !scanner.is_exhausted() {
            let progress = collector.get_resume_progress(scanner.offset);
            remarks.push(self.format_continuation("The search timed out.", progress)?);
        }
        Ok(TailPage { text, remarks })
    }

    fn resolve_start(&self, cursor: Option<&str>, size: u64) -> Result<Progress> {
        let Some(TailCursor { progress, file }) = pagination::decode_cursor(cursor)? else {
            return Ok(Progress::new(size, self.match_count));
        };
        ensure!(file.position.path == self.path, InvalidCursor);
        file.check_file_unchanged()?;
        ensure!(progress.offset <= size, InvalidCursor);
        Ok(progress)
    }

    fn format_continuation(&self, reason: &str, progress: Progress) -> Result<String> {
        let position =
            FilePosition { offset: progress.offset, line_number: 0, last_reported_line: 0 };
        let cursor = SearchCursor { path: self.path.into(), file_position: Some(position) };
        pagination::format_continuation(
            reason,
            &TailCursor { progress, file: PageCursor::new(cursor) },
        )
    }

    /// `lines` are in reverse file order.
    fn format_lines(
        &self,
        lines: &[TailLine],
        reader: &TextReader,
        parts: &PartIndex,
        has_absolute_numbers: bool,
    ) -> Result<String> {
        let Some(earliest) = lines.last() else { return Ok(String::new()) };
        // The number of the line after the last one of the file.
        let mut end_number = 0;
        if has_absolute_numbers {
            end_number = reader.compute_line_number(earliest.range.start)? + earliest.distance;
        }
        let path = escape_path(self.path);
        let format_line = |line: &TailLine| {
            let separator = line.kind.get_separator();
            let number = end_number.wrapping_sub(line.distance).cast_signed();
            let prefix = parts.get_prefix(number.max(0).cast_unsigned());
            format!("{path}{separator}{number}{separator}{prefix}{}", line.text)
        };
        Ok(Vec::from_iter(lines.iter().rev().map(format_line)).join("\n"))
    }
}
