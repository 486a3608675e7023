use file_manager_common::listing::{AllEntries, ListFormat, Lister, SortOrder};
use file_manager_common::pagination;
use file_manager_common::search::Search;
use file_manager_common::walk::{IgnoreMode, WalkOptions};
use file_manager_sdk::prelude::*;

const DEFAULT_LIMIT: u32 = 500;

/// List a directory. Directories end in /. To see what takes the space, set sort size and details.
/// To find a name use search-files.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Default: the root.
    #[serde(default)]
    directory: SandboxPath,
    /// Levels to show. Default 1.
    depth: Option<u32>,
    /// Add bytes (a directory's total) and modified time.
    #[serde(default)]
    details: bool,
    /// Largest or newest come first.
    sort: Option<SortOrder>,
    /// Also enter gitignored directories, node_modules.
    #[serde(default)]
    include_ignored: bool,
    /// Max entries. Default 500.
    limit: Option<u32>,
    /// From the previous page.
    cursor: Option<String>,
}

fn list_files(args: Args) -> Result<Reply> {
    let limit = pagination::resolve_limit(args.limit, DEFAULT_LIMIT)?;
    ensure!(args.depth != Some(0), "depth must be at least 1.");
    let options = WalkOptions {
        max_depth: args.depth.unwrap_or(1),
        ignore_mode: IgnoreMode::SkipContents.disable_if(args.include_ignored),
        reports_symlinks: true,
        ..WalkOptions::new(&args.directory)
    };
    let order = args.sort.unwrap_or_default();
    let format = ListFormat { order, details: args.details, has_relative_paths: true };
    let lister = Lister::new(AllEntries, format);
    let cursor = args.cursor.as_deref();
    let page = match order {
        // Name order is walk order, so this stops at the end of the page.
        SortOrder::Name => {
            Search::new(options, lister, limit, cursor)?.run_sequential()?.try_into()?
        }
        SortOrder::Size | SortOrder::Modified => lister.list_descending(options, limit, cursor)?,
    };
    let text = if page.line_count == 0 { "No files found.".into() } else { page.text };
    Ok(Reply::text(text).remarks(page.remarks))
}

tool!(list_files, needs: [List, Read("**/.gitignore", "**/.ignore")]);
