//! The time that the audit log and the guard add to a small read.

use serde_json::json;

use crate::harness::{Benchmark, Sample};
use crate::options::OPTIONS;
use crate::plain_wasi::run_without_guard;
use crate::report::Report;
use crate::subject::Implementation::{Baseline, OtherBuild, Ours};
use crate::subject::{BUILDS, create_subjects, write_fixture};
use crate::support::plugins::{parse_steps, read_fixture};
use crate::text::generate_source;

const AUDIT_DISABLED_CONFIG: &str = "[audit]\nenabled = false";
const READ_COUNT: u32 = 500;

pub fn run_benchmarks(report: &mut Report) {
    run_audit_benchmark(report);
    run_guard_benchmark(report);
}

fn run_audit_benchmark(report: &mut Report) {
    let subjects = create_subjects();
    write_fixture(&subjects, "src/a.rs", &generate_source(4096));
    for subject in &subjects {
        if subject.implementation == Baseline {
            subject.env.configure(AUDIT_DISABLED_CONFIG);
        }
    }
    Benchmark::new("audit: read 4 KB, against the log disabled", 2000)
        .with(&[Ours, OtherBuild, Baseline], |subject, _| {
            subject.call_tool("read-file", json!({ "filename": "src/a.rs" }))
        })
        .run(&subjects, report);
}

/// The guard cannot be disabled, so this compares the marginal cost of one read within a call.
fn run_guard_benchmark(report: &mut Report) {
    let name = "guard: open and read, against plain wasmtime-wasi";
    // An older build cannot load the probe, which uses every current import.
    if !OPTIONS.selects_row(name) || OPTIONS.is_regression_mode() {
        return;
    }
    let subjects = create_subjects();
    write_fixture(&subjects, "src/b", "x");
    let config = format!("{AUDIT_DISABLED_CONFIG}\n[tools.probe]\nrights.read = ['**']");
    for subject in &subjects {
        if BUILDS.contains(&subject.implementation) {
            subject.env.configure(&config);
            subject.env.install_plugin_file("probe", read_fixture("probe"));
            subject.run_cli(&["grant", "probe", "--yes"]);
        }
    }
    Benchmark::new(name, 60)
        .with(BUILDS, |subject, _| {
            measure_marginal_read(|script| subject.call_tool("probe", parse_steps(script)))
        })
        .with(&[Baseline], |subject, _| {
            measure_marginal_read(|script| {
                Sample::measure(|| run_without_guard(&subject.env, script))
            })
        })
        .run(&subjects, report);
}

/// Subtracts a script of no-op steps from a script of reads, and divides by `READ_COUNT`.
fn measure_marginal_read(run_script: impl Fn(&str) -> Sample) -> Sample {
    let repeat_step = |step| vec![step; READ_COUNT as usize].join(";");
    // `at` calls WASI directly. `std` polls its streams, which costs plain wasmtime-wasi a thread
    // switch and would inflate the baseline.
    let reads = run_script(&repeat_step("at . read src/b"));
    assert!(reads.answer.starts_with("ok"), "the probe failed to read: {:.200}", reads.answer);
    let no_ops = run_script(&repeat_step("echo x"));
    let duration = reads.duration.saturating_sub(no_ops.duration) / READ_COUNT;
    Sample { duration, answer: reads.answer }
}
