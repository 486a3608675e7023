mod filter;
mod name;
mod suggestion;

use file_manager_common::index::Condition;
use file_manager_common::listing::{ListFormat, Lister, SortOrder};
use file_manager_common::pagination;
use file_manager_common::search::Search;
use file_manager_common::walk::{Glob, IgnoreMode, Selection, WalkOptions};
use file_manager_sdk::prelude::*;
use file_manager_sdk::worker;

use crate::filter::{Filter, FilterArgs};
use crate::name::NameMatcher;
use crate::suggestion::suggest_names;

const DEFAULT_LIMIT: u32 = 100;

/// Find files and directories recursively by name, age, size or type, in one call. To look inside
/// files use search-content.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Part of a name, or a glob like *.md. Ignores case. Optional with a filter.
    query: Option<Glob>,
    /// Where to search. Default: the root.
    #[serde(default)]
    directory: SandboxPath,
    #[serde(flatten)]
    filter: FilterArgs,
    /// Largest or newest come first.
    sort: Option<SortOrder>,
    /// Add bytes and modified time.
    #[serde(default)]
    details: bool,
    /// Globs to exclude.
    #[serde(default)]
    exclude: Vec<Glob>,
    /// Also enter gitignored directories, node_modules.
    #[serde(default)]
    include_ignored: bool,
    /// Max results. Default 100.
    limit: Option<u32>,
    /// From the previous page.
    cursor: Option<String>,
}

impl Args {
    fn get_query(&self) -> Option<&Glob> {
        self.query.as_ref().filter(|query| !query.as_str().is_empty())
    }

    fn build_filter(&self) -> Result<Filter> {
        let name = self.get_query().map(|query| NameMatcher::new(query, &self.directory));
        let filter = Filter::new(name.transpose()?, &self.filter)?;
        ensure!(
            filter.name.is_some() || filter.has_conditions(),
            "query is empty. Specify part of a name, or * for every file, or set type, \
             modified_after, modified_before, min_size or max_size."
        );
        Ok(filter)
    }

    fn build_lister(&self, filter: Filter) -> Lister<Filter> {
        let order = self.sort.unwrap_or_default();
        Lister::new(filter, ListFormat { order, details: self.details, has_relative_paths: false })
    }

    /// The walk may omit the entries that `name` rejects.
    fn build_walk_options(&self, name: Option<&NameMatcher>) -> Result<WalkOptions> {
        let options = WalkOptions {
            selection: Selection::new(&self.directory, None, &self.exclude)?,
            ignore_mode: IgnoreMode::SkipContents.disable_if(self.include_ignored),
            reports_symlinks: true,
            ..WalkOptions::new(&self.directory)
        };
        Ok(options
            .with_index(Condition::Name(name.map_or("", NameMatcher::get_required_text).into())))
    }
}

fn search_files(args: Args) -> Result<Reply> {
    let mut filter = args.build_filter()?;
    let mut remarks = Vec::from_iter(filter.time_remark.take());
    let options = args.build_walk_options(filter.name.as_ref())?;
    let lister = args.build_lister(filter);
    let limit = pagination::resolve_limit(args.limit, DEFAULT_LIMIT)?;
    let cursor = args.cursor.as_deref();
    let page = match args.sort.unwrap_or_default() {
        SortOrder::Name => {
            Search::new(options, lister, limit, cursor)?.run_parallel()?.try_into()?
        }
        SortOrder::Size | SortOrder::Modified => lister.list_descending(options, limit, cursor)?,
    };
    if page.line_count > 0 {
        let plus = if page.is_complete { "" } else { "+" };
        let text = format!("Found {}{plus} file(s):\n{}", page.line_count, page.text);
        return Ok(Reply::text(text).remarks(remarks).remarks(page.remarks));
    }
    let Some(query) = args.get_query() else {
        let reply = Reply::text("No files matching the filters found.");
        return Ok(reply.remarks(remarks).remarks(page.remarks));
    };
    if page.is_complete && cursor.is_none_or(str::is_empty) {
        let matcher = NameMatcher::new(query, &args.directory)?;
        remarks.extend(suggest_names(query.as_str(), &matcher, args.build_walk_options(None)?)?);
    }
    let text = format!("No files matching \"{}\" found.", query.format_echo());
    Ok(Reply::text(text).remarks(remarks).remarks(page.remarks))
}

fn build_worker(args: Args) -> Result<Search<Lister<Filter>>> {
    let filter = args.build_filter()?;
    let options = args.build_walk_options(filter.name.as_ref())?;
    let limit = pagination::resolve_limit(args.limit, DEFAULT_LIMIT)?;
    Search::new(options, args.build_lister(filter), limit, args.cursor.as_deref())
}

tool!(search_files, needs: [List, Read("**/.gitignore", "**/.ignore")]);
worker!(build_worker);
