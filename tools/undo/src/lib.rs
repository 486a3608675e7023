use anyhow::Error;
use file_manager_common::format::{escape_path, truncate};
use file_manager_common::pagination;
use file_manager_sdk::host::history::{self, PastCall};
use file_manager_sdk::host::revert::{self, Report, Target};
use file_manager_sdk::prelude::*;

const MAX_LISTED_CALL_COUNT: u32 = 20;
const MAX_CHANGE_BYTES: usize = 400;

/// The reply to a real undo names this many changes. A dry run lists all of them.
const MAX_NAMED_CHANGE_COUNT: usize = 20;

/// Revert your last call that changed files, or a whole task in one step with since. Can itself be undone.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Revert only this call.
    id: Option<String>,
    /// Revert from here on: a call id (inclusive), start (your first change), 30m, or an RFC 3339 time.
    since: Option<String>,
    /// Only list what would change.
    #[serde(default)]
    dry_run: bool,
    /// Also revert files changed since; the history keeps that version.
    #[serde(default)]
    force: bool,
    /// Only list recent calls.
    #[serde(default)]
    list: bool,
    /// From the previous page.
    cursor: Option<String>,
}

fn undo_calls(args: Args) -> Result<Reply> {
    let start_index: Option<usize> = pagination::decode_cursor(args.cursor.as_deref())?;
    if args.list {
        return list_calls(start_index.unwrap_or(0));
    }
    ensure!(start_index.is_none() || args.dry_run, "cursor needs list or dry_run.");
    // Models send `""` for an unused argument.
    let id = args.id.filter(|id| !id.is_empty());
    let since = args.since.filter(|since| !since.is_empty());
    let target = match (id, since) {
        (Some(_), Some(_)) => {
            bail!("Set either id, for one call, or since, for all from that call on.")
        }
        (Some(id), None) => Target::Call(id),
        (None, Some(since)) => Target::Since(since),
        (None, None) => Target::Latest,
    };
    let report = revert::revert(&target, args.dry_run, args.force).map_err(Error::msg)?;
    if args.dry_run {
        return format_dry_run(&report, args.force, start_index.unwrap_or(0));
    }
    let named_count = report.changes.len().min(MAX_NAMED_CHANGE_COUNT);
    let change_count = report.changes.len() + report.omitted_count as usize;
    let changes = format_changes(&report.changes[..named_count], change_count);
    Ok(Reply::text(format!("Undid {}, which had {changes}", format_subject(&report))))
}

fn format_subject(report: &Report) -> String {
    match report.call_count {
        1 => format!("{} {}", report.tool, report.first_call_id),
        call_count => format!("{call_count} calls since {}", report.first_call_id),
    }
}

fn format_dry_run(report: &Report, force: bool, start_index: usize) -> Result<Reply> {
    let mut lines = vec![format!("Would undo {}, which had:", format_subject(report))];
    lines.extend(report.changes.iter().map(|change| format_change(change)));
    if report.omitted_count > 0 {
        lines.push(format!("changed {} protected file(s)", report.omitted_count));
    }
    if !report.conflicts.is_empty() {
        let consequence = if force { "force displaces them" } else { "the undo needs force" };
        lines.push(format!("These were changed since, so {consequence}:"));
        lines.extend(report.conflicts.iter().map(|path| format_change(path)));
    }
    let lines = lines.get(start_index..).ok_or(pagination::InvalidCursor)?;
    format_page(lines, start_index, lines.len())
}

fn list_calls(start_index: usize) -> Result<Reply> {
    // The extra call shows whether there is another page.
    let count = u32::try_from(start_index)?.saturating_add(MAX_LISTED_CALL_COUNT + 1);
    let calls = history::recent(count).map_err(Error::msg)?;
    if calls.is_empty() {
        return Ok(Reply::text("No changes yet."));
    }
    let lines: Vec<_> = calls.iter().skip(start_index).map(format_call).collect();
    format_page(&lines, start_index, MAX_LISTED_CALL_COUNT as usize)
}

/// `lines` starts at `start_index` of the whole list.
fn format_page(lines: &[String], start_index: usize, max_count: usize) -> Result<Reply> {
    let page = pagination::take_page(lines.iter().take(max_count).map(String::as_str));
    let reply = Reply::text(page.join("\n"));
    if page.len() == lines.len() {
        return Ok(reply);
    }
    Ok(reply.remarks([pagination::format_continuation(
        "There are more.",
        &(start_index + page.len()),
    )?]))
}

fn format_call(call: &PastCall) -> String {
    let status = if call.undone { " (undone)" } else { "" };
    let changes = format_changes(&call.changes, call.change_count as usize);
    format!("{} {} {}{status}: {changes}", call.id, call.time, call.tool)
}

fn format_changes(named_changes: &[String], change_count: usize) -> String {
    if change_count == 0 {
        return "no net effect".into();
    }
    let mut parts: Vec<_> = named_changes.iter().map(|change| format_change(change)).collect();
    let omitted_count = change_count - named_changes.len();
    if omitted_count > 0 {
        parts.push(format!("and made {omitted_count} more change(s)"));
    }
    parts.join(", ")
}

fn format_change(change: &str) -> String {
    truncate(&escape_path(change), MAX_CHANGE_BYTES).into_owned()
}

tool!(undo_calls, needs: [Undo]);
