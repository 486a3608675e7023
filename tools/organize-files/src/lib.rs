mod plan;

use file_manager_common::format::{escape_path, format_summary, truncate};
use file_manager_common::{fs, pagination, path};
use file_manager_sdk::host::progress;
use file_manager_sdk::prelude::*;

use crate::plan::{Move, Plan};

/// The list of directories takes at most this fraction of a page.
const DIRECTORY_LIST_DIVISOR: usize = 12;

/// Move each file of a directory into a subdirectory named for its extension. A duplicate name gets (2).
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Default: the root.
    #[serde(default)]
    directory: SandboxPath,
    /// Only show the plan.
    #[serde(default)]
    dry_run: bool,
}

fn organize_files(args: Args) -> Result<Reply> {
    ensure!(
        !fs::is_virtual_root(&args.directory),
        "directory must be a root, or a directory in one."
    );
    let listing = fs::list_directory(&args.directory)?;
    let plan = plan::build_plan(&args.directory, &listing.entries)?;
    if !args.dry_run {
        for (index, Move { source, destination }) in plan.moves.iter().enumerate() {
            progress::report(index as u64, Some(plan.moves.len() as u64), "files moved");
            fs::move_with_parents(source, destination)?;
        }
    }

    let text = format_moves(&plan, args.dry_run);
    let mut remarks = Vec::from_iter(format_renames(&plan.moves));
    if !plan.skipped.is_empty() {
        let heading = format!("Left {} in place:", plan.skipped.len());
        remarks.push(format_summary(heading, plan.skipped.into_iter()));
    }
    if listing.unnamed > 0 {
        remarks.push(format!("Left {} whose name is not UTF-8.", listing.unnamed));
    }
    Ok(Reply::text(text).remarks(remarks))
}

fn format_moves(plan: &Plan, dry_run: bool) -> String {
    if plan.moves.is_empty() {
        return "No files to move.".into();
    }
    let counts: Vec<_> = (plan.file_counts.iter())
        .map(|(directory, file_count)| format!("{}/ {file_count}", escape_path(directory)))
        .collect();
    let noun = if counts.len() == 1 { "directory" } else { "directories" };
    let heading = format!(
        "{} {} file(s) into {} {noun}: {}",
        if dry_run { "Would move" } else { "Moved" },
        plan.moves.len(),
        counts.len(),
        truncate(&counts.join(", "), pagination::get_list_budget() / DIRECTORY_LIST_DIVISOR),
    );
    let lines = plan.moves.iter().map(|Move { source, destination }| {
        format!("{} -> {}", escape_path(source), escape_path(destination))
    });
    format_summary(heading, lines)
}

/// Lists the files that get a numeric suffix, if there are any.
fn format_renames(moves: &[Move]) -> Option<String> {
    let mut renamed_paths = Vec::new();
    for Move { source, destination } in moves {
        if path::file_name(source) != path::file_name(destination) {
            renamed_paths.push(escape_path(destination).into_owned());
        }
    }
    if renamed_paths.is_empty() {
        return None;
    }
    let heading = format!("{} get a new name, as theirs already exists:", renamed_paths.len());
    Some(format_summary(heading, renamed_paths.into_iter()))
}

tool!(organize_files, needs: [List, Move, Create]);
