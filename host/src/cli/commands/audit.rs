//! `audit`: prints the records of the audit log that match the filters.

use std::path::{self, Component, Path, PathBuf};

use anyhow::{Context, Result};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::audit::{
    AuditEntry, AuditLog, CallStatus, DenialRecord, Event, Filter, Gap, OperationRecord,
    SetupAuditor, WalkRecord,
};
use crate::cli::output::{format_local_time, print_json, print_line, print_lines};
use crate::config::{Directories, load_config};
use crate::history;
use crate::roots::{Roots, expand_home, predict_canonical_path};
use crate::text::{escape_for_review, escape_line};

const SHORT_DIGEST_LENGTH: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    /// Only from this time on: today, yesterday, a duration such as 30m or 2d, a date, or a time
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Only before this time
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    until: Option<Timestamp>,
    /// Only the calls and grants of this tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only the calls of the client with this name or connection
    #[arg(long, value_name = "NAME")]
    client: Option<String>,
    /// Only the calls that concern this file or directory; absolute, or relative to a root
    #[arg(long)]
    path: Option<String>,
    /// Only the records of servers that had this directory in a root
    #[arg(long, value_name = "DIR")]
    root: Option<String>,
    /// Only the calls that were denied something, or rejected
    #[arg(long)]
    denied: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

/// A date or a time without an offset is local.
fn parse_time(text: &str) -> Result<Timestamp> {
    if let Some(time) = history::parse_time(text) {
        return Ok(time);
    }
    let time_zone = TimeZone::system();
    let today = time_zone.to_datetime(Timestamp::now()).date();
    let local_time: civil::DateTime = match text {
        "today" => today.into(),
        "yesterday" => today.yesterday()?.into(),
        _ => text.parse().ok().context(
            "expected today, yesterday, a duration such as 30m, a date such as 2027-01-31, or a time",
        )?,
    };
    Ok(time_zone.to_timestamp(local_time)?)
}

impl Args {
    fn to_filter(&self) -> Result<Filter> {
        let to_host_path = |path: &Path| anyhow::Ok(predict_canonical_path(&path::absolute(path)?));
        let parse_path = |path: PathBuf| {
            if path.is_absolute() {
                return to_host_path(&path);
            }
            Ok(path.components().filter(|name| *name != Component::CurDir).collect())
        };
        Ok(Filter {
            since: self.since,
            until: self.until,
            tool: self.tool.clone(),
            client: self.client.clone(),
            path: self.path.as_deref().map(expand_home).map(parse_path).transpose()?,
            root: self.root.as_deref().map(|root| to_host_path(&expand_home(root))).transpose()?,
            is_denied: self.denied,
        })
    }
}

pub fn run(args: &Args) -> Result<()> {
    let filter = args.to_filter()?;
    let directories = Directories::from_environment()?;
    let audit_log = AuditLog::new(directories.audit_directory());
    // The log stays readable while the config is invalid.
    if let Ok(config) = load_config(&directories, &Roots::default()) {
        SetupAuditor::new(&directories, config.audit).record_external_changes();
        audit_log.expire_records(config.audit);
        if !config.audit.enabled {
            tracing::warn!("the audit log is disabled in config.toml, so it lacks recent calls");
        }
    }

    let mut corrupt_line_count = 0;
    let mut previous_heading = String::new();
    for line in audit_log.read_lines()? {
        let line = line?;
        let Ok(entry) = serde_json::from_slice::<AuditEntry>(&line) else {
            match serde_json::from_slice(&line) {
                Ok(gap) if !filter.may_match_gap(&gap) => {}
                // Each line of the JSON output is a record.
                Ok(gap) if args.json => tracing::warn!("{}", escape_line(&format_gap(&gap))),
                Ok(gap) => print_line(format_gap(&gap))?,
                Err(_) => corrupt_line_count += 1,
            }
            continue;
        };
        if !filter.matches(&entry) {
            continue;
        }
        if args.json {
            print_json(&String::from_utf8_lossy(&line))?;
            continue;
        }
        let heading = format_heading(&entry);
        if heading != previous_heading {
            print_line(&heading)?;
            previous_heading = heading;
        }
        print_lines(match &entry.event {
            Some(event) => format_event(&entry, event),
            None => format_call(&entry),
        })?;
    }
    if corrupt_line_count > 0 {
        tracing::warn!("{corrupt_line_count} line(s) of the audit log cannot be read");
    }
    Ok(())
}

