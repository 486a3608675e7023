//! Changes to one file, and to thousands of files. Each answer is the resulting file content.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::harness::{Benchmark, Sample};
use crate::report::Report;
use crate::subject::Implementation::Baseline;
use crate::subject::{
    BUILDS, PEERS, SERVERS, Subject, create_subjects, run_program, write_fixture,
};
use crate::support::take_snapshot;
use crate::text::generate_source;

const SMALL_FILE_BYTES: usize = 4096;
const LARGE_FILE_BYTES: usize = 1 << 20;
const BULK_FILE_BYTES: usize = 2048;

/// An operation on many files, and the shell script that is its baseline.
struct BulkOperation {
    name: &'static str,
    file_count: usize,
    get_file_name: fn(usize) -> String,
    tool: &'static str,
    /// Receives the directory that holds the files.
    build_arguments: fn(&str) -> Value,
    baseline_script: &'static str,
}

const BULK_OPERATIONS: &[BulkOperation] = &[
    BulkOperation {
        name: "organize 10,000 files, against `mv`",
        file_count: 10_000,
        get_file_name: get_flat_file_name,
        tool: "organize-files",
        build_arguments: |directory| json!({ "directory": directory }),
        baseline_script: "for e in pdf jpg txt zip; do mkdir $e && mv *.$e $e; done",
    },
    BulkOperation {
        name: "replace in 1,000 files, against `sed -i`, `sync`",
        file_count: 1000,
        get_file_name: get_nested_file_name,
        tool: "replace-text",
        build_arguments: |directory| json!({ "directory": directory, "query": "compute", "replacement": "work" }),
        baseline_script: "sed -i s/compute/work/g tree/*/*.rs && sync -f .",
    },
    BulkOperation {
        name: "copy 10,000 files, against `cp -a`",
        file_count: 10_000,
        get_file_name: get_nested_file_name,
        tool: "copy-file",
        build_arguments: |directory| {
            let destination = format!("{directory}/copy");
            json!({ "filename": format!("{directory}/tree"), "destination": destination })
        },
        baseline_script: "cp -a tree copy",
    },
    BulkOperation {
        name: "delete 10,000 files, against `rm -r`",
        file_count: 10_000,
        get_file_name: get_nested_file_name,
        tool: "delete-file",
        build_arguments: |directory| json!({ "filename": format!("{directory}/tree"), "recursive": true }),
        baseline_script: "rm -r tree",
    },
];

pub fn run_benchmarks(report: &mut Report) {
    let subjects = create_subjects();
    write_fixture(&subjects, "work/original.rs", &generate_source(SMALL_FILE_BYTES));
    let mut benchmarks = vec![
        define_file_creation(),
        define_move(),
        define_directory_creation(),
        define_overwrite("4 KB", SMALL_FILE_BYTES, 600),
        define_edit("4 KB", SMALL_FILE_BYTES, 600),
        define_overwrite("1 MB", LARGE_FILE_BYTES, 60),
        define_edit("1 MB", LARGE_FILE_BYTES, 60),
        define_append(),
    ];
    benchmarks.extend(define_copy_delete_undo());
    benchmarks.extend(BULK_OPERATIONS.iter().map(define_bulk_operation));
    for benchmark in benchmarks {
        benchmark.run(&subjects, report);
    }
    report.add_peak_memory("after the writes", &subjects);
}

fn get_work_path(subject: &Subject, name: &str) -> PathBuf {
    subject.env.path("work").join(name)
}

/// Replaces the answer of `sample` by the content of the file `name`.
fn read_back(sample: Sample, subject: &Subject, name: &str) -> Sample {
    sample.with_answer(fs::read_to_string(get_work_path(subject, name)).unwrap())
}

/// Times the creation or replacement of the file `name`, on any implementation.
fn write_file(subject: &Subject, name: &str, content: &str) -> Sample {
    let path = get_work_path(subject, name);
    let sample = if BUILDS.contains(&subject.implementation) {
        let arguments = json!({ "path": path, "content": content, "overwrite": true });
        subject.call_tool("create-file", arguments)
    } else if PEERS.contains(&subject.implementation) {
        subject.call_tool("write_file", json!({ "path": path, "content": content }))
    } else {
        Sample::measure(|| {
            let staged_path = path.with_extension("staged");
            let mut file = File::create(&staged_path).unwrap();
            file.write_all(content.as_bytes()).unwrap();
            file.sync_all().unwrap();
            fs::rename(staged_path, &path).unwrap();
            String::new()
        })
    };
    read_back(sample, subject, name)
}

fn define_file_creation() -> Benchmark<'static> {
    Benchmark::new("new file of 4 KB", 1000).with(SERVERS, |subject, index| {
        write_file(subject, &format!("{index}.rs"), &generate_source(SMALL_FILE_BYTES))
    })
}

fn define_move() -> Benchmark<'static> {
    let move_file = |subject: &Subject, index: usize, tool, source_key: &str| {
        let source = get_work_path(subject, &format!("{index}.txt"));
        fs::write(&source, "text").unwrap();
        let new_name = format!("moved-{index}.txt");
        let destination = get_work_path(subject, &new_name);
        let arguments = json!({ source_key: source, "destination": destination });
        read_back(subject.call_tool(tool, arguments), subject, &new_name)
    };
    Benchmark::new("move", 1000)
        .with(BUILDS, move |subject, index| move_file(subject, index, "move-file", "filename"))
        .with(PEERS, move |subject, index| move_file(subject, index, "move_file", "source"))
}

