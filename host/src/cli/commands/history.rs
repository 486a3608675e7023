//! `history` and `undo`: list, purge or undo the calls that changed files.

use std::collections::HashMap;
use std::io;

use anyhow::{Context, Result};

use crate::audit::{AuditEntry, AuditLog, EventKind};
use crate::cli::args::{DefaultRoot, RootArgs};
use crate::cli::output::{format_local_time, print_line};
use crate::guard::UndoOptions;
use crate::history::{CallRange, HistoryEntry};

const MAX_PRINTED_CHANGE_COUNT: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    roots: RootArgs,
    /// Delete the history, its backups, the search index, and the cached text of all documents
    #[arg(long)]
    purge: bool,
}

#[derive(clap::Args)]
pub struct UndoArgs {
    /// A call's id, from `history` [default: the latest call that has not been undone]
    id: Option<String>,
    /// Revert that point and every later call: an id, `start` of the latest client, 30m, or a time
    #[arg(long, value_name = "WHEN", conflicts_with = "id")]
    since: Option<String>,
    /// Only list what would change
    #[arg(long)]
    dry_run: bool,
    /// Also displace what was changed since; the history keeps that version
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    roots: RootArgs,
}

pub async fn run(args: Args) -> Result<()> {
    let server = args.roots.create_server(DefaultRoot::MustExist)?;
    let root_paths: Vec<_> =
        server.roots().iter().map(|root| root.path.to_string_lossy()).collect();
    let root_paths = root_paths.join(" and ");
    if args.purge {
        let catalog = server.registry().catalog();
        let detail = "the history, its backups, the search index and the cached text of documents";
        let mut entry = AuditEntry::for_event(EventKind::Purge, &root_paths, detail);
        entry.set_roots(server.roots());
        let audit_log = AuditLog::new(server.registry().directories().audit_directory());
        let event = audit_log.announce_event(entry, catalog.config.audit)?;
        let cache = &catalog.extractor_set.cache;
        let cache_result = cache.purge();
        let index_result = server.indexes().iter().try_for_each(|index| index.clear());
        event.conclude(server.dispatcher().purge_history().await)?;
        print_line(format!("The history of {root_paths} is purged."))?;
        index_result.context("cannot delete the search index")?;
        return cache_result.with_context(|| format!("cannot empty {}", cache.directory.display()));
    }
    server.history().follow_renamed_roots();
    let sessions = group_by_client(server.history().list_entries());
    if sessions.is_empty() {
        print_line(format!("No changes yet in {root_paths}."))?;
    }
    for entries in sessions {
        let client_name =
            entries[0].call.client.as_ref().map_or("command line", |client| &client.name);
        let first_id = entries[entries.len() - 1].call.id;
        print_line(format!("{client_name}: {} call(s) since {first_id}", entries.len()))?;
        for entry in entries {
            let time = format_local_time(entry.call.time);
            let suffix = if entry.is_undone { "  (undone)" } else { "" };
            print_line(format!("{}  {time}  {}{suffix}", entry.call.id, entry.format_tool()))?;
            print_changes(
                &entry.format_changes(server.roots(), &HashMap::new()),
                MAX_PRINTED_CHANGE_COUNT,
            )?;
        }
    }
    Ok(())
}

/// Keeps the order, newest first, both within each group and among the groups.
fn group_by_client(entries: impl Iterator<Item = HistoryEntry>) -> Vec<Vec<HistoryEntry>> {
    let mut groups: Vec<Vec<_>> = Vec::new();
    let mut group_indices = HashMap::new();
    for entry in entries {
        let client_id = entry.call.client.as_ref().map(|client| client.id.clone());
        let index = *group_indices.entry(client_id).or_insert(groups.len());
        if index == groups.len() {
            groups.push(Vec::new());
        }
        groups[index].push(entry);
    }
    groups
}

pub async fn run_undo(args: UndoArgs) -> Result<()> {
    let server = args.roots.create_server(DefaultRoot::MustExist)?;
    let range = match (&args.id, &args.since) {
        (Some(id), _) => CallRange::Call(id),
        (None, Some(since)) => CallRange::Since(since),
        (None, None) => CallRange::Latest,
    };
    let options =
        UndoOptions { dry_run: args.dry_run, force: args.force, ..UndoOptions::default() };
    let report = server.dispatcher().undo_calls(range, &options).await?;
    let verb = if args.dry_run { "Would undo" } else { "Undid" };
    match report.call_count {
        1 => {
            print_line(format!("{verb} {} {}, which had:", report.tool_name, report.first_call_id))?
        }
        count => {
            print_line(format!("{verb} {count} calls since {}, which had:", report.first_call_id))?
        }
    }
    let is_complete_list = args.dry_run || args.since.is_some();
    print_changes(
        &report.changes,
        if is_complete_list { usize::MAX } else { MAX_PRINTED_CHANGE_COUNT },
    )?;
    if report.omitted_count > 0 {
        print_line(format!("    changed {} protected file(s)", report.omitted_count))?;
    }
    if !report.conflicts.is_empty() && !args.force {
        print_line("These were changed since, so the undo needs --force:")?;
        print_changes(&report.conflicts, usize::MAX)?;
    }
    Ok(())
}

fn print_changes(changes: &[String], max_count: usize) -> io::Result<()> {
    for change in changes.iter().take(max_count) {
        print_line(format!("    {change}"))?;
    }
    let omitted_count = changes.len().saturating_sub(max_count);
    if omitted_count > 0 {
        print_line(format!("    and {omitted_count} more"))?;
    }
    Ok(())
}
