//! The search index: queries with and without it, and the cost of building it.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::harness::{Batch, Benchmark, Sample};
use crate::options::OPTIONS;
use crate::report::Report;
use crate::search::QueryKind::{IgnoreCase, Literal, Regex};
use crate::search::{QueryKind, build_content_arguments, run_ripgrep, search_content};
use crate::subject::Implementation::{Baseline, Ours};
use crate::subject::{Subject, create_subjects, run_program};
use crate::support::{Caller, Client, get_repository_path};

type Query = (&'static str, QueryKind);

struct Corpus {
    name: &'static str,
    path: &'static str,
    /// Not among `queries`, so that each of those is asked for the first time.
    warm_up_query: Query,
    queries: &'static [Query],
    includes_fff: bool,
}

const LINUX_QUERIES: &[Query] = &[
    ("kmem_cache_alloc_bulk", Literal),
    ("blk_mq_start_stopped_hw_queues", Literal),
    ("dma_fence_signal_locked", Literal),
    ("NETIF_F_GSO_SCTP", Literal),
    ("security_inode_getxattr", Literal),
    ("hrtimer_try_to_cancel", Literal),
    ("folio_wait_writeback", Literal),
    ("CONFIG_KASAN_VMALLOC", Literal),
    ("struct rhashtable_iter", Literal),
    ("devm_regulator_get_exclusive", Literal),
    ("zswap", Literal),
    ("futex_q", Literal),
    ("lz4hc", Literal),
    ("kprobe_ctlblk", Literal),
    ("eventfd_signal", Literal),
    (r"io_uring_cmd_\w+\(", Regex),
    (r"static\s+int\s+nvme_pci_\w+", Regex),
    (r"bpf_(map|prog)_inc_not_zero", Regex),
    (r"^#define\s+MAX_ORDER\b", Regex),
    (r"[a-z]+_seqcount_retry", Regex),
    ("landlock", IgnoreCase),
    ("thundering herd", IgnoreCase),
    ("cpuhp_setup_state_multi", IgnoreCase),
    ("wireguard", IgnoreCase),
];

const NODE_MODULES_QUERIES: &[Query] = &[
    ("ECONNREFUSED", Literal),
    ("setImmediate", Literal),
    ("StreamableHTTPClientTransport", Literal),
    ("queueMicrotask", Literal),
    ("discriminatedUnion", Literal),
    ("createHmac", Literal),
    ("AbortController", Literal),
    ("Symbol.asyncIterator", Literal),
    ("x-forwarded-for", Literal),
    ("unevaluatedProperties", Literal),
    ("punycode", Literal),
    ("gunzip", Literal),
    ("pkce", Literal),
    (r"class \w+Error extends Error", Regex),
    (r"process\.env\.NODE_\w+", Regex),
    (r"require\(.node:(fs|path).\)", Regex),
    (r"new\s+TextDecoder\(", Regex),
    ("deprecationwarning", IgnoreCase),
    ("www-authenticate", IgnoreCase),
    ("backpressure", IgnoreCase),
];

const CORPORA: &[Corpus] = &[
    Corpus {
        name: "Linux",
        path: "target/linux",
        warm_up_query: ("xa_store_range", Literal),
        queries: LINUX_QUERIES,
        includes_fff: true,
    },
    Corpus {
        name: "node_modules",
        path: "host/tests/clients/node_modules",
        warm_up_query: ("ECONNRESET", Literal),
        queries: NODE_MODULES_QUERIES,
        includes_fff: false,
    },
];

/// Has no literal of three characters.
const UNSELECTIVE_QUERY: Query = ("@~", Literal);
const IDLE_INTERVAL: Duration = Duration::from_millis(500);

pub fn run_benchmarks(report: &mut Report) {
    if OPTIONS.is_regression_mode() {
        return;
    }
    for corpus in CORPORA {
        let Ok(root) = dunce::canonicalize(get_repository_path().join(corpus.path)) else {
            continue;
        };
        let create_subjects = || {
            let mut subjects = create_subjects();
            subjects.iter_mut().for_each(|subject| subject.root = root.clone());
            subjects
        };
        measure_build(corpus.name, corpus.warm_up_query, &create_subjects(), report);
        measure_queries(corpus, &create_subjects(), report);
        measure_new_processes(corpus, &create_subjects(), report);
        let subjects = create_subjects();
        subjects[0].env.configure("[index]\nenabled = false");
        define_query(format!("index: off, {}, against `rg`", corpus.name), corpus.warm_up_query)
            .run(&subjects, report);
    }
    for copy_count in [1, 10] {
        measure_build_of_copies(copy_count, report);
    }
}

/// Shows how the costs grow with the size of the tree.
fn measure_build_of_copies(copy_count: usize, report: &mut Report) {
    let name = format!("{copy_count} x Linux fs/");
    let source = get_repository_path().join("target/linux/fs");
    if !source.exists() || !OPTIONS.selects_row(&format!("index: build, {name}")) {
        return;
    }
    let subjects = create_subjects();
    subjects[0].env.write("README", "Copies of one tree.");
    for index in 0..copy_count {
        run_program(&subjects[0].root, "cp", &["-r", source.to_str().unwrap(), &index.to_string()]);
    }
    measure_build(&name, CORPORA[0].warm_up_query, &subjects, report);
    run_index_command(&subjects[0], &["--clear"]);
}

/// Waits until the server, which has searched its root, has indexed it and uses no CPU.
pub fn wait_until_idle(subject: &Subject) {
    let stat_path = format!("/proc/{}/stat", subject.get_client().server.id());
    let read_cpu_times = || {
        let stat = fs::read_to_string(&stat_path).unwrap_or_default();
        String::from_iter(stat.split(' ').skip(13).take(2))
    };
    let mut previous = read_cpu_times();
    loop {
        thread::sleep(IDLE_INTERVAL);
        if std::mem::replace(&mut previous, read_cpu_times()) == previous {
            return;
        }
    }
}

fn run_index_command(subject: &Subject, options: &[&str]) -> Sample {
    subject.run_cli(&[&["index", "--root", subject.root.to_str().unwrap()], options].concat())
}

fn build_index(subject: &Subject) -> Sample {
    run_index_command(subject, &["--build", "--include-ignored"])
}

fn measure_build(
    corpus_name: &str,
    (query, kind): Query,
    subjects: &[Subject],
    report: &mut Report,
) {
    let benchmark =
        Benchmark::new(format!("index: build, {corpus_name}"), 1).with(&[Ours], |subject, _| {
            run_index_command(subject, &["--clear"]);
            build_index(subject)
        });
    benchmark.run(subjects, report);

    let name = format!("index: read 1 KB while the server builds it, {corpus_name}");
    if !OPTIONS.selects_row(&name) {
        return;
    }
    let subject = &subjects[0];
    run_index_command(subject, &["--clear"]);
    let read_file =
        || subject.call_tool("read-file", json!({ "filename": find_small_file(subject) }));
    Benchmark::new(name, 1)
        .with(&[Ours], |subject, index| {
            let mut batch = Batch::from(read_file());
            if index == 0 {
                return batch;
            }
            search_content(subject, query, kind);
            let start_time = Instant::now();
            let has_build_ended = || start_time.elapsed() > IDLE_INTERVAL && !is_building(subject);
            while !has_build_ended() {
                batch.durations.push(read_file().duration);
            }
            batch
        })
        .run(subjects, report);
    wait_until_idle(subject);
    let get_size = |path: &PathBuf| path.metadata().unwrap().len();
    let index_bytes: u64 = list_store_files(subject).iter().map(get_size).sum();
    let files = walkdir::WalkDir::new(&subject.root).into_iter().flatten();
    let tree_bytes: u64 = files.map(|entry| entry.metadata().unwrap().len()).sum();
    let sizes_mb = [tree_bytes, index_bytes].map(|bytes| Some(bytes as f64 / 1e6));
    let memory_mb = ["RssAnon", "VmHWM"].map(|field| subject.read_memory_mb(field));
    report.add_index_sizes(corpus_name, &[sizes_mb, memory_mb].concat());
}

fn find_small_file(subject: &Subject) -> &'static str {
    if subject.root.join("README").exists() { "README" } else { "ms/package.json" }
}