fn format_gap(gap: &Gap) -> String {
    let Gap { tool, dropped_count, .. } = gap;
    let kind = if gap.has_changes { "that changed files" } else { "that changed nothing" };
    let time = format_local_time(gap.until);
    format!("Gap: {dropped_count} call(s) of {tool} {kind}, up to {time}, were dropped for size.")
}

fn format_heading(entry: &AuditEntry) -> String {
    if entry.event.is_some() {
        return "In the server's own files:".into();
    }
    let roots: Vec<_> = entry.roots.iter().map(|root| root.to_string_lossy()).collect();
    let caller = match (&entry.client, entry.process_id) {
        (Some(client), _) => {
            format!(
                ", by {:?} over {}, connection {}",
                client.name, client.transport, client.connection
            )
        }
        (None, Some(_)) => ", from the command line".into(),
        (None, None) => String::new(),
    };
    format!("In {}{caller}:", roots.join(", "))
}

fn format_event(entry: &AuditEntry, event: &Event) -> Vec<String> {
    let time = format_local_time(entry.time);
    let suffix = if entry.status == CallStatus::Ok { "" } else { "  failed" };
    let title = format!("{time}  {}  {}{suffix}  {}", entry.tool, event.subject, format_ids(entry));
    let details = event.detail.lines().map(|line| format!("    {}", escape_for_review(line)));
    [title.trim_end().into()].into_iter().chain(details).collect()
}

fn format_ids(entry: &AuditEntry) -> String {
    let digest = entry.digest.get(..SHORT_DIGEST_LENGTH).map(String::from);
    let call_id = entry.history_id.as_ref().map(|id| format!("call {id}"));
    Vec::from_iter(digest.into_iter().chain(call_id)).join("  ")
}

fn format_call(entry: &AuditEntry) -> Vec<String> {
    let time = format_local_time(entry.time);
    let status = format!("{:?}", entry.status).to_lowercase();
    let milliseconds = entry.duration_microseconds as f64 / 1000.0;
    let mut lines = vec![format!(
        "{time}  {}  {status}  {milliseconds:.1} ms  {}",
        entry.tool,
        format_ids(entry)
    )];

    for OperationRecord { action, path, destination } in &entry.operations {
        lines.push(format!("    {}", action.format(path, destination.as_deref())));
    }
    let omitted_count = entry.operation_count.saturating_sub(entry.operations.len() as u64);
    if omitted_count > 0 {
        lines.push(format!("    made {omitted_count} more change(s)"));
    }
    // The first release logged no operations.
    if entry.operation_count == 0 && entry.changed_count > 0 {
        lines.push(format!(
            "    changed {}",
            format_paths(&entry.changed_paths, entry.changed_count)
        ));
    }
    for WalkRecord { path, directory_count, read_count, .. } in &entry.walks {
        lines.push(format!(
            "    walked {path}: {directory_count} listing(s), {read_count} file(s) read"
        ));
    }
    if entry.read_count > 0 {
        lines.push(format!("    read {}", format_paths(&entry.read_paths, entry.read_count)));
    }
    for DenialRecord { action, path, reason } in &entry.denials {
        lines.push(format!("    refused to {action} {path}: {reason}"));
    }
    let omitted_count = entry.denial_count.saturating_sub(entry.denials.len() as u64);
    if omitted_count > 0 {
        lines.push(format!("    refused {omitted_count} more"));
    }
    lines
}

/// `total_count` includes the paths that the log omitted.
fn format_paths(paths: &[String], total_count: u64) -> String {
    match total_count.saturating_sub(paths.len() as u64) {
        0 => paths.join(", "),
        omitted_count => format!("{} and {omitted_count} more", paths.join(", ")),
    }
}
