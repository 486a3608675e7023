//! `parse` turns the text into the types of `patch`. `plan` applies them to files in memory, using
//! `hunks` for the content, and `write` carries out the plan.

mod hunks;
mod parse;
mod patch;
mod plan;
mod write;

use file_manager_common::format::format_list;
use file_manager_sdk::prelude::*;

use crate::patch::FilePatch;
use crate::plan::Plan;

/// Edit, create, move and delete many files in one call, all or none. Context must match exactly;
/// line numbers and counts may be wrong.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// A git diff, a unified diff, or *** Begin Patch format. Paths are relative.
    patch: String,
    /// Only check that it applies.
    #[serde(default)]
    dry_run: bool,
}

fn apply_patch(args: Args) -> Result<Reply> {
    run_patch(args).context("No file was changed")
}

fn run_patch(args: Args) -> Result<Reply> {
    let text = parse::normalize_line_endings(args.patch);
    let commits = parse::parse_patch(&text)?;
    let plan = Plan::build(&commits)?;
    let mut remarks =
        Vec::from_iter(plan.guesses.format_remark("undo, and use edit-file with encoding"));
    if args.dry_run {
        remarks.push("Dry run: no file was changed.".into());
    } else {
        write::write_plan(plan)?;
    }
    let lines: Vec<_> = commits.iter().flatten().map(FilePatch::format_line).collect();
    let verb = if args.dry_run { "Would patch" } else { "Patched" };
    let heading = format!("{verb} {} file(s):", lines.len());
    Ok(Reply::text(format_list(heading, lines.into_iter())).remarks(remarks))
}

tool!(apply_patch, needs: [List, Read, Create, Modify, Move, Delete]);