fn define_directory_creation() -> Benchmark<'static> {
    let create_directory = |subject: &Subject, index: usize, tool| {
        let path = get_work_path(subject, &format!("d{index}"));
        let sample = subject.call_tool(tool, json!({ "path": path }));
        assert!(path.is_dir(), "{tool} did not create {}", path.display());
        sample.with_answer(String::new())
    };
    Benchmark::new("new directory", 1000)
        .with(BUILDS, move |subject, index| create_directory(subject, index, "create-directory"))
        .with(PEERS, move |subject, index| create_directory(subject, index, "create_directory"))
}

fn format_version_marker(version: usize) -> String {
    format!("version {version};")
}

fn generate_version(byte_count: usize, version: usize) -> String {
    format!("{}{}\n", generate_source(byte_count), format_version_marker(version))
}

fn define_overwrite(size: &str, byte_count: usize, sample_count: usize) -> Benchmark<'static> {
    let overwrite = move |subject: &Subject, index: usize| {
        write_file(subject, "a.rs", &generate_version(byte_count, index))
    };
    Benchmark::new(format!("overwrite {size}, against write, fsync, rename"), sample_count)
        .with(SERVERS, overwrite)
        .with(&[Baseline], overwrite)
}

/// Sample `index` edits the file from version `index` to version `index + 1`.
fn define_edit(size: &str, byte_count: usize, sample_count: usize) -> Benchmark<'static> {
    const FILE_NAME: &str = "b.rs";
    let edit_file = move |subject: &Subject, index: usize, tool, old_key: &str, new_key: &str| {
        let path = get_work_path(subject, FILE_NAME);
        if index == 0 {
            fs::write(&path, generate_version(byte_count, 0)).unwrap();
        }
        let old_text = format_version_marker(index);
        let new_text = format_version_marker(index + 1);
        let arguments =
            json!({ "path": path, "edits": [{ old_key: old_text, new_key: new_text }] });
        read_back(subject.call_tool(tool, arguments), subject, FILE_NAME)
    };
    Benchmark::new(format!("edit {size}, against write, fsync, rename"), sample_count)
        .with(BUILDS, move |subject, index| {
            edit_file(subject, index, "edit-file", "old_text", "new_text")
        })
        .with(PEERS, move |subject, index| {
            edit_file(subject, index, "edit_file", "oldText", "newText")
        })
        .with(&[Baseline], move |subject, index| {
            write_file(subject, FILE_NAME, &generate_version(byte_count, index + 1))
        })
}

fn define_append() -> Benchmark<'static> {
    Benchmark::new("append a line", 500).with(BUILDS, |subject, _| {
        let arguments = json!({ "filename": "work/log", "content": "line\n" });
        read_back(subject.call_tool("append-file", arguments), subject, "log")
    })
}

/// Each row works on the files of the previous one. Its name contains the previous row's name, so
/// the filter `copy 4 KB` selects all three.
fn define_copy_delete_undo() -> [Benchmark<'static>; 3] {
    const SAMPLE_COUNT: usize = 500;
    let get_copy_name = |index: usize| format!("copy-{index}.rs");
    let copy = Benchmark::new("copy 4 KB", SAMPLE_COUNT).with(BUILDS, move |subject, index| {
        let name = get_copy_name(index);
        let destination = format!("work/{name}");
        let arguments = json!({ "filename": "work/original.rs", "destination": destination });
        read_back(subject.call_tool("copy-file", arguments), subject, &name)
    });
    let delete = Benchmark::new("delete that copy 4 KB", SAMPLE_COUNT);
    let delete = delete.with(BUILDS, move |subject, index| {
        let path = format!("work/{}", get_copy_name(index));
        let sample = subject.call_tool("delete-file", json!({ "filename": path }));
        assert!(!subject.env.exists(&path), "delete-file did not delete {path}");
        sample.with_answer(String::new())
    });
    let undo = Benchmark::new("undo the delete of that copy 4 KB", SAMPLE_COUNT);
    let undo = undo.with(BUILDS, move |subject, index| {
        let restored_name = get_copy_name(SAMPLE_COUNT - index);
        read_back(subject.call_tool("undo", json!({})), subject, &restored_name)
    });
    [copy, delete, undo]
}

fn get_flat_file_name(index: usize) -> String {
    const EXTENSIONS: [&str; 4] = ["pdf", "jpg", "txt", "zip"];
    format!("{index}.{}", EXTENSIONS[index % EXTENSIONS.len()])
}

fn get_nested_file_name(index: usize) -> String {
    format!("tree/{}/{index}.rs", index % 100)
}

fn define_bulk_operation(operation: &BulkOperation) -> Benchmark<'_> {
    let measure =
        |subject: &Subject, index: usize| measure_bulk_operation(operation, subject, index);
    Benchmark::new(operation.name, 5).with(BUILDS, measure).with(&[Baseline], measure)
}

fn measure_bulk_operation(operation: &BulkOperation, subject: &Subject, index: usize) -> Sample {
    let directory = format!("work/{}-{index}", operation.tool);
    let content = generate_source(BULK_FILE_BYTES);
    for file_name in (0..operation.file_count).map(operation.get_file_name) {
        subject.env.write(&format!("{directory}/{file_name}"), &content);
    }
    // Flushes the fixture now, so that its writeback is not timed.
    run_program(&subject.root, "sync", &[]);

    let absolute_directory = subject.env.path(&directory);
    let sample = if subject.implementation == Baseline {
        run_program(&absolute_directory, "sh", &["-c", operation.baseline_script])
    } else {
        subject.call_tool(operation.tool, (operation.build_arguments)(&directory))
    };
    sample.with_answer(format!("{:?}", take_snapshot(&absolute_directory)))
}
