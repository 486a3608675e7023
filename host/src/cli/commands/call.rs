//! `call`: calls one tool and prints its result.

use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use file_manager_policy::Authorizer;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Map, Value};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_util::sync::CancellationToken;

use crate::audit::CallStatus;
use crate::cli::args::{DefaultRoot, RootArgs, as_component_path, load_uninstalled};
use crate::cli::output::prompt_for_confirmation;
use crate::cli::tool_summary::format_rights;
use crate::config::FileStamp;
use crate::dispatch::{CallRequest, CallResult, ContentBlock, Progress, json_limit};
use crate::process::wait_for_shutdown_signal;
use crate::registry::{Tool, ToolOrExtractor};
use crate::runtime::{ExtractorSource, get_output_tail};
use crate::server::Server;
use crate::text;

const WATCH_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    /// A tool's name, or a .wasm file that is not installed
    tool: String,
    /// The arguments, or - to read them from stdin
    #[arg(default_value = "{}")]
    json: String,
    #[command(flatten)]
    roots: RootArgs,
    /// Allow a .wasm file to change files, without a prompt
    #[arg(long, short)]
    yes: bool,
    /// Call a .wasm file again whenever it changes, until Ctrl-C
    #[arg(long)]
    watch: bool,
}

struct Caller {
    server: Arc<Server>,
    arguments: Map<String, Value>,
    /// Cancelled by Ctrl-C.
    shutdown: CancellationToken,
    is_confirmed: bool,
    /// The rights that the user last allowed at the prompt, as they were shown.
    confirmed_rights: Option<String>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let component_path = as_component_path(&args.tool);
    ensure!(
        !args.watch || component_path.is_some(),
        "--watch needs the path of a .wasm file, but {:?} is a tool's name",
        args.tool
    );
    let server = args.roots.create_server(DefaultRoot::CreateIfMissing)?;
    let max_bytes = server.registry().catalog().config.get_max_message_bytes();
    let arguments = read_arguments(args.json, max_bytes as u64)?;
    let shutdown = CancellationToken::new();
    let signalled = shutdown.clone();
    tokio::spawn(async move {
        wait_for_shutdown_signal().await;
        signalled.cancel();
    });
    server.registry().start_loading();
    let mut caller =
        Caller { server, arguments, shutdown, is_confirmed: args.yes, confirmed_rights: None };
    match component_path {
        Some(path) if args.watch => caller.watch_file(path).await,
        Some(path) => caller.call_file(path).await,
        None => {
            let dispatcher = caller.server.dispatcher();
            caller
                .call_and_print(async |request| {
                    Ok(dispatcher.call_tool(&args.tool, request).await?)
                })
                .await
        }
    }
}

impl Caller {
    /// Calls each version of the file. An error is printed, since the next build may repair it.
    async fn watch_file(&mut self, path: &Path) -> Result<ExitCode> {
        let mut called_version = None;
        loop {
            if called_version.is_some() || !path.is_file() {
                let message =
                    format!("Waiting for a new {}. Press Ctrl-C to stop.", path.display());
                write_escaped(&mut io::stderr(), &format!("\n{message}"))?;
            }
            let change = wait_for_new_version(path, called_version);
            called_version = self.shutdown.run_until_cancelled(change).await;
            if called_version.is_none() {
                return Ok(ExitCode::SUCCESS);
            }
            self.server.registry().reload_stale_settings();
            if let Err(error) = self.call_file(path).await {
                write_escaped(&mut io::stderr(), &format!("error: {error:#}"))?;
            }
        }
    }

    async fn call_file(&mut self, path: &Path) -> Result<ExitCode> {
        self.server.registry().wait_for_extractors().await;
        let shutdown = self.shutdown.clone();
        let tool = shutdown.run_until_cancelled(self.load_with_consent(path)).await;
        let tool = tool.context("interrupted")??;
        let dispatcher = self.server.dispatcher();
        self.call_and_print(async |request| Ok(dispatcher.call_uninstalled(tool, request).await))
            .await
    }