fn list_store_files(subject: &Subject) -> Vec<PathBuf> {
    let output = run_index_command(subject, &[]).answer;
    let (_, directory) = output.trim_end().rsplit_once(" in ").expect("the root is indexed");
    fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).collect()
}

/// The threads of a build are the only ones that have a positive nice value.
fn is_building(subject: &Subject) -> bool {
    const NICE_FIELD: usize = 16;
    let tasks = fs::read_dir(format!("/proc/{}/task", subject.get_client().server.id()));
    tasks.into_iter().flatten().flatten().any(|task| {
        let stat = fs::read_to_string(task.path().join("stat")).unwrap_or_default();
        // The fields follow the thread's name, which can contain a space.
        let (_, fields) = stat.rsplit_once(") ").unwrap_or_default();
        fields.split(' ').nth(NICE_FIELD).is_some_and(|nice| nice != "0")
    })
}

fn define_query(name: String, (query, kind): Query) -> Benchmark<'static> {
    Benchmark::new(name, 5)
        .with(&[Ours], move |subject, _| search_content(subject, query, kind))
        .with(&[Baseline], move |subject, _| run_ripgrep(&subject.root, query, kind))
}

fn measure_queries(corpus: &Corpus, subjects: &[Subject], report: &mut Report) {
    let count = corpus.queries.len();
    let format_name = |peer| format!("index: {count} queries, {}, against {peer}", corpus.name);
    let search_all = |subject: &Subject, index| {
        if index > 0 {
            return combine_samples(
                corpus.queries.iter().map(|&(query, kind)| search_content(subject, query, kind)),
            );
        }
        let sample = search_content(subject, corpus.warm_up_query.0, corpus.warm_up_query.1);
        wait_until_idle(subject);
        sample
    };
    Benchmark::new(format_name("`rg`"), 1)
        .with(&[Ours], search_all)
        .with(&[Baseline], |subject, index| {
            let queries = if index > 0 { corpus.queries } else { &[] };
            combine_samples(
                queries.iter().map(|&(query, kind)| run_ripgrep(&subject.root, query, kind)),
            )
        })
        .run(subjects, report);
    if corpus.includes_fff {
        // fff skips large and ignored files, so its answers are not compared.
        Benchmark::new(format_name("fff"), 1)
            .with(&[Ours], |subject, index| search_all(subject, index).with_answer(String::new()))
            .with(
                &[Baseline],
                |subject, index| {
                    if index > 0 { run_fff(subject, corpus) } else { Sample::default() }
                },
            )
            .run(subjects, report);
    }
    let name = format!("index: a query that it cannot narrow, {}, against `rg`", corpus.name);
    define_query(name, UNSELECTIVE_QUERY).run(subjects, report);
}

