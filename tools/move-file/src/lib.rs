use file_manager_common::destination::{format_new_file_remark, get_conflict_advice};
use file_manager_common::format::{escape_path, format_item_failure, format_summary};
use file_manager_common::fs::{self, FileKind};
use file_manager_common::{extension, path};
use file_manager_sdk::prelude::*;

/// Move or rename files or directories, all or none, creating missing parents.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// What to move.
    filename: Option<SandboxPath>,
    /// New path, or directory/ to move into. Omit to sort by extension (a.md to md/a.md).
    destination: Option<SandboxPath>,
    /// Several moves, in order, instead of filename.
    #[serde(default)]
    moves: Vec<Move>,
    /// Replace an existing file.
    #[serde(default)]
    overwrite: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Move {
    /// What to move.
    filename: SandboxPath,
    /// New path, or directory/ to move into.
    destination: Option<SandboxPath>,
}

struct MoveReport {
    line: String,
    remarks: Vec<String>,
}

fn move_file(args: Args) -> Result<Reply> {
    if args.moves.is_empty() {
        let filename = args.filename.context("Specify filename, or at least one item in moves.")?;
        let report = move_entry(&Move { filename, destination: args.destination }, args.overwrite)?;
        return Ok(Reply::text(report.line).remarks(report.remarks));
    }
    ensure!(
        args.filename.is_none() && args.destination.is_none(),
        "With moves, specify filename and destination only inside its items."
    );
    let mut lines = Vec::new();
    let mut remarks = Vec::new();
    for (index, item) in args.moves.iter().enumerate() {
        let report = move_entry(item, args.overwrite)
            .with_context(|| format_item_failure("moves", index, &item.filename))?;
        lines.push(report.line);
        remarks.extend(report.remarks);
    }
    let text = format_summary(format!("Moved {} item(s):", lines.len()), lines.into_iter());
    let remark = (!remarks.is_empty())
        .then(|| format_summary(format!("{} remark(s):", remarks.len()), remarks.into_iter()));
    Ok(Reply::text(text).remarks(remark))
}

fn move_entry(item: &Move, overwrite: bool) -> Result<MoveReport> {
    let source = &*item.filename;
    ensure!(!fs::is_root(source), "A root cannot be moved. Move its contents.");
    let kind = fs::lstat(source)?.kind;
    let destination = match &item.destination {
        Some(destination) => fs::resolve_destination(source, destination),
        None => build_default_destination(source, kind)?,
    };
    let display_source = escape_path(source);
    ensure!(source != destination, "{display_source} is already there.");
    // The default destination of the file `other` is `other/other`, which is allowed.
    let is_inside_source = path::strip_prefix(&destination, source).is_some();
    ensure!(
        item.destination.is_none() || !is_inside_source,
        "{display_source} cannot be moved into itself."
    );
    let replaces_file = check_destination(source, kind, &destination, overwrite)?;

    fs::move_with_parents(source, &destination)?;
    let noun = if kind == FileKind::Directory { "directory" } else { "file" };
    let display_destination = escape_path(&destination);
    let mut remarks = Vec::new();
    if replaces_file {
        remarks.push(format!("Replaced the existing {display_destination}. undo restores it."));
    }
    if kind != FileKind::Directory {
        remarks.extend(format_new_file_remark(source, &destination));
    }
    let line = format!("Moved {noun}: {display_source} -> {display_destination}");
    Ok(MoveReport { line, remarks })
}

/// Returns the path of `source` in the sibling directory that is named after its extension.
fn build_default_destination(source: &str, kind: FileKind) -> Result<String> {
    ensure!(kind != FileKind::Directory, "To move a directory, give a destination.");
    let name = path::file_name(source);
    let directory = path::join(path::parent(source), &extension::get_directory_name(name));
    Ok(path::join(&directory, name))
}

/// Returns whether `source` replaces an existing `destination`. Fails if it may not do so.
fn check_destination(
    source: &str,
    kind: FileKind,
    destination: &str,
    overwrite: bool,
) -> Result<bool> {
    // A case-only rename, or a move into a directory of the source's own name, replaces nothing.
    if fs::is_same_entry(source, destination)
        || fs::is_same_entry(source, path::parent(destination))
    {
        return Ok(false);
    }
    let Some(existing_kind) = fs::get_entry_kind(destination)? else { return Ok(false) };
    let display_destination = escape_path(destination);
    ensure!(
        existing_kind != FileKind::Directory && kind != FileKind::Directory,
        "{display_destination} already exists, and only a file can replace a file. \
         Choose another name."
    );
    ensure!(
        overwrite,
        "{display_destination} already exists. {}",
        get_conflict_advice(source, destination)
    );
    let replaces_own_target = kind == FileKind::Symlink
        && existing_kind == FileKind::File
        && fs::get_target_id(source) == fs::get_entry_id(destination);
    ensure!(
        !replaces_own_target,
        "{} is a symlink to {display_destination}, so it cannot replace that file.",
        escape_path(source)
    );
    Ok(true)
}

tool!(move_file, needs: [Move, Create, Modify]);
