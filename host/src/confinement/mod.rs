//! Layer 3 of the containment: a serving process confines itself with Landlock.
//!
//! A ruleset binds to inodes, and can never be widened. What a server must do beyond it, such as
//! starting a compiler, is a [`Request`] to a helper process that it starts beforehand.

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod system;

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

pub use self::system::{
    Channel, Connection, accept_connection, confine_process, is_outdated, is_root_replaced,
    send_request, serve_requests, start_successor,
};
use crate::config::Config;

/// The hidden command that runs the helper process.
pub const HELPER_COMMAND: &str = "helper";

/// The hidden command that takes over the calls after a root was replaced.
pub const SUCCESSOR_COMMAND: &str = "successor";

/// Whether a server on this machine confines itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LandlockStatus {
    InForce,
    /// The kernel is older than 6.7, and has no rules for TCP.
    FilesOnly,
    Disabled,
    Unavailable,
}

impl LandlockStatus {
    pub fn is_in_force(self) -> bool {
        matches!(self, Self::InForce | Self::FilesOnly)
    }

    /// Completes the sentence "Landlock is …".
    pub fn describe(self) -> &'static str {
        match self {
            Self::InForce => "in force",
            Self::FilesOnly => "in force for files; restricting connections needs Linux 6.7",
            Self::Disabled => "not in force: the config disables it",
            Self::Unavailable => "not in force: it needs Linux 5.19 with Landlock enabled",
        }
    }
}

/// Returns the status of a server that starts now with `config`.
pub fn get_landlock_status(config: &Config) -> LandlockStatus {
    if config.confinement.landlock { system::query_kernel() } else { LandlockStatus::Disabled }
}

/// What the helper does for a confined server. It validates each request against its own arguments.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Compiles the built-in component with `digest`, or without one all of them in the background.
    Compile { digest: Option<String> },
    /// Returns the git ignore files of a repository, as JSON.
    ListIgnoreFiles { work_tree: PathBuf, root: PathBuf },
    /// Returns the content of a config file or a plugin.
    ReadFile { path: PathBuf },
}

/// Reads a config file or a plugin, which a symlink may have put outside the ruleset.
pub fn read_own_file(path: &Path) -> io::Result<Vec<u8>> {
    fs::read(path).or_else(|error| {
        if error.kind() != io::ErrorKind::PermissionDenied {
            return Err(error);
        }
        send_request(&Request::ReadFile { path: path.into() }).unwrap_or(Err(error))
    })
}