fn run_fff(subject: &Subject, corpus: &Corpus) -> Sample {
    let queries = corpus.queries.iter().map(|&(query, kind)| build_content_arguments(query, kind));
    let script = get_repository_path().join("host/benches/peers/time_fff.mjs");
    let queries = Value::from_iter(queries).to_string();
    let arguments = [script.to_str().unwrap(), subject.root.to_str().unwrap(), &queries];
    let output = run_program(&subject.root, "node", &arguments).answer;
    let parse_line = |line: &str| Duration::from_secs_f64(line.parse().unwrap());
    combine_samples(
        output.lines().map(|line| Sample { duration: parse_line(line), answer: String::new() }),
    )
}

/// Returns the geometric mean of the durations, and all answers.
fn combine_samples(samples: impl Iterator<Item = Sample>) -> Sample {
    let samples = Vec::from_iter(samples);
    let log_sum: f64 = samples.iter().map(|sample| sample.duration.as_secs_f64().ln()).sum();
    let duration = Duration::from_secs_f64((log_sum / samples.len().max(1) as f64).exp());
    Sample { duration, answer: samples.into_iter().map(|sample| sample.answer).collect() }
}

/// A new process watches nothing, so it compares the metadata of every file.
fn measure_new_processes(corpus: &Corpus, subjects: &[Subject], report: &mut Report) {
    let (query, kind) = corpus.warm_up_query;
    let arguments = build_content_arguments(query, kind);
    let search_with_ripgrep =
        |subject: &Subject, _| run_ripgrep(&subject.root, query, kind).with_answer(String::new());
    let expect_matches = |text: &str| {
        assert!(text.contains(query), "expected {query:?} in: {text}");
        String::new()
    };
    let prepare_index = |subject: &Subject, index| _ = (index == 0).then(|| build_index(subject));
    Benchmark::new(format!("index: first query after a restart, {}, against `rg`", corpus.name), 5)
        .with(&[Ours], |subject, index| {
            prepare_index(subject, index);
            let mut client = Client::start(subject.build_server_command());
            client.list_tools();
            let (reply, duration) = client.timed_call("search-content", arguments.clone());
            Sample { duration, answer: expect_matches(&reply.text) }
        })
        .with(&[Baseline], search_with_ripgrep)
        .run(subjects, report);
    Benchmark::new(format!("index: `call`, {}, against `rg`", corpus.name), 5)
        .with(&[Ours], |subject, index| {
            prepare_index(subject, index);
            let root = subject.root.to_str().unwrap();
            let sample = subject.run_cli(&[
                "call",
                "search-content",
                &arguments.to_string(),
                "--root",
                root,
            ]);
            sample.map_answer(expect_matches)
        })
        .with(&[Baseline], search_with_ripgrep)
        .run(subjects, report);
}
