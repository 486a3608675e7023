//! The default command: serves the roots over stdio or HTTP.

use std::env;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result, ensure};

use crate::cli::args::{DefaultRoot, RootArgs};
use crate::config::{Directories, load_config};
use crate::confinement::{confine_process, get_landlock_status};
use crate::fs::remove_abandoned_directories;
use crate::roots::Roots;
use crate::server::Server;
use crate::{executor, mcp, text};

const TOKEN_VARIABLE: &str = "FILE_MANAGER_TOKEN";
const GENERATED_TOKEN_BYTES: usize = 24;

#[derive(clap::Args)]
pub struct Args {
    /// The directory to serve [default: $FILE_SANDBOX, $FS_ROOT or ./sandbox]
    #[arg(value_name = "DIR")]
    directory: Option<String>,
    #[command(flatten)]
    roots: RootArgs,
    /// Enable only the tools that cannot write
    #[arg(long)]
    read_only: bool,
    /// Serve Streamable HTTP at /mcp, with the bearer token in $FILE_MANAGER_TOKEN; a bare port binds loopback
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    http: Option<SocketAddr>,
}

/// Confines the process and then starts the event loop, so call this before any thread is created.
pub fn run(args: Args) -> Result<()> {
    let mut roots =
        args.roots.open_roots(args.directory.as_deref(), DefaultRoot::CreateIfMissing)?;
    if args.read_only {
        for root in &mut roots {
            root.is_writable = false;
        }
    }
    let roots = Roots::new(roots)?;
    let directories = Directories::from_environment()?;
    if get_landlock_status(&load_config(&directories, &roots)?).is_in_force() {
        confine_process(&directories, &roots, args.http.map(|address| address.port())).context(
            "cannot confine the server; to run it without Landlock, set `landlock = false` under \
             `[confinement]` in config.toml",
        )?;
    }
    executor::run_event_loop(serve(directories, roots, args.http))
}

async fn serve(directories: Directories, roots: Roots, address: Option<SocketAddr>) -> Result<()> {
    remove_abandoned_directories(&directories.temporary_directory());
    let server = Server::new(directories, roots)?;
    for root in server.roots().iter() {
        let suffix = if root.is_writable { "" } else { ", read-only" };
        let path = root.path.to_string_lossy();
        let path = text::escape_line(&path);
        match &root.startup_error {
            None => tracing::info!("serving {path}{suffix}"),
            Some(error) => tracing::warn!("{path} is served once it can be opened: {error}"),
        }
    }
    server.registry().start_watching();
    server.history().prune_in_background();
    match address {
        Some(address) => mcp::http::serve(server, address, &get_or_generate_token()?).await,
        None => mcp::stdio::serve(server).await,
    }
}

fn parse_address(argument: &str) -> Result<SocketAddr> {
    if let Ok(port) = argument.parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let address = argument.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    address.context("expected a port, or HOST:PORT")
}

fn get_or_generate_token() -> Result<String> {
    let value = env::var(TOKEN_VARIABLE).unwrap_or_default();
    let token = value.trim();
    if token.is_empty() {
        return generate_token();
    }
    ensure!(
        token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{TOKEN_VARIABLE} must be ASCII without spaces"
    );
    ensure!(!token.contains("${"), "{TOKEN_VARIABLE} contains a variable that was not expanded");
    Ok(token.into())
}

fn generate_token() -> Result<String> {
    let mut random_bytes = [0; GENERATED_TOKEN_BYTES];
    getrandom::fill(&mut random_bytes)?;
    let token = hex::encode(random_bytes);
    tracing::info!("{TOKEN_VARIABLE} is not set, so the bearer token of this run is {token}");
    Ok(token)
}