    async fn call_and_print(
        &self,
        call: impl AsyncFnOnce(CallRequest) -> Result<CallResult>,
    ) -> Result<ExitCode> {
        let (progress_sender, progress_receiver) = unbounded_channel();
        let request = CallRequest {
            client: None,
            arguments: self.arguments.clone(),
            cancellation: self.shutdown.child_token(),
            progress: io::stderr().is_terminal().then_some(progress_sender),
        };
        let progress_bar = ProgressBar::no_length();
        let progress_task = tokio::spawn(display_progress(progress_bar.clone(), progress_receiver));
        let result = call(request).await;
        progress_task.abort();
        progress_bar.finish_and_clear();
        let result = result?;
        print_result(&result)?;
        Ok(if result.is_error() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    /// Loads an uninstalled tool. It keeps its write rights only if it has a grant, or if the user
    /// confirms them with `--yes` or at the prompt.
    async fn load_with_consent(&mut self, path: &Path) -> Result<Tool> {
        let ToolOrExtractor::Tool(tool) = load_uninstalled(self.server.registry(), path).await?
        else {
            bail!(
                "{} is an extractor; install and grant it, and then call read-file",
                path.display()
            );
        };
        let mut tool = Arc::unwrap_or_clone(tool);
        if !tool.authorizer.rights().can_write() || tool.is_enabled() || self.is_confirmed {
            return Ok(tool);
        }
        let rights = format_rights(tool.authorizer.rights());
        let summary = format!("{} requests: {rights}.", tool.name());
        if self.confirmed_rights.as_ref() == Some(&rights) {
            return Ok(tool);
        }
        let question = format!("{summary} Allow that for this command?");
        // On another thread, so that the event loop still handles Ctrl-C.
        let prompt = move || prompt_for_confirmation(&question);
        if io::stdin().is_terminal() && tokio::task::spawn_blocking(prompt).await?? {
            self.confirmed_rights = Some(rights);
            return Ok(tool);
        }
        tracing::warn!(
            "{} It runs read-only; pass --yes to allow all of them.",
            text::escape_line(&summary)
        );
        tool.authorizer = Arc::new(Authorizer::new(
            tool.authorizer.rights().to_read_only(),
            tool.authorizer.policy().clone(),
        ));
        Ok(tool)
    }
}

/// Waits until the file differs from `known_version` and has stopped changing. It polls, because a
/// build may delete and recreate the file's directory.
async fn wait_for_new_version(path: &Path, known_version: Option<FileStamp>) -> FileStamp {
    let mut previous = None;
    loop {
        let current = FileStamp::from_path(path).ok();
        if let Some(version) = current
            && current == previous
            && current != known_version
        {
            return version;
        }
        previous = current;
        tokio::time::sleep(WATCH_INTERVAL).await;
    }
}

/// Parses `json`, or up to `max_bytes` from stdin if it is `-`.
fn read_arguments(json: String, max_bytes: u64) -> Result<Map<String, Value>> {
    let mut json = json.into_bytes();
    if json == b"-" {
        json.clear();
        io::stdin().take(max_bytes + 1).read_to_end(&mut json)?;
    }
    let limit = text::format_size(max_bytes);
    ensure!(json.len() as u64 <= max_bytes, "the arguments are larger than {limit}");
    json_limit::count_values(&json).context("the arguments are too large")?;
    serde_json::from_slice(json.trim_prefix("\u{feff}".as_bytes()))
        .context("the arguments must be a JSON object")
}

async fn display_progress(bar: ProgressBar, mut receiver: UnboundedReceiver<Progress>) {
    while let Some(Progress { done, total, message }) = receiver.recv().await {
        let template = match total {
            Some(_) => "{bar:30} {human_pos}/{human_len} {msg}",
            None => "{spinner} {human_pos} {msg}",
        };
        bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        bar.set_length(total.unwrap_or(0));
        bar.set_position(done);
        bar.set_message(message);
    }
}

/// Writes the tool's result to stdout, unmodified unless stdout is a terminal. Errors, notes and
/// captured output go to stderr.
fn print_result(result: &CallResult) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let mut stderr = io::stderr().lock();
    if !result.captured_output.is_empty() {
        write_escaped(&mut stderr, &result.captured_output)?;
    }
    for (index, block) in result.blocks.iter().enumerate() {
        match block {
            ContentBlock::Text(text) => {
                if index == 0 && result.status == CallStatus::Stopped {
                    write_escaped(&mut stderr, &omit_quoted_output(text, &result.captured_output))?;
                } else if index > 0 || result.is_error() {
                    write_escaped(&mut stderr, text)?;
                } else if stdout.is_terminal() {
                    write_escaped(&mut stdout, text)?;
                } else {
                    stdout.write_all(text.as_bytes())?;
                    stdout.flush()?;
                    // Starts the next block on a new line if both streams are merged.
                    if result.blocks.len() > 1 && !text.ends_with('\n') {
                        writeln!(stderr)?;
                    }
                }
            }
            ContentBlock::Image { mime_type, base64 }
            | ContentBlock::Audio { mime_type, base64 } => {
                if stdout.is_terminal() {
                    write_escaped(
                        &mut stdout,
                        &format!("[{mime_type}; redirect the output to save it]"),
                    )?;
                } else {
                    stdout.write_all(&BASE64_STANDARD.decode(base64)?)?;
                }
            }
        }
        stdout.flush()?;
    }
    Ok(())
}

/// The `message` of a crash quotes the end of `output` for the model. Here that is already printed.
fn omit_quoted_output(message: &str, output: &str) -> String {
    let quotation = format!("crashed: {} (", text::escape_multiline(&get_output_tail(output)));
    message.replacen(&quotation, "crashed with the output above (", 1)
}

fn write_escaped(stream: &mut impl Write, content: &str) -> io::Result<()> {
    let content = content.replace("\r\n", "\n");
    writeln!(stream, "{}", text::escape_multiline(content.trim_end_matches('\n')))
}
