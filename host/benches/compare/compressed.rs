//! Searches of a compressed log.

use std::fs;

use serde_json::json;

use crate::harness::Benchmark;
use crate::options::OPTIONS;
use crate::report::Report;
use crate::subject::Implementation::{Baseline, Ours};
use crate::subject::{create_subjects, run_program};
use crate::text::join_sorted;

const LOG_FILE: &str = "app.log.gz";
/// About 100 MB.
const LINE_COUNT: usize = 1_000_000;
const LINES_PER_ERROR: usize = 50_000;

struct Query {
    description: &'static str,
    pattern: &'static str,
    is_regex: bool,
}

const QUERIES: [Query; 2] = [
    Query { description: "a literal", pattern: "ERROR", is_regex: false },
    Query { description: "a regex", pattern: r"[A-Z]+OR id=\w+", is_regex: true },
];

impl Query {
    fn format_row_name(&self) -> String {
        format!("search {}, 100 MB log in gzip, against `zcat` and `rg`", self.description)
    }
}

pub fn run_benchmarks(report: &mut Report) {
    let is_selected = QUERIES.iter().any(|query| OPTIONS.selects_row(&query.format_row_name()));
    // The other build may have no extractors.
    if !is_selected || OPTIONS.is_regression_mode() {
        return;
    }
    let mut subjects = create_subjects();
    let root = subjects[0].root.clone();
    fs::write(root.join("app.log"), generate_log()).unwrap();
    run_program(&root, "gzip", &["app.log"]);
    for subject in &mut subjects {
        subject.root = root.clone();
    }
    for query in &QUERIES {
        let Query { pattern, is_regex, .. } = query;
        Benchmark::new(query.format_row_name(), 7)
            .with(&[Ours], |subject, _| {
                let arguments =
                    json!({ "query": pattern, "regex": is_regex, "directory": LOG_FILE });
                let sample = subject.call_tool("search-content", arguments);
                sample.map_answer(normalize_hits)
            })
            .with(&[Baseline], |subject, _| {
                let pipeline = format!("zcat {LOG_FILE} | rg --line-number '{pattern}'");
                run_program(&subject.root, "sh", &["-c", &pipeline]).map_answer(normalize_hits)
            })
            .run(&subjects, report);
    }
    report.add_peak_memory("searching a gzip log", &subjects);
}

fn normalize_hits(text: &str) -> String {
    join_sorted(text.lines().map(|line| line.trim_prefix(LOG_FILE).trim_prefix(':')))
}

/// The random fields make it compress about as well as a real log.
fn generate_log() -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let format_line = |index: usize| {
        let level = if index.is_multiple_of(LINES_PER_ERROR) { "ERROR" } else { "INFO" };
        format!(
            "{} {level} id={:012x} method=GET path=/api/v1/orders/{} status=200 duration={}ms\n",
            1_700_000_000_000 + index * 37,
            rng.u64(..1 << 48),
            rng.u32(..100_000),
            rng.u32(..900)
        )
    };
    (0..LINE_COUNT).map(format_line).collect()
}
