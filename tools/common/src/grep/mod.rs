//! Searches file contents, for `search-content` and `replace-text`.
//!
//! A [`Matcher`] finds the matching lines in a block of text. The `searcher` reads the blocks of a
//! file, and a `sink` turns the matches into output. [`GrepVisitor`] connects the three to a
//! [`crate::search::Search`], which paginates. A [`TailSearch`] reads one file backwards instead.

mod context;
mod conversion;
mod matcher;
mod multiline;
mod prefilter;
mod replacement;
mod searcher;
mod sink;
mod spans;
mod tail;

use std::iter;

use file_manager_sdk::prelude::*;

pub use self::context::ContextSize;
use self::context::ContextTracker;
use self::conversion::Converter;
pub use self::matcher::{Matcher, Query};
use self::multiline::{MultilineSink, StreamMatcher};
pub use self::replacement::{Replacer, TemplateError};
use self::searcher::{SearchOutcome, Searcher};
use self::sink::{CountSink, FirstMatchSink, LineSink};
pub use self::tail::{TailPage, TailSearch};
use crate::documents::{PartIndex, describe_omissions};
use crate::format::escape_path;
use crate::fs::{self, ErrorKind, FileKind};
use crate::index::Condition;
use crate::search::{
    COST_PER_DEADLINE_CHECK, Deadline, FilePosition, JobResult, SearchCursor, SearchPage, Visitor,
};
use crate::text::{Encoding, TextReader};
use crate::walk::{Entry, Glob, IgnoreMode, Selection, SkipReason, WalkOptions, Walker};

/// In the unit of `JobResult::cost`. It makes the search check its deadline after each conversion.
const CONVERSION_COST: u64 = COST_PER_DEADLINE_CHECK;

#[derive(Deserialize, JsonSchema)]
pub struct FileFilter {
    /// A directory or one file. Default: all.
    #[serde(default)]
    pub directory: SandboxPath,
    /// Only matching files, e.g. *.{js,ts}
    pub glob: Option<Glob>,
    /// Globs to exclude.
    #[serde(default)]
    pub exclude: Vec<Glob>,
    /// Also gitignored files, node_modules.
    #[serde(default)]
    pub include_ignored: bool,
}

impl FileFilter {
    /// Fails if a glob is invalid.
    pub fn to_walk_options(&self) -> Result<WalkOptions> {
        Ok(WalkOptions {
            selection: Selection::new(&self.directory, self.glob.as_ref(), &self.exclude)?,
            ignore_mode: IgnoreMode::SkipEntries.disable_if(self.include_ignored),
            reports_symlinks: true,
            ..WalkOptions::new(&self.directory)
        })
    }

    /// Returns a hint, preceded by a space, if `page` is empty because `glob` selects no file.
    pub fn format_glob_hint(&self, page: &SearchPage) -> Option<String> {
        let glob = self.glob.as_ref().filter(|glob| !glob.as_str().is_empty())?;
        (page.has_visited_no_file && !self.selects_any_file()).then(|| {
            format!(
                " glob \"{}\" selects no file. It is one pattern for whole names or paths, like \
                 *.c, *.{{c,h}} or src/",
                glob.format_echo()
            )
        })
    }

    /// A search cannot tell, since it does not visit the files that the index rules out.
    fn selects_any_file(&self) -> bool {
        let Ok(options) = self.to_walk_options() else { return false };
        let mut walker = Walker::new(options.with_index(Condition::Name(String::new())));
        walker.start().is_ok()
            && iter::from_fn(|| Some(walker.next_entry()?.kind)).any(|kind| kind == FileKind::File)
    }
}

