//! Accumulates the results for all files, and formats the reply.

use file_manager_common::format::{MAX_ECHO_BYTES, escape_path, truncate};
use file_manager_common::grep::Query;
use file_manager_common::pagination;
use file_manager_common::walk::SkippedEntries;
use file_manager_sdk::prelude::*;

use crate::statistics::MatchStatistics;

const MAX_EXAMPLE_COUNT: usize = 3;

#[derive(Default)]
pub struct Report {
    dry_run: bool,
    /// Shown only if no file changes.
    hints: String,
    match_count: usize,
    partial_word_count: usize,
    /// One `path: count` line for each changed file.
    file_lines: Vec<String>,
    examples: Vec<String>,
}

impl Report {
    pub fn new(dry_run: bool, hints: String) -> Self {
        Self { dry_run, hints, ..Self::default() }
    }

    pub fn add_changed_file(&mut self, path: &str, statistics: &MatchStatistics) {
        let display_path = escape_path(path);
        self.match_count += statistics.match_count;
        self.partial_word_count += statistics.partial_word_count;
        self.file_lines.push(format!("{display_path}: {}", statistics.match_count));
        if self.dry_run && self.examples.len() < MAX_EXAMPLE_COUNT {
            self.examples.push(format!("For example, in {display_path}: {}", statistics.example));
        }
    }

    pub fn add_unchanged_file(&mut self, statistics: &MatchStatistics) {
        // The query does match, so the hints about correcting it would mislead.
        if statistics.match_count > 0 {
            self.hints = " Its matches already equal the replacement.".into();
        }
    }

    pub fn into_reply(self, query: &Query, skipped: &SkippedEntries) -> Reply {
        let heading = self.format_heading(query);
        let mut lines = pagination::take_page(self.file_lines.iter().map(String::as_str));
        let omitted_count = self.file_lines.len() - lines.len();
        lines.insert(0, &heading);

        let mut remarks = self.examples;
        if self.partial_word_count > 0 && !query.regex {
            remarks.push(format!(
                "{} match(es) lie inside longer words, which whole_word would skip.",
                self.partial_word_count
            ));
        }
        remarks.extend(skipped.format_remark());
        if omitted_count > 0 {
            remarks.push(format!("{omitted_count} more file(s) are not listed."));
        }
        Reply::text(lines.join("\n")).remarks(remarks)
    }

    fn format_heading(&self, query: &Query) -> String {
        if self.match_count == 0 {
            let query = truncate(&query.query, MAX_ECHO_BYTES);
            return format!("Nothing to replace for \"{query}\".{}", self.hints);
        }
        let verb = if self.dry_run { "Would replace" } else { "Replaced" };
        format!("{verb} {} match(es) in {} file(s):", self.match_count, self.file_lines.len())
    }
}
