//! `successor`: runs the calls of a confined server, after one of its roots was replaced.

use anyhow::Result;

pub use super::helper::Args;
use crate::config::Directories;
use crate::roots::Roots;
use crate::server::Server;
use crate::{confinement, executor, mcp};

/// Confines the process and then starts the event loop, so call this before any thread is created.
pub fn run(args: &Args) -> Result<()> {
    let directories = Directories::from_environment()?;
    let mut roots = Roots::from_json(&args.roots)?;
    roots.check_paths();
    confinement::confine_process(&directories, &roots, None)?;
    executor::run_event_loop(async {
        let server = Server::new(directories, roots)?;
        server.registry().start_watching();
        Ok(mcp::successor::serve(server).await?)
    })
}
