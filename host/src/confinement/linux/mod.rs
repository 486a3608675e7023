//! Confinement on Linux. `portable.rs` has the substitutes for other systems.

mod channel;
mod helper;
mod replacement;
mod ruleset;

use anyhow::{Context, Result};

pub use self::channel::{Channel, Connection, accept_connection};
pub use self::helper::{send_request, serve_requests, start_successor};
pub use self::replacement::{is_outdated, is_root_replaced};
pub(super) use self::ruleset::query_kernel;
use crate::config::Directories;
use crate::roots::Roots;

/// Confines this process for good. No other thread may exist, because it would stay unconfined.
pub fn confine_process(
    directories: &Directories,
    roots: &Roots,
    http_port: Option<u16>,
) -> Result<()> {
    helper::start_helper(directories, roots).context("cannot start the helper process")?;
    ruleset::enforce_ruleset(directories, roots, http_port)?;
    replacement::watch_roots(roots);
    // The system's temporary directory is outside the ruleset.
    _ = tempfile::env::override_temp_dir(directories.state_directory());
    Ok(())
}
