//! An MCP server for a directory, whose tools are sandboxed WASI components.
//!
//! A request arrives through [`cli`] or [`mcp`], which hold a [`server::Server`]. [`dispatch`]
//! looks the tool up in the [`registry`] and has the [`runtime`] create a new instance. That
//! instance accesses files only through the [`guard`], which consults [`file_manager_policy`] and
//! the search [`index`], and applies changes through the [`history`]. They use [`fs`], where wasmtime-wasi performs the I/O.
//! Each module in that list imports only later ones.
//! `docs/architecture.md` has the diagram.

pub mod audit;
pub mod backlog;
pub mod bounded_cache;
pub mod cli;
pub mod config;
pub mod confinement;
pub mod deadline;
pub mod dispatch;
pub mod executor;
pub mod fs;
pub mod git_ignore;
pub mod guard;
pub mod history;
pub mod index;
pub mod mcp;
pub mod process;
pub mod registry;
pub mod roots;
pub mod runtime;
pub mod server;
pub mod text;

/// Returns a proptest configuration with a fixed seed, so that failures are reproducible.
#[cfg(test)]
fn build_proptest_config(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
