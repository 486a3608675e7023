//! Reads and listings on stdio, over HTTP, and through the `call` command.

use std::fs;

use serde_json::json;

use crate::harness::{Benchmark, Sample};
use crate::options::OPTIONS;
use crate::report::Report;
use crate::subject::Implementation::{Baseline, Official, RustPeer};
use crate::subject::{
    BUILDS, PEERS, SERVERS, Subject, create_subjects, run_program, write_fixture,
};
use crate::text::{generate_source, join_sorted};

const SMALL_FILE: &str = "src/small.rs";
const LARGE_FILE: &str = "large.rs";
const SMALL_FILE_BYTES: usize = 4096;
const LARGE_FILE_BYTES: usize = 1 << 20;

pub fn run_benchmarks(report: &mut Report) {
    let subjects = create_subjects();
    write_fixture(&subjects, SMALL_FILE, &generate_source(SMALL_FILE_BYTES));
    write_fixture(&subjects, LARGE_FILE, &generate_source(LARGE_FILE_BYTES));
    let benchmarks = [
        Benchmark::new("ping", 500).with(SERVERS, |subject, _| subject.send_ping()),
        define_read("read 4 KB", SMALL_FILE, 1000),
        define_read("read 1 MB, all pages", LARGE_FILE, 100),
        define_tail(),
        define_multiple_read(&subjects),
        define_file_info(),
        define_listing(&subjects, 20, 1000),
        define_listing(&subjects, 1400, 400),
        define_http_read("HTTP: read 4 KB", SMALL_FILE, 500),
        define_http_read("HTTP: read 1 MB", LARGE_FILE, 50),
        define_cli_read(),
        define_cli_search(),
    ];
    for benchmark in benchmarks {
        benchmark.run(&subjects, report);
    }
    report.add_peak_memory("after the reads", &subjects);

    // An older build may not have `page_kib`.
    if !OPTIONS.is_regression_mode() {
        let subjects = create_subjects();
        subjects[0].env.configure("[limits]\npage_kib = 1024");
        write_fixture(&subjects, LARGE_FILE, &generate_source(1_000_000));
        define_read("read 1 MB in one page", LARGE_FILE, 100).run(&subjects, report);
    }
}

fn define_read(name: &str, file: &'static str, sample_count: usize) -> Benchmark<'static> {
    Benchmark::new(name, sample_count)
        .with(BUILDS, move |subject, _| subject.call_tool("read-file", json!({ "filename": file })))
        .with(PEERS, move |subject, _| {
            subject.call_tool("read_text_file", json!({ "path": subject.env.path(file) }))
        })
        .with(&[Baseline], move |subject, _| Sample::measure(|| subject.env.read(file)))
}

fn define_tail() -> Benchmark<'static> {
    let get_last_line = |text: &str| text.trim_end().lines().last().unwrap().to_owned();
    let call_peer = move |subject: &Subject, tool| {
        let arguments = json!({ "path": subject.env.path(LARGE_FILE), "tail": 20, "lines": 20 });
        subject.call_tool(tool, arguments).map_answer(get_last_line)
    };
    Benchmark::new("read the last 20 lines", 500)
        .with(BUILDS, move |subject, _| {
            let arguments = json!({ "filename": LARGE_FILE, "tail": 20 });
            subject.call_tool("read-file", arguments).map_answer(get_last_line)
        })
        .with(&[Official], move |subject, _| call_peer(subject, "read_text_file"))
        .with(&[RustPeer], move |subject, _| call_peer(subject, "tail_file"))
}

