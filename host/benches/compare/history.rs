//! Reviewing and reverting a task of many calls.

use serde_json::json;

use crate::harness::{Benchmark, Sample};
use crate::options::OPTIONS;
use crate::report::Report;
use crate::subject::Implementation::{Baseline, Ours};
use crate::subject::{Subject, create_subjects, run_program};
use crate::support::{Caller, run_git, take_snapshot};
use crate::text::generate_source;

const DIFF_ROW_NAME: &str = "show 1,000 changed files, against `git diff`";
const FILE_COUNT: usize = 1000;
const FILE_BYTES: usize = 4096;

pub fn run_benchmarks(report: &mut Report) {
    // The released build has neither operation.
    if OPTIONS.is_regression_mode() {
        return;
    }
    if OPTIONS.selects_row(DIFF_ROW_NAME) {
        let subjects = create_subjects();
        for subject in
            subjects.iter().filter(|subject| [Ours, Baseline].contains(&subject.implementation))
        {
            change_files(subject);
        }
        Benchmark::new(DIFF_ROW_NAME, 20)
            .with(&[Ours], |subject, _| {
                subject.call_tool("show-changes", json!({})).map_answer(keep_changed_lines)
            })
            .with(&[Baseline], |subject, _| {
                run_program(&subject.root, "git", &["diff"]).map_answer(keep_changed_lines)
            })
            .run(&subjects, report);
    }
    for call_count in [100, 1000] {
        let row_name = format!("revert {call_count} calls");
        if OPTIONS.selects_row(&row_name) {
            Benchmark::new(row_name, 5)
                .with(&[Ours], |subject, index| measure_revert(subject, index, call_count))
                .run(&create_subjects(), report);
        }
    }
}

fn change_files(subject: &Subject) {
    let write_files = |line: &str| {
        let content = format!("before\n{line}\nafter\n{}", generate_source(FILE_BYTES));
        for index in 0..FILE_COUNT {
            subject.env.write(&format!("{}/{index}.rs", index % 10), &content);
        }
    };
    write_files("old line");
    if subject.implementation == Ours {
        let arguments = json!({ "query": "old line", "replacement": "new line" });
        subject.get_client().call_ok("replace-text", arguments);
        return;
    }
    for arguments in [["init", "--quiet"], ["add", "--all"], ["commit", "--message=Start"]] {
        run_git(&subject.root, &arguments);
    }
    write_files("new line");
}

fn keep_changed_lines(diff: &str) -> String {
    diff.split_inclusive('\n').filter(|line| line.starts_with(['+', '-'])).collect()
}

fn measure_revert(subject: &Subject, sample_index: usize, call_count: usize) -> Sample {
    let write_file = |index: usize| {
        let filename = format!("task-{sample_index}/{}.txt", index / 2);
        let arguments = json!({ "filename": filename, "content": "line\n".repeat(index % 2 + 1), "overwrite": true });
        subject.get_client().call("create-file", arguments).call_id()
    };
    let call_ids: Vec<_> = (0..call_count).map(write_file).collect();
    let sample = subject.call_tool("undo", json!({ "since": call_ids[0] }));
    assert!(take_snapshot(&subject.root).is_empty());
    sample
}
