//! Name and content searches in large source trees.

use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::harness::{Batch, Benchmark, Sample};
use crate::index::wait_until_idle;
use crate::options::OPTIONS;
use crate::report::Report;
use crate::subject::Implementation::{Baseline, Ours, RustPeer};
use crate::subject::{BUILDS, PEERS, Subject, create_subjects, run_program};
use crate::support::get_repository_path;
use crate::text::{generate_source, join_sorted};

const CONCURRENT_READ_INTERVAL: Duration = Duration::from_millis(2);
const LOG_FILE: &str = "large.log";
const LOG_BYTES: u64 = 5_000_000_000;

struct Corpus {
    name: &'static str,
    /// Relative to the repository root. The corpus is skipped if it does not exist.
    path: &'static str,
    /// On the larger corpora, the peers take minutes or run out of file descriptors.
    includes_peers: bool,
    includes_concurrent_read: bool,
    name_query: &'static str,
    literal_query: &'static str,
    regex_query: &'static str,
}

const CORPORA: &[Corpus] = &[
    Corpus {
        name: "Linux Documentation",
        path: "target/linux/Documentation",
        includes_peers: true,
        includes_concurrent_read: false,
        name_query: "ext4",
        literal_query: "PM_SUSPEND",
        regex_query: r"[A-Z]+_SUSPEND_[A-Z]+",
    },
    Corpus {
        name: "Linux",
        path: "target/linux",
        includes_peers: false,
        includes_concurrent_read: true,
        name_query: "ext4",
        literal_query: "PM_RESUME",
        regex_query: r"[A-Z]+_RESUME_[A-Z]+\(",
    },
    // The held-out corpus: do not tune the search on it.
    Corpus {
        name: "node_modules",
        path: "host/tests/clients/node_modules",
        includes_peers: false,
        includes_concurrent_read: false,
        name_query: "stdio",
        literal_query: "ECONNRESET",
        regex_query: r"class \w+Transport\b",
    },
];

#[derive(Clone, Copy, PartialEq)]
pub enum QueryKind {
    Literal,
    Regex,
    IgnoreCase,
}

pub fn run_benchmarks(report: &mut Report) {
    // The other build may not have `tail`.
    if !OPTIONS.is_regression_mode() {
        run_tail_benchmark(report);
    }
    for corpus in CORPORA {
        let Ok(root) = dunce::canonicalize(get_repository_path().join(corpus.path)) else {
            eprintln!("skipping the corpus {}: {} does not exist", corpus.name, corpus.path);
            continue;
        };
        let mut subjects = create_subjects();
        for subject in &mut subjects {
            subject.root = root.clone();
        }
        define_name_search(corpus).run(&subjects, report);
        for kind in [QueryKind::Literal, QueryKind::Regex, QueryKind::IgnoreCase] {
            define_content_search(corpus, kind).run(&subjects, report);
        }
        report.add_peak_memory(&format!("searching {}", corpus.name), &subjects);
        if corpus.includes_concurrent_read {
            Benchmark::new(format!("read 1 KB during a search of {}", corpus.name), 5)
                .with(BUILDS, |subject, _| measure_reads_during_search(subject, corpus))
                .run(&subjects, report);
        }
    }
}

fn run_tail_benchmark(report: &mut Report) {
    let subjects = create_subjects();
    for subject in &subjects {
        write_sparse_log(&subject.env.path(LOG_FILE));
    }
    let extract_errors =
        |text: &str| join_sorted(text.lines().filter_map(|line| line.rsplit(':').next()));
    Benchmark::new("search the last 5 matches, 5 GB log, against `tac` and `grep`", 100)
        .with(&[Ours], |subject, _| {
            let arguments = json!({ "query": "ERROR", "directory": LOG_FILE, "tail": 5 });
            subject.call_tool("search-content", arguments).map_answer(extract_errors)
        })
        .with(&[Baseline], |subject, _| {
            let pipeline = format!("tac {LOG_FILE} | grep -m 5 ERROR");
            run_program(&subject.root, "sh", &["-c", &pipeline]).map_answer(extract_errors)
        })
        .run(&subjects, report);
}

/// Writes 2 MB of text, with an error every 100 KB, at each end of a file. The rest is a hole.
fn write_sparse_log(path: &Path) {
    let mut file = fs::File::create(path).unwrap();
    for offset in [0, LOG_BYTES] {
        file.seek(SeekFrom::Start(offset)).unwrap();
        for index in 0..20 {
            writeln!(file, "{}ERROR {offset}-{index}", generate_source(100_000)).unwrap();
        }
    }
}

fn build_search_arguments(query: &str) -> Value {
    json!({ "query": query, "include_ignored": true, "limit": 5000 })
}

fn define_name_search(corpus: &Corpus) -> Benchmark<'_> {
    let query = corpus.name_query;
    let benchmark = Benchmark::new(format!("search names, {}, against `fd`", corpus.name), 11)
        .with(BUILDS, move |subject, index| {
            let sample = subject.call_tool("search-files", build_search_arguments(query));
            let sample = wait_after_warm_up(subject, index, sample);
            sample.map_answer(|text| extract_paths(text, &subject.root))
        })
        .with(&[Baseline], move |subject, _| {
            let sample = run_program(&subject.root, "fd", &["-uiF", query]);
            sample.map_answer(|text| extract_paths(text, &subject.root))
        });
    if !corpus.includes_peers {
        return benchmark;
    }
    benchmark.with(PEERS, move |subject, _| {
        let arguments = json!({ "path": subject.root, "pattern": format!("**/*{query}*") });
        let sample = subject.call_tool("search_files", arguments);
        sample.map_answer(|text| extract_paths(text, &subject.root))
    })
}

