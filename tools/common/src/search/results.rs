//! The hits of one job and of one page.

use file_manager_sdk::prelude::*;

use super::cursor::PageCursor;
use super::{FilePosition, SearchCursor};
use crate::pagination;
use crate::text::EncodingGuesses;
use crate::walk::{DirectoryChunk, Entry, SkippedEntries};

/// One line of the reply.
pub struct Hit<'a> {
    /// Concatenated to form the line.
    pub line_parts: &'a [&'a str],
    /// False for a context line.
    pub counts_toward_limit: bool,
    /// With `file_position`, the cursor for a page that ends with this hit.
    pub path: &'a str,
    pub file_position: Option<FilePosition>,
}

/// Hits packed into shared buffers. An allocation per hit would dominate a long listing's run time.
#[derive(Default, Serialize, Deserialize)]
pub struct HitList {
    /// The line of each hit, terminated by LF.
    lines: String,
    /// The path of each hit, without separators.
    paths: String,
    records: Vec<HitRecord>,
}

/// The metadata of one hit, and its length in each buffer of the [`HitList`].
#[derive(Clone, Copy, Serialize, Deserialize)]
struct HitRecord {
    line_bytes: usize,
    path_bytes: usize,
    counts_toward_limit: bool,
    file_position: Option<FilePosition>,
}

impl HitList {
    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// The lines of all hits, separated by LF.
    pub fn as_text(&self) -> &str {
        self.lines.strip_suffix('\n').unwrap_or_default()
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let mut end = 0;
        self.records.iter().map(move |record| {
            let start = end;
            end += record.path_bytes;
            &self.paths[start..end]
        })
    }

    /// Returns the cursor that resumes after the last hit.
    pub(super) fn build_cursor(&self) -> Option<SearchCursor> {
        let last = self.records.last()?;
        let path = self.paths[self.paths.len() - last.path_bytes..].into();
        Some(SearchCursor { path, file_position: last.file_position })
    }

    fn push(&mut self, hit: Hit) -> HitRecord {
        let line_start = self.lines.len();
        self.lines.extend(hit.line_parts.iter().copied().filter(|part| !part.is_empty()));
        self.lines.push('\n');
        self.paths.push_str(hit.path);
        let record = HitRecord {
            line_bytes: self.lines.len() - line_start,
            path_bytes: hit.path.len(),
            counts_toward_limit: hit.counts_toward_limit,
            file_position: hit.file_position,
        };
        self.records.push(record);
        record
    }

    /// Appends the first `hit_count` hits of `other`.
    pub(super) fn extend_from_prefix(&mut self, other: &Self, hit_count: usize) {
        let records = &other.records[..hit_count];
        let line_bytes = records.iter().map(|record| record.line_bytes).sum();
        let path_bytes = records.iter().map(|record| record.path_bytes).sum();
        self.lines += &other.lines[..line_bytes];
        self.paths += &other.paths[..path_bytes];
        self.records.extend_from_slice(records);
    }
}

/// The remaining capacity of a page. A negative field means that a hit did not fit.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct PageBudget {
    hit_count: i64,
    bytes: i64,
    /// The part of the page that is reserved for the cursor of the longest path so far.
    cursor_bytes: usize,
}

impl PageBudget {
    pub const UNLIMITED: Self = Self { hit_count: i64::MAX, bytes: i64::MAX, cursor_bytes: 0 };

    pub fn new(max_hit_count: u32) -> Self {
        Self {
            hit_count: max_hit_count.into(),
            bytes: pagination::get_list_budget() as i64,
            cursor_bytes: 0,
        }
    }

    pub fn is_unlimited(self) -> bool {
        self.bytes == i64::MAX
    }

    pub fn is_exceeded(self) -> bool {
        self.hit_count < 0 || self.bytes < 0
    }

    /// Deducts `hits` up to and including the first that does not fit. Returns how many fit.
    pub fn deduct_hits(&mut self, hits: &HitList) -> usize {
        for (index, record) in hits.records.iter().enumerate() {
            self.deduct_record(record);
            if self.is_exceeded() {
                return index;
            }
        }
        hits.len()
    }

    fn deduct_record(&mut self, record: &HitRecord) {
        self.hit_count -= i64::from(record.counts_toward_limit);
        let cursor_bytes = self.cursor_bytes.max(pagination::get_cursor_bytes(record.path_bytes));
        self.bytes -= (record.line_bytes + cursor_bytes - self.cursor_bytes) as i64;
        self.cursor_bytes = cursor_bytes;
    }
}

/// The output of one job.
#[derive(Serialize, Deserialize)]
pub struct JobResult {
    pub(super) hits: HitList,
    /// Starts as a whole page, because a job does not know what earlier jobs have found.
    budget: PageBudget,
    pub(crate) skipped: SkippedEntries,
    pub(crate) guesses: EncodingGuesses,
    /// The work done so far. One unit is about the cost of listing one entry.
    pub(crate) cost: u64,
    pub(super) visited_count: u64,
    pub(super) has_visited_file: bool,
    /// Set if the deadline expired during the job.
    pub(crate) timeout_cursor: Option<SearchCursor>,
    /// The walker's stack at the end of the job.
    pub(super) unvisited_chunks: Vec<DirectoryChunk>,
}

impl JobResult {
    pub(super) fn new(budget: PageBudget) -> Self {
        Self {
            hits: HitList::default(),
            budget,
            skipped: SkippedEntries::default(),
            guesses: EncodingGuesses::default(),
            cost: 0,
            visited_count: 0,
            has_visited_file: false,
            timeout_cursor: None,
            unvisited_chunks: Vec::new(),
        }
    }

    pub fn add_hit(&mut self, hit: Hit) {
        let record = self.hits.push(hit);
        self.budget.deduct_record(&record);
    }

    /// Adds the only hit for `entry`.
    pub fn add_entry_hit(&mut self, entry: &Entry, line_parts: &[&str]) {
        let path = entry.path;
        self.add_hit(Hit { line_parts, counts_toward_limit: true, path, file_position: None });
    }

    /// Whether this job alone has found more than a page, so that further hits would be discarded.
    pub fn exceeds_page(&self) -> bool {
        self.budget.is_exceeded()
    }
}

/// The result of a search.
#[derive(Default)]
pub struct SearchPage {
    pub hits: HitList,
    pub skipped: SkippedEntries,
    pub guesses: EncodingGuesses,
    /// `None` if the search is complete.
    pub next_cursor: Option<SearchCursor>,
    pub(super) timed_out: bool,
    /// The whole walk visited no regular file.
    pub(crate) has_visited_no_file: bool,
}

impl SearchPage {
    /// Builds a reply of `text`, with remarks for the skipped entries and the next cursor.
    pub fn into_reply(self, text: String) -> Result<Reply> {
        Ok(Reply::text(text).remarks(self.into_remarks()?))
    }

    pub(crate) fn into_remarks(self) -> Result<Vec<String>> {
        let mut remarks = Vec::from_iter(self.skipped.format_remark());
        remarks.extend(self.guesses.format_remark("set encoding"));
        if let Some(cursor) = self.next_cursor {
            let reason = if self.timed_out { "The search timed out." } else { "There are more." };
            remarks.push(pagination::format_continuation(reason, &PageCursor::new(cursor))?);
        }
        Ok(remarks)
    }
}
