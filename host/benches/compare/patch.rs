//! A patch of many files. The answer is the resulting tree.

use std::fs;

use serde_json::json;

use crate::harness::{Benchmark, Sample};
use crate::options::OPTIONS;
use crate::report::Report;
use crate::subject::Implementation::Baseline;
use crate::subject::{BUILDS, Subject, create_subjects, run_program};
use crate::support::{Caller, take_snapshot};
use crate::text::generate_source;

const ROW_NAME: &str = "patch 100 files, against `git apply`, `sync`";
const TOOL: &str = "apply-patch";
const FILE_COUNT: usize = 100;
const FILE_BYTES: usize = 4096;
const SAMPLE_COUNT: usize = 20;

pub fn run_benchmarks(report: &mut Report) {
    if !OPTIONS.selects_row(ROW_NAME) {
        return;
    }
    let subjects = create_subjects();
    // An older build lacks the tool, so there is nothing to compare.
    let mut builds = subjects.iter().filter(|subject| BUILDS.contains(&subject.implementation));
    if OPTIONS.is_regression_mode() && !builds.all(|build| build.get_client().offers_tool(TOOL)) {
        return;
    }
    Benchmark::new(ROW_NAME, SAMPLE_COUNT)
        .with(BUILDS, measure_patch)
        .with(&[Baseline], measure_patch)
        .run(&subjects, report);
}

fn measure_patch(subject: &Subject, index: usize) -> Sample {
    let directory = format!("patch-{index}");
    let content = format!("before\nold\nafter\n{}", generate_source(FILE_BYTES));
    let mut patch = String::new();
    for file_index in 0..FILE_COUNT {
        let path = format!("{directory}/{}/{file_index}.rs", file_index % 10);
        subject.env.write(&path, &content);
        patch += &format!(
            "diff --git a/{path} b/{path}\n--- a/{path}\n+++ b/{path}\n\
             @@ -1,3 +1,3 @@\n before\n-old\n+new\n after\n"
        );
    }
    fs::write(subject.env.path("change.patch"), &patch).unwrap();
    // Flushes the fixture now, so that its writeback is not timed.
    run_program(&subject.root, "sync", &[]);

    let sample = if subject.implementation == Baseline {
        run_program(&subject.root, "sh", &["-c", "git apply change.patch && sync -f ."])
    } else {
        subject.call_tool(TOOL, json!({ "patch": patch }))
    };
    sample.with_answer(format!("{:?}", take_snapshot(&subject.env.path(&directory))))
}