fn define_multiple_read(subjects: &[Subject]) -> Benchmark<'static> {
    let list_files = || (0..10).map(|index| format!("src/{index}.rs"));
    for file in list_files() {
        write_fixture(subjects, &file, &generate_source(SMALL_FILE_BYTES));
    }
    let read_files = move |subject: &Subject, tool| {
        let paths: Vec<_> = list_files().map(|file| subject.env.path(&file)).collect();
        let sample = subject.call_tool(tool, json!({ "paths": paths }));
        // Each server has its own file headers, so the answer is the number of source lines.
        sample.map_answer(|text| text.matches("let value_").count().to_string())
    };
    Benchmark::new("read 10 files of 4 KB", 500)
        .with(BUILDS, move |subject, _| read_files(subject, "read-multiple-files"))
        .with(&[Official], move |subject, _| read_files(subject, "read_multiple_files"))
        .with(&[RustPeer], move |subject, _| read_files(subject, "read_multiple_text_files"))
}

fn define_file_info() -> Benchmark<'static> {
    let byte_count = generate_source(SMALL_FILE_BYTES).len();
    let get_info = move |subject: &Subject, tool| {
        let sample = subject.call_tool(tool, json!({ "path": subject.env.path(SMALL_FILE) }));
        let expected = format!("size: {byte_count}");
        assert!(sample.answer.contains(&expected), "expected {expected:?} in: {}", sample.answer);
        sample.with_answer(expected)
    };
    Benchmark::new("file-info", 1000)
        .with(BUILDS, move |subject, _| get_info(subject, "file-info"))
        .with(PEERS, move |subject, _| get_info(subject, "get_file_info"))
}

fn define_listing(
    subjects: &[Subject],
    entry_count: usize,
    sample_count: usize,
) -> Benchmark<'static> {
    for index in 0..entry_count {
        write_fixture(subjects, &format!("{entry_count}/file-{index}.txt"), "");
    }
    let get_directory = move |subject: &Subject| subject.env.path(&entry_count.to_string());
    // The peers put a tag such as `[FILE]` before each name.
    let extract_names =
        |text: &str| join_sorted(text.lines().filter_map(|line| line.rsplit(' ').next()));
    Benchmark::new(format!("list {entry_count} entries"), sample_count)
        .with(BUILDS, move |subject, _| {
            let arguments = json!({ "directory": get_directory(subject), "limit": 2000 });
            subject.call_tool("list-files", arguments).map_answer(extract_names)
        })
        .with(PEERS, move |subject, _| {
            let arguments = json!({ "path": get_directory(subject) });
            subject.call_tool("list_directory", arguments).map_answer(extract_names)
        })
        .with(&[Baseline], move |subject, _| {
            let directory = get_directory(subject);
            let sample = Sample::measure(|| {
                let entries = fs::read_dir(&directory).unwrap().map(Result::unwrap);
                entries.map(|entry| entry.file_name().into_string().unwrap() + "\n").collect()
            });
            sample.map_answer(extract_names)
        })
}

fn define_http_read(name: &str, file: &'static str, sample_count: usize) -> Benchmark<'static> {
    Benchmark::new(name, sample_count)
        .with(BUILDS, move |subject, _| {
            subject.call_tool_over_http("read-file", json!({ "filename": file }))
        })
        .with(&[Baseline], move |subject, _| Sample::measure(|| subject.env.read(file)))
}

fn define_cli_read() -> Benchmark<'static> {
    let arguments = json!({ "filename": SMALL_FILE }).to_string();
    Benchmark::new("`call`: read 4 KB, against `cat`", 100)
        .with(BUILDS, move |subject, _| subject.run_cli(&["call", "read-file", &arguments]))
        .with(&[Baseline], |subject, _| run_program(&subject.root, "cat", &[SMALL_FILE]))
}

fn define_cli_search() -> Benchmark<'static> {
    const QUERY: &str = "value_009999";
    let arguments = json!({ "query": QUERY, "directory": LARGE_FILE }).to_string();
    Benchmark::new("`call`: search 1 MB, against `rg`", 100)
        .with(BUILDS, move |subject, _| subject.run_cli(&["call", "search-content", &arguments]))
        .with(&[Baseline], |subject, _| {
            let sample = run_program(&subject.root, "rg", &["-Hn", QUERY, LARGE_FILE]);
            sample.map_answer(|text| text.trim_end().to_owned())
        })
}
