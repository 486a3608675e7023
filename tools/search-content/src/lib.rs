mod normalization;

use file_manager_common::format::{MAX_ECHO_BYTES, escape_path, truncate};
use file_manager_common::grep::{
    self, ContextSize, FileFilter, GrepVisitor, Matcher, OutputMode, Query, TailPage, TailSearch,
};
use file_manager_common::search::Search;
use file_manager_common::text::Encoding;
use file_manager_common::{fs, pagination};
use file_manager_sdk::prelude::*;
use file_manager_sdk::worker;

const DEFAULT_LIMIT: u32 = 100;
const MAX_CONTEXT_LINE_COUNT: u64 = 100;

/// Find text inside files, like grep, also in PDF and Office files. Returns path:line:text. To include
/// rotated .gz logs, set glob, e.g. app.log*. For the last errors in a log, set tail.
#[derive(Deserialize, JsonSchema)]
struct Args {
    #[serde(flatten)]
    query: Query,
    #[serde(flatten)]
    filter: FileFilter,
    /// Lines to show around each match.
    context: Option<u64>,
    /// Lines before each match.
    before: Option<u64>,
    /// Lines after each match.
    after: Option<u64>,
    /// A match may span lines; (?s) lets . do so.
    #[serde(default)]
    multiline: bool,
    /// Only the last N matches of the file that directory names. Fast at any size.
    tail: Option<u32>,
    /// Default lines; count is per file.
    output: Option<OutputMode>,
    /// Max results. Default 100.
    limit: Option<u32>,
    /// E.g. windows-1252, utf-16le. Default: detected.
    encoding: Option<String>,
    /// From the previous page.
    cursor: Option<String>,
}

fn search_content(args: Args) -> Result<Reply> {
    if let Some(match_count) = args.tail {
        let TailPage { mut text, remarks } = search_tail(&args, match_count)?;
        if text.is_empty() {
            text = format_no_matches(&args.query, &grep::format_hints(&args.query));
        }
        return Ok(Reply::text(text).remarks(remarks));
    }
    let page = build_search(&args)?.run_on_file_or_directory()?;
    if !page.hits.is_empty() {
        let text = page.hits.as_text().into();
        return page.into_reply(text);
    }
    let hints = args.filter.format_glob_hint(&page).unwrap_or(grep::format_hints(&args.query));
    page.into_reply(format_no_matches(&args.query, &hints))
}

fn format_no_matches(query: &Query, hints: &str) -> String {
    format!("No matches for \"{}\" found.{hints}", truncate(&query.query, MAX_ECHO_BYTES))
}

fn search_tail(args: &Args, match_count: u32) -> Result<TailPage> {
    let path = &*args.filter.directory;
    ensure!(match_count > 0, "tail is 0, but must be at least 1. Omit it to get all matches.");
    ensure!(
        args.output.unwrap_or_default() == OutputMode::Lines,
        "tail returns lines, so output cannot be \"files\" or \"count\". Omit one of the two."
    );
    ensure!(
        !fs::is_directory(path),
        "tail searches one file, but directory is the directory {}. Set it to the file's path.",
        escape_path(path)
    );
    let search = TailSearch {
        matcher: &build_matcher(args)?,
        path,
        match_count,
        limit: pagination::resolve_limit(args.limit, match_count)?,
        context: resolve_context(args)?,
        encoding: Encoding::from_argument(args.encoding.as_deref())?,
    };
    search.run(args.cursor.as_deref())
}

fn build_matcher(args: &Args) -> Result<Matcher> {
    let query = normalization::match_equivalent_forms(args.query.clone());
    if args.multiline {
        return Matcher::for_multiline_search(&query);
    }
    let matcher = Matcher::new(&query)?;
    ensure!(
        !matcher.is_multiline(),
        "query contains a line break, but a match cannot span lines unless multiline is set."
    );
    Ok(matcher)
}

/// `before` and `after` each override `context` for one side.
fn resolve_context(args: &Args) -> Result<ContextSize> {
    let resolve_line_count = |argument: &str, value: Option<u64>, default: usize| {
        let Some(line_count) = value else { return Ok(default) };
        ensure!(
            line_count <= MAX_CONTEXT_LINE_COUNT,
            "{argument} can be at most {MAX_CONTEXT_LINE_COUNT}, but is {line_count}. Use read-file."
        );
        Ok(line_count as usize)
    };
    let default = resolve_line_count("context", args.context, 0)?;
    Ok(ContextSize {
        before: resolve_line_count("before", args.before, default)?,
        after: resolve_line_count("after", args.after, default)?,
    })
}

fn build_worker(args: Args) -> Result<Search<GrepVisitor>> {
    build_search(&args)
}

fn build_search(args: &Args) -> Result<Search<GrepVisitor>> {
    let matcher = build_matcher(args)?;
    let context = resolve_context(args)?;
    let output_mode = args.output.unwrap_or_default();
    let visitor = GrepVisitor::new(matcher, output_mode, context)?
        .with_conversion(&args.filter)
        .with_encoding(Encoding::from_argument(args.encoding.as_deref())?);
    let options = visitor.narrow_walk(args.filter.to_walk_options()?);
    let limit = pagination::resolve_limit(args.limit, DEFAULT_LIMIT)?;
    Search::new(options, visitor, limit, args.cursor.as_deref())
}

tool!(search_content, needs: [List, Read]);
worker!(build_worker);