/// Returns the paths in `text`, relative to `root` and without a trailing slash.
fn extract_paths(text: &str, root: &Path) -> String {
    let root_prefix = format!("{}/", root.display());
    let paths = text.lines().filter(|line| !line.starts_with("Found "));
    join_sorted(paths.map(|path| path.trim_start_matches(&root_prefix).trim_end_matches('/')))
}

fn define_content_search(corpus: &Corpus, kind: QueryKind) -> Benchmark<'_> {
    let description = match kind {
        QueryKind::Literal => "a literal",
        QueryKind::Regex => "a regex",
        QueryKind::IgnoreCase => "ignoring case",
    };
    let query = if kind == QueryKind::Regex { corpus.regex_query } else { corpus.literal_query };
    let name = format!("search {description}, {}, against `rg`", corpus.name);
    let benchmark = Benchmark::new(name, 7)
        .with(BUILDS, move |subject, index| {
            wait_after_warm_up(subject, index, search_content(subject, query, kind))
        })
        .with(&[Baseline], move |subject, _| run_ripgrep(&subject.root, query, kind));
    if !corpus.includes_peers {
        return benchmark;
    }
    benchmark.with(&[RustPeer], move |subject, _| search_with_rust_peer(subject, query, kind))
}

/// The warm-up makes the server index its root.
fn wait_after_warm_up(subject: &Subject, index: usize, sample: Sample) -> Sample {
    if index == 0 {
        wait_until_idle(subject);
    }
    sample
}

pub fn build_content_arguments(query: &str, kind: QueryKind) -> Value {
    let mut arguments = build_search_arguments(query);
    arguments["regex"] = json!(kind == QueryKind::Regex);
    arguments["ignore_case"] = json!(kind == QueryKind::IgnoreCase);
    arguments
}

pub fn search_content(subject: &Subject, query: &str, kind: QueryKind) -> Sample {
    let arguments = build_content_arguments(query, kind);
    subject.call_tool("search-content", arguments).map_answer(extract_locations)
}

pub fn run_ripgrep(root: &Path, query: &str, kind: QueryKind) -> Sample {
    let flags = match kind {
        QueryKind::Literal => "-F",
        QueryKind::Regex => "-s",
        QueryKind::IgnoreCase => "-Fi",
    };
    run_program(root, "rg", &["-uun", flags, query, "."]).map_answer(extract_locations)
}

/// Reduces each `path:line:text` in `text` to `path:line`.
fn extract_locations(text: &str) -> String {
    join_sorted(text.lines().map(|line| {
        let fields: Vec<_> = line.trim_start_matches("./").split(':').take(2).collect();
        fields.join(":")
    }))
}

fn search_with_rust_peer(subject: &Subject, query: &str, kind: QueryKind) -> Sample {
    let root = &subject.root;
    let is_regex = kind == QueryKind::Regex;
    let arguments =
        json!({ "path": root, "pattern": "**/*", "query": query, "is_regex": is_regex });
    let sample = subject.call_tool("search_files_content", arguments);
    let mut locations = parse_rust_peer_locations(&sample.answer, root);
    if kind != QueryKind::IgnoreCase {
        // The Rust peer always ignores case, so its additional matches are dropped.
        let expected = run_ripgrep(root, query, kind).answer;
        locations.retain(|location| expected.lines().any(|line| line == location));
    }
    sample.with_answer(join_sorted(locations))
}

/// The Rust peer prints each absolute path, followed by an indented `line:…` for each match.
fn parse_rust_peer_locations(text: &str, root: &Path) -> Vec<String> {
    let root_prefix = format!("{}/", root.display());
    let mut current_path = "";
    let mut locations = Vec::new();
    for line in text.lines() {
        if let Some(match_line) = line.strip_prefix("  ") {
            let line_number = match_line.split(':').next().unwrap();
            locations.push(format!("{current_path}:{line_number}"));
        } else if let Some(path) = line.strip_prefix(&root_prefix) {
            current_path = path;
        }
    }
    locations
}

/// Starts one search, and times small reads on the same connection until its reply arrives.
fn measure_reads_during_search(subject: &Subject, corpus: &Corpus) -> Batch {
    let mut client = subject.get_client();
    let search_id =
        client.send_call("search-content", build_search_arguments(corpus.literal_query));
    let mut batch = Batch::default();
    while client.pending_messages.is_empty() {
        thread::sleep(CONCURRENT_READ_INTERVAL);
        let (reply, duration) = client.timed_call("read-file", json!({ "filename": "README" }));
        assert!(!reply.is_error, "read-file failed: {}", reply.full_text());
        batch.durations.push(duration);
        batch.answer = reply.text;
    }
    let search_reply = client.wait_for_reply(search_id);
    assert!(!search_reply.is_error, "search-content failed: {}", search_reply.full_text());
    batch
}
