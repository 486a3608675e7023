//! Terminal output, prompts and logging. Printed text is escaped, because it may be untrusted.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, ensure};
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::text;

/// Logs to stderr. Libraries are excluded, because their messages can quote file content.
pub fn initialize_logging() {
    let filter = Targets::new()
        .with_target(env!("CARGO_CRATE_NAME"), Level::INFO)
        .with_default(LevelFilter::OFF);
    let formatter = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_target(false)
        .log_internal_errors(false)
        .without_time();
    tracing_subscriber::registry().with(formatter).with(filter).init();
}

pub fn print_line(line: impl AsRef<str>) -> io::Result<()> {
    writeln!(io::stdout(), "{}", text::escape_line(line.as_ref()))
}

pub fn print_lines(lines: impl IntoIterator<Item = String>) -> io::Result<()> {
    lines.into_iter().try_for_each(print_line)
}

pub fn print_json(json: &str) -> io::Result<()> {
    writeln!(io::stdout(), "{}", text::escape_json(json))
}

/// Asks a yes-or-no question whose default is no. Fails if stdin is not a terminal.
pub fn prompt_for_confirmation(question: &str) -> Result<bool> {
    ensure!(
        io::stdin().is_terminal(),
        "cannot prompt, because stdin is not a terminal; pass --yes to confirm"
    );
    write!(io::stderr(), "{} [y/N] ", text::escape_line(question))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub fn format_local_time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