/// Lists the mistakes in `query` that could explain an empty result, each preceded by a space.
pub fn format_hints(query: &Query) -> String {
    let mut hints = String::new();
    if !query.regex && query.query.contains(['|', '\\', '*', '^']) {
        hints += " It was matched literally, since regex is not set.";
    }
    if !query.ignore_case {
        hints += " Case matters unless ignore_case is set.";
    }
    hints
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OutputMode {
    #[default]
    Lines,
    Files,
    Count,
}

pub struct GrepVisitor {
    matcher: Matcher,
    /// Set for a replacement's query that can span lines, which needs [`OutputMode::Files`].
    stream_matcher: Option<StreamMatcher>,
    output_mode: OutputMode,
    /// Used only by [`OutputMode::Lines`].
    context: ContextSize,
    deadline: Deadline,
    requested_encoding: Option<Encoding>,
    /// `None` searches the bytes of every file.
    converter: Option<Converter>,
}

impl GrepVisitor {
    /// Fails if a multiline query is too complex.
    pub fn new(matcher: Matcher, output_mode: OutputMode, context: ContextSize) -> Result<Self> {
        let is_streamed = matcher.is_multiline() && !matcher.finds_spans;
        let stream_matcher = is_streamed.then(|| StreamMatcher::new(&matcher)).transpose()?;
        Ok(Self {
            matcher,
            stream_matcher,
            output_mode,
            context,
            deadline: Deadline::from_budget(),
            requested_encoding: None,
            converter: None,
        })
    }

    /// Applies the `encoding` argument to every file.
    #[must_use]
    pub fn with_encoding(self, requested_encoding: Option<Encoding>) -> Self {
        Self { requested_encoding, ..self }
    }

    /// Searches the text of documents, and of the compressed files that `filter` names.
    #[must_use]
    pub fn with_conversion(self, filter: &FileFilter) -> Self {
        Self { converter: Some(Converter::new(filter)), ..self }
    }

    /// Lets the index omit the files in which this visitor would find nothing.
    pub fn narrow_walk(&self, options: WalkOptions) -> WalkOptions {
        // The index holds each file's text in its detected encoding.
        if self.requested_encoding.is_some() {
            return options;
        }
        let regex = self.matcher.as_regex().into();
        options.with_index(match self.converter {
            Some(_) => Condition::ConvertedText(regex),
            None => Condition::Text(regex),
        })
    }

    fn open_file(&self, path: &str) -> fs::Result<Option<TextReader>> {
        if let Some(converter) = &self.converter {
            return converter.open_file(path, self.requested_encoding);
        }
        Ok(Some(TextReader::open_for_scan(path)?.with_encoding(self.requested_encoding)))
    }

    /// Adds the hits of the file `entry` to `result`, or the reason that it was skipped.
    fn search_entry(
        &self,
        entry: &Entry,
        resume_at: Option<FilePosition>,
        result: &mut JobResult,
    ) -> fs::Result<()> {
        let Some(reader) = self.open_file(entry.path)? else {
            result.skipped.add(SkipReason::Compressed, entry.path);
            return Ok(());
        };
        let mut searcher = Searcher::new(&self.matcher, &self.deadline, &reader);
        let outcome = self.collect_hits(&mut searcher, entry, resume_at, result);
        result.guesses.record_file(entry.path, searcher.detected_encoding);
        result.cost += searcher.cost;
        match outcome? {
            SearchOutcome::Complete => {}
            SearchOutcome::Binary => result.skipped.add(SkipReason::Binary, entry.path),
            SearchOutcome::TimedOut { next_block } => {
                let path = entry.path.into();
                result.timeout_cursor =
                    Some(SearchCursor { path, file_position: Some(next_block) });
            }
        }
        if reader.converted_kind().is_some() {
            result.cost += CONVERSION_COST;
            if let Some(cause) = describe_omissions(&reader) {
                result.skipped.add_with_cause(
                    SkipReason::PartlyExtracted,
                    entry.path,
                    Some(&cause),
                );
            }
        }
        Ok(())
    }

    /// Searches `entry` with the sink for the output mode, and adds its hits to `result`.
    fn collect_hits(
        &self,
        searcher: &mut Searcher,
        entry: &Entry,
        resume_at: Option<FilePosition>,
        result: &mut JobResult,
    ) -> fs::Result<SearchOutcome> {
        let path = entry.path;
        match self.output_mode {
            OutputMode::Lines => {
                let context = ContextTracker::new(self.context);
                let parts = PartIndex::build(searcher.reader)?;
                let mut sink = LineSink { matcher: &self.matcher, path, parts, context, result };
                let mut outcome = searcher.search_file(resume_at, &mut sink)?;
                // The next page must start early enough to rebuild the context.
                if let SearchOutcome::TimedOut { next_block } = &mut outcome
                    && let Some(position) = sink.context.get_resume_position(next_block.line_number)
                {
                    *next_block = position;
                }
                Ok(outcome)
            }
            OutputMode::Files if let Some(stream_matcher) = &self.stream_matcher => {
                let mut sink = MultilineSink::new(stream_matcher);
                let outcome = searcher.search_file(resume_at, &mut sink)?;
                if sink.finish_input() {
                    result.add_entry_hit(entry, &[&escape_path(path)]);
                }
                Ok(outcome)
            }
            OutputMode::Files => {
                let mut sink = FirstMatchSink::default();
                let outcome = searcher.search_file(resume_at, &mut sink)?;
                if sink.has_match {
                    result.add_entry_hit(entry, &[&escape_path(path)]);
                }
                Ok(outcome)
            }
            OutputMode::Count => {
                let mut sink = CountSink::default();
                let outcome = searcher.search_file(resume_at, &mut sink)?;
                if sink.line_count > 0 {
                    let count = sink.line_count.to_string();
                    result.add_entry_hit(entry, &[&escape_path(path), ":", &count]);
                }
                Ok(outcome)
            }
        }
    }
}

impl Visitor for GrepVisitor {
    /// The few candidates of an indexed search must also be divided among the workers.
    const FIRST_JOB_COST: u64 = 300;

    fn visit_entry(
        &mut self,
        entry: &Entry,
        resume_at: Option<FilePosition>,
        result: &mut JobResult,
    ) {
        if entry.kind != FileKind::File {
            return;
        }
        if entry.is_known_binary {
            result.skipped.add(SkipReason::Binary, entry.path);
            return;
        }
        let Err(error) = self.search_entry(entry, resume_at, result) else { return };
        let reason = SkipReason::from(&error);
        if reason == SkipReason::ExtractionFailed {
            result.cost += CONVERSION_COST;
        }
        let has_cause =
            matches!(error.kind, ErrorKind::Extraction(_) | ErrorKind::LineTooLong { .. });
        let cause = has_cause.then(|| error.kind.to_string());
        result.skipped.add_with_cause(reason, entry.path, cause.as_deref());
    }
}
