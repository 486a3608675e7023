//! `diff`: prints the net change since a point in the history.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use clap::builder::styling::{AnsiColor, Style};
use file_manager_diff::{FileDiff, Version};
use file_manager_policy::FileKind;

use crate::cli::args::{DefaultRoot, RootArgs};
use crate::fs::Interrupt;
use crate::guard::Guard;
use crate::history::{CallRange, FileVersion, UndoError};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// A call's id, `start` of the latest client, a duration such as 30m, or an RFC 3339 time
    #[arg(long, value_name = "WHEN", default_value = "start")]
    since: String,
    /// Print one line for each file
    #[arg(long)]
    stat: bool,
    #[command(flatten)]
    roots: RootArgs,
}

pub fn run(args: &Args) -> Result<()> {
    let server = args.roots.create_server(DefaultRoot::MustExist)?;
    let history = server.history();
    history.follow_renamed_roots();
    let selection = match history.select_calls(CallRange::Since(&args.since), None) {
        Err(UndoError::NoCallsSince) => return Ok(()),
        result => result?,
    };
    let guard = Guard::open_read_only(server.dispatcher().create_user_context())?;
    let net_changes = guard.compute_net_changes(history, &selection, &Interrupt::default())?;
    let changes = guard.filter_readable_changes(history, net_changes.into(), ".");
    let convert = |version: &FileVersion| Version {
        path: server.roots().format_path(&version.path),
        size: version.size,
        is_symlink: version.kind == FileKind::Symlink,
        is_executable: version.is_executable,
    };
    for (index, change) in changes.iter().enumerate() {
        let diff = FileDiff {
            old: change.old.as_ref().map(convert),
            new: change.new.as_ref().map(convert),
            has_same_content: change.has_same_content,
        };
        let read_contents =
            || guard.read_change(&changes, index).map_err(|error| error.to_string());
        if args.stat {
            print_diff(&format!("{}\n", diff.format_summary(read_contents, decode_lossily)))?;
        } else {
            print_diff(&diff.format_patch(read_contents, decode_lossily))?;
        }
        if change.is_external {
            let path = server.roots().format_path(change.path());
            tracing::warn!("something else has also changed {}", text::escape_line(&path));
        }
    }
    if changes.omitted_count > 0 {
        tracing::warn!("{} protected file(s) are not shown", changes.omitted_count);
    }
    Ok(())
}

fn decode_lossily(raw: &[u8]) -> Option<String> {
    (!raw.contains(&0)).then(|| String::from_utf8_lossy(raw).into())
}

/// Writes exact bytes to a pipe, and escaped, coloured lines to a terminal.
fn print_diff(diff: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    if !stdout.is_terminal() {
        return stdout.write_all(diff.as_bytes());
    }
    let is_colored = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut is_in_hunk = false;
    for line in diff.lines() {
        is_in_hunk = line.starts_with("@@") || (is_in_hunk && !line.starts_with("diff "));
        let style = match line.chars().next() {
            _ if !is_colored => Style::new(),
            Some('@') => AnsiColor::Cyan.on_default(),
            Some('+') if is_in_hunk => AnsiColor::Green.on_default(),
            Some('-') if is_in_hunk => AnsiColor::Red.on_default(),
            _ if is_in_hunk => Style::new(),
            _ => Style::new().bold(),
        };
        writeln!(stdout, "{style}{}{style:#}", text::escape_multiline(line))?;
    }
    Ok(())
}
