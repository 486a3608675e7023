//! The command line: parses the arguments, runs a command and maps its result to an exit code.

mod approval;
mod args;
mod commands;
mod extractor_summary;
mod output;
mod tool_summary;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use self::commands::{
    audit, call, compile, diff, grant, helper, history, index, inspect, install, new, serve, setup,
    successor,
};
use crate::{confinement, executor, process, runtime, text};

/// Distinct from 1, with which `call` reports that the tool failed.
const ERROR_EXIT_CODE: u8 = 2;

/// The code that a shell reports for a process terminated by SIGPIPE.
const BROKEN_PIPE_EXIT_CODE: u8 = 141;

const EXAMPLES: &str = r#"Examples:
  file-manager-mcp setup cursor ~/notes          Add the server to Cursor
  file-manager-mcp ~/notes                       Serve a directory on stdio
  file-manager-mcp --root code=. --root docs=../docs:ro
  file-manager-mcp ~/notes --http 8080           Serve it at http://127.0.0.1:8080/mcp
  file-manager-mcp call search-files '{"query": "todo"}' --root ~/notes
  file-manager-mcp diff --root ~/notes           Review what the agent changed
  file-manager-mcp undo --root ~/notes           Undo the last change
  file-manager-mcp inspect                       Show each tool's rights
  file-manager-mcp audit --since yesterday       Show what the agent did"#;

/// An MCP server for one directory, whose tools are sandboxed WASI components.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    serve: serve::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Add this server to a client's config
    Setup(setup::Args),
    /// Call one tool; exits with 1 if the tool fails
    Call(call::Args),
    /// List the calls that changed files
    History(history::Args),
    /// Show the net change of past calls as a diff
    Diff(diff::Args),
    /// Undo the changes of a call, or of all calls since a point
    Undo(history::UndoArgs),
    /// Show, build or clear the search index
    Index(index::Args),
    /// Show each tool's rights and limits, or compare them with a committed report
    Inspect(inspect::Args),
    /// Show the audit log
    Audit(audit::Args),
    /// Review a .wasm file, copy it to the plugins directory, and grant it
    Install(install::Args),
    /// Remove a drop-in tool or extractor, and its grant
    Uninstall {
        /// The name of the tool or extractor, or of a file in the plugins directory
        tool: String,
    },
    /// Grant rights to a drop-in tool, or allow a drop-in extractor
    Grant(grant::Args),
    /// Revoke a drop-in's permission to run
    Revoke {
        /// The name of the tool or extractor
        tool: String,
    },
    /// Create a project for a new tool or extractor
    New(new::Args),
    /// Compile the built-in tools and extractors now, as `setup` does
    Compile(compile::Args),
    /// Serve the requests of a confined server, which starts this itself
    #[command(hide = true, name = confinement::HELPER_COMMAND)]
    Helper(helper::Args),
    /// Run the calls of a confined server, which has its helper start this
    #[command(hide = true, name = confinement::SUCCESSOR_COMMAND)]
    Successor(successor::Args),
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    output::initialize_logging();
    process::raise_open_file_limit();
    process::ignore_file_size_signal();
    process::configure_allocator();
    let result = match cli.command {
        Some(Command::Helper(args)) => helper::run(&args).map(|()| ExitCode::SUCCESS),
        Some(Command::Successor(args)) => successor::run(&args).map(|()| ExitCode::SUCCESS),
        Some(command) => executor::run_event_loop(run_command(command)),
        None => serve::run(cli.serve).map(|()| ExitCode::SUCCESS),
    };
    crate::history::sync_before_exit();
    result.unwrap_or_else(|error| report_error(&error))
}

fn report_error(error: &anyhow::Error) -> ExitCode {
    if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
        return ExitCode::from(BROKEN_PIPE_EXIT_CODE);
    }
    _ = writeln!(io::stderr(), "error: {}", text::escape_multiline(&format!("{error:#}")));
    ExitCode::from(ERROR_EXIT_CODE)
}

async fn run_command(command: Command) -> Result<ExitCode> {
    match command {
        Command::Helper(_) | Command::Successor(_) => unreachable!("`main` runs these itself"),
        Command::Call(args) => {
            runtime::skip_instance_pool();
            return call::run(args).await;
        }
        Command::Setup(args) => setup::run(args).await?,
        Command::History(args) => history::run(args).await?,
        Command::Diff(args) => diff::run(&args)?,
        Command::Undo(args) => history::run_undo(args).await?,
        Command::Index(args) => index::run(args).await?,
        Command::Inspect(args) => return inspect::run(args).await,
        Command::Install(args) => install::run(args).await?,
        Command::Uninstall { tool } => install::run_uninstall(&tool).await?,
        Command::Audit(args) => audit::run(&args)?,
        Command::Grant(args) => grant::run(args).await?,
        Command::Revoke { tool } => grant::run_revoke(&tool).await?,
        Command::New(args) => new::run(&args)?,
        Command::Compile(args) => compile::run(&args)?,
        Command::Completions { shell } => print_completions(shell)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Buffers the script, because `clap_complete` panics on a write error.
fn print_completions(shell: clap_complete::Shell) -> io::Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "file-manager-mcp", &mut script);
    io::stdout().write_all(&script)
}
