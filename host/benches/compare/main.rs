//! Times the server against other MCP servers and native programs, or against another build of
//! itself. `docs/performance.md` describes the method.
//!
//! Each row of the output is a [`harness::Benchmark`], which alternates between
//! [`subject::Subject`]s and asserts that they give the same answers.
//!
//! | Input | Meaning |
//! |---|---|
//! | first argument | Runs only the rows whose name contains one of its `\|`-separated parts. |
//! | `BENCH_BINARY` | The build under test. Default: the one that Cargo built with this benchmark. |
//! | `BENCH_AGAINST` | Another build. It replaces the peers and the baselines. |
//!
//! Relative paths start at the repository root.

#[path = "../../tests/support/mod.rs"]
mod support;

mod chart;
mod compressed;
mod documents;
mod harness;
mod history;
mod index;
mod options;
mod overhead;
mod patch;
mod plain_wasi;
mod read;
mod report;
mod search;
mod startup;
mod statistics;
mod subject;
mod text;
mod write;

fn main() {
    let mut report = report::Report::start();
    read::run_benchmarks(&mut report);
    write::run_benchmarks(&mut report);
    patch::run_benchmarks(&mut report);
    history::run_benchmarks(&mut report);
    search::run_benchmarks(&mut report);
    index::run_benchmarks(&mut report);
    compressed::run_benchmarks(&mut report);
    documents::run_benchmarks(&mut report);
    overhead::run_benchmarks(&mut report);
    startup::run_benchmarks(&mut report);
    report.finish();
}
