//! Shared by the tests and the benchmarks: a temporary [`TestEnv`] in which the real binary runs,
//! and an MCP [`Client`] that connects to it.
#![allow(dead_code, unused_imports, reason = "each target that includes this module uses a subset")]

mod audit;
mod client;
mod git;
mod http;
mod index;
#[cfg(target_os = "linux")]
pub mod mounts;
pub mod plugins;
mod process;
pub mod samples;
mod skip;
mod snapshot;
mod test_env;
mod wait;

pub use client::{Caller, Client, Reply};
pub use git::{reverse_patch_in_copy, run_git};
pub use http::{HttpClient, HttpServer, TOKEN};
pub use process::{CommandOutput, read_proc_status, run_command};
use proptest::test_runner::{Config, RngSeed};
pub use skip::report_skipped;
pub use snapshot::{SnapshotEntry, take_snapshot};
pub use test_env::{TestEnv, create_symlink, get_repository_path};
pub use wait::wait_until;

/// Asserts that `text` contains each of the substrings.
#[macro_export]
macro_rules! assert_contains {
    ($text:expr, $($substring:expr),+ $(,)?) => {{
        let text = &$text;
        $(assert!(text.contains(&*$substring), "expected {:?} in:\n{text:.3000}", $substring);)+
    }};
}

/// Uses a fixed seed, so that every run tests the same `cases`.
pub fn build_proptest_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
