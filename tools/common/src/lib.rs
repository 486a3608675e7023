//! The library of the built-in tools. `file-manager-mcp new` copies it into each Rust project.
//!
//! - [`fs`] wraps `wasi:filesystem`; [`path`], [`extension`] and [`destination`] examine sandbox paths.
//! - [`text`] reads and edits text files in their original encoding.
//! - [`documents`] reads other formats as text, through the extractors.
//! - [`walk`] traverses a directory tree in a deterministic order, and [`index`] narrows it.
//! - [`search`] runs a traversal in parallel and collects one page of hits.
//! - [`grep`] is the search that matches file contents.
//! - [`listing`] formats and sorts entries, and computes directory sizes.
//! - [`pagination`] and [`mod@format`] bound and format the reply.

pub mod destination;
pub mod documents;
pub mod extension;
pub mod format;
pub mod fs;
pub mod grep;
pub mod index;
pub mod listing;
pub mod pagination;
pub mod path;
pub mod search;
pub mod text;
pub mod walk;

/// Uses a fixed seed, so that a failure is reproducible.
#[cfg(test)]
fn build_proptest_config() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
