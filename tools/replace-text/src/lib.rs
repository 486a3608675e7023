mod rehearsal;
mod report;
mod statistics;

use file_manager_common::format::escape_path;
use file_manager_common::grep::{
    self, ContextSize, FileFilter, GrepVisitor, Matcher, OutputMode, Query, Replacer,
};
use file_manager_common::search::Search;
use file_manager_common::text::{Document, NormalizedText};
use file_manager_common::walk::IgnoreMode;
use file_manager_sdk::host::progress;
use file_manager_sdk::prelude::*;
use file_manager_sdk::worker;

use crate::rehearsal::WriteRehearsal;
use crate::report::Report;
use crate::statistics::MatchStatistics;

/// Replace text in many files at once, atomically. To rename a symbol set whole_word.
#[derive(Deserialize, JsonSchema)]
struct Args {
    #[serde(flatten)]
    query: Query,
    /// The new text. With regex, ${1} is a group.
    replacement: String,
    #[serde(flatten)]
    filter: FileFilter,
    /// Only show counts and examples.
    #[serde(default)]
    dry_run: bool,
}

fn replace_text(args: Args) -> Result<Reply> {
    let Args { query, replacement, filter, dry_run } = args;
    let matcher = Matcher::for_replacement(&query)?;
    let replacer = Replacer::new(&matcher, &replacement, query.regex)?;
    let mut hints = grep::format_hints(&query);
    if query.regex && !matcher.is_multiline() {
        hints += " A regex matches one line at a time, unless it starts with (?s).";
    }
    let mut candidates = build_search(matcher.clone(), &filter)?.run_on_file_or_directory()?;
    ensure!(candidates.next_cursor.is_none(), "The search timed out. Narrow directory or glob.");

    let mut report = Report::new(dry_run, filter.format_glob_hint(&candidates).unwrap_or(hints));
    let mut rehearsal = WriteRehearsal::default();
    for (index, path) in candidates.hits.paths().enumerate() {
        progress::report(index as u64, Some(candidates.hits.len() as u64), "files changed");
        let original = Document::load(path)?;
        candidates.guesses.record_file(path, original.detected_encoding());
        let (edited, statistics) = replace_matches(&original, &matcher, &replacer)
            .with_context(|| escape_path(path).into_owned())?;
        if edited.has_same_content(&original) {
            report.add_unchanged_file(&statistics);
            continue;
        }
        if dry_run {
            rehearsal.check_write(path, edited.get_size())?;
        } else {
            edited.save(path)?;
        }
        report.add_changed_file(path, &statistics);
    }
    let guess_remark = candidates.guesses.format_remark("use edit-file with encoding instead");
    Ok(report.into_reply(&query, &candidates.skipped).remarks(guess_remark))
}

fn replace_matches(
    document: &Document,
    matcher: &Matcher,
    replacer: &Replacer,
) -> Result<(Document, MatchStatistics)> {
    let decoded = document.decode_text();
    let normalized = NormalizedText::new(&decoded, matcher.has_literal_cr());
    let text = normalized.as_bytes();
    let mut statistics = MatchStatistics::default();
    let replacements = replacer
        .find_replacements(text)
        .inspect(|replacement| statistics.record_match(text, replacement));
    let edited = document.apply_replacements(normalized.map_replacements(replacements))?;
    Ok((edited, statistics))
}

/// Builds the search for the files that may contain a match.
fn build_search(matcher: Matcher, filter: &FileFilter) -> Result<Search<GrepVisitor>> {
    let mut options = filter.to_walk_options()?;
    // Rewriting version control metadata would corrupt the repository.
    if filter.include_ignored {
        options.ignore_mode = IgnoreMode::SkipVersionControl;
    }
    let visitor = GrepVisitor::new(matcher, OutputMode::Files, ContextSize::default())?;
    Ok(Search::without_limit(visitor.narrow_walk(options), visitor))
}

fn build_worker(args: Args) -> Result<Search<GrepVisitor>> {
    build_search(Matcher::for_replacement(&args.query)?, &args.filter)
}

tool!(replace_text, needs: [List, Read, Modify]);
worker!(build_worker);
