//! Converts and searches documents, and scales a photo.

use std::cell::{LazyCell, RefCell};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::harness::{Benchmark, Sample};
use crate::options::OPTIONS;
use crate::report::Report;
use crate::subject::Implementation::{Baseline, Ours};
use crate::subject::{Subject, create_subjects};
use crate::support::get_repository_path;
use crate::support::samples::{
    PdfPage, Sheet, build_docx, build_pdf, build_photo, build_pptx, build_scene, build_xlsx,
};

const MARKITDOWN_PYTHON: &str = "target/markitdown/bin/python";
const MARKITDOWN_SCRIPT: &str = "host/benches/peers/time_markitdown.py";
/// Every line and table row of a document has this word once.
const KEYWORD: &str = "shipment";
const TABLE_ROW_COUNT: usize = 20;
const SEARCHED_FILE_COUNT: usize = 1000;
/// The server does not cache the text of a file that was changed more recently.
const SETTLING_TIME: Duration = Duration::from_secs(3);

pub fn run_benchmarks(report: &mut Report) {
    // An older build has no extractors.
    if OPTIONS.is_regression_mode() {
        return;
    }
    let subjects = LazyCell::new(|| {
        let mut subjects = create_subjects();
        subjects.retain(|subject| matches!(subject.implementation, Ours | Baseline));
        write_files(&subjects);
        subjects
    });
    let markitdown = LazyCell::new(|| RefCell::new(Markitdown::start()));
    let define_conversion = |description: &str, file: &'static str| {
        let markitdown = &markitdown;
        Benchmark::new(format!("documents: convert {description}, against markitdown"), 40)
            .with(&[Ours], move |subject, _| {
                clear_document_cache(subject);
                let sample = subject.call_tool("read-file", json!({ "filename": file }));
                sample.map_answer(count_keywords)
            })
            .with(&[Baseline], move |subject, _| {
                markitdown.borrow_mut().convert(&subject.env.path(file)).map_answer(count_keywords)
            })
    };
    let benchmarks = [
        define_conversion("a PDF of 2 pages", "short.pdf"),
        define_conversion("a PDF of 20 pages", "long.pdf"),
        define_conversion("a docx of 200 paragraphs", "a.docx"),
        define_conversion("an xlsx of 500 rows", "a.xlsx"),
        define_conversion("a pptx of 20 slides", "a.pptx"),
        define_later_page(),
        define_search("documents: first search of 1,000", 3, clear_document_cache),
        define_search("documents: second search of 1,000", 20, |_| {}),
        define_photo(),
    ];
    for benchmark in benchmarks.into_iter().filter(Benchmark::is_selected) {
        benchmark.run(&subjects, report);
    }
}

fn define_later_page() -> Benchmark<'static> {
    Benchmark::new("documents: read a later page of the PDF of 20 pages", 400).with(
        &[Ours],
        |subject, _| {
            let arguments = json!({ "filename": "long.pdf", "offset": 60, "limit": 20 });
            let (reply, duration) = subject.get_client().timed_call("read-file", arguments);
            Sample { duration, answer: count_keywords(&reply.text) }
        },
    )
}

fn define_search(name: &str, sample_count: usize, prepare: fn(&Subject)) -> Benchmark<'static> {
    Benchmark::new(name, sample_count).with(&[Ours], move |subject, _| {
        prepare(subject);
        let arguments = json!({ "query": "ACME", "directory": "archive" });
        let sample = subject.call_tool("search-content", arguments);
        assert_eq!(sample.answer.matches("ACME").count(), 10, "{}", sample.answer);
        sample
    })
}

fn define_photo() -> Benchmark<'static> {
    Benchmark::new("documents: read a JPEG of 24 megapixels", 10).with(&[Ours], |subject, _| {
        let arguments = json!({ "filename": "photo.jpg" });
        let (reply, duration) = subject.get_client().timed_call("read-file", arguments);
        assert!(reply.notices.contains("1333x2000"), "{}", reply.full_text());
        Sample { duration, answer: reply.notices }
    })
}

fn clear_document_cache(subject: &Subject) {
    let directory = subject.env.home.join("cache/documents");
    if directory.exists() {
        fs::remove_dir_all(directory).unwrap();
    }
}

fn count_keywords(text: &str) -> String {
    let count = text.matches(KEYWORD).count();
    assert!(count > 0, "expected {KEYWORD:?} in: {text:.300}");
    count.to_string()
}

fn write_files(subjects: &[Subject]) {
    let mut files = vec![
        ("short.pdf".into(), generate_document("pdf", 40, "")),
        ("long.pdf".into(), generate_document("pdf", 760, "")),
        ("a.docx".into(), generate_document("docx", 200, "")),
        ("a.xlsx".into(), generate_document("xlsx", 500, "")),
        ("a.pptx".into(), generate_document("pptx", 100, "")),
        // The noise gives it a camera's file size.
        ("photo.jpg".into(), build_photo(&build_scene(6000, 4000, 24), 6)),
    ];
    for index in 0..SEARCHED_FILE_COUNT {
        let extension = ["pdf", "docx", "pdf", "xlsx", "pdf", "docx", "pptx"][index % 7];
        let customer = if index % 100 == 0 { "ACME".into() } else { format!("Customer {index}") };
        let content = generate_document(extension, 40, &customer);
        files.push((format!("archive/{index}.{extension}"), content));
    }
    for subject in subjects {
        for (path, content) in &files {
            subject.env.write(path, content);
        }
    }
    thread::sleep(SETTLING_TIME);
}

/// Generates `line_count` lines or rows, the first of which names `customer`. A PDF and a docx end
/// with a table.
fn generate_document(extension: &str, line_count: usize, customer: &str) -> Vec<u8> {
    let format_line = |index| {
        let name = if index == 0 { customer } else { "" };
        format!("The {KEYWORD} with number {index} left the warehouse on time and was paid. {name}")
    };
    let lines = Vec::from_iter((0..line_count).map(format_line));
    let lines = Vec::from_iter(lines.iter().map(|line| line.trim_end()));
    let table = [[KEYWORD, "Bolts", "12", "3.50"].as_slice(); TABLE_ROW_COUNT];
    let join_lines =
        |chunk_size| Vec::from_iter(lines.chunks(chunk_size).map(|chunk| chunk.join("\n")));
    match extension {
        "pdf" => {
            let texts = join_lines(40);
            let pages = texts.iter().map(|text| PdfPage::Text(text));
            build_pdf(&Vec::from_iter(pages.chain([PdfPage::Table(&table)])))
        }
        "docx" => build_docx(&lines, &table).to_bytes(),
        "xlsx" => {
            let rows = Vec::from_iter(lines.iter().map(|line| [*line, "Bolts", "12", "3.50"]));
            let rows = Vec::from_iter(rows.iter().map(|row| row.as_slice()));
            build_xlsx(&[Sheet { name: "Orders", rows: &rows }]).to_bytes()
        }
        _ => build_pptx(&Vec::from_iter(join_lines(5).iter().map(String::as_str))).to_bytes(),
    }
}

/// A Python process that times its own conversions, so that they exclude its start-up.
struct Markitdown {
    process: Child,
    stdout: BufReader<ChildStdout>,
}

impl Markitdown {
    fn start() -> Self {
        let mut command = Command::new(get_repository_path().join(MARKITDOWN_PYTHON));
        command.arg(get_repository_path().join(MARKITDOWN_SCRIPT));
        let process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut process = process.expect("`make bench` installs markitdown");
        Self { stdout: BufReader::new(process.stdout.take().unwrap()), process }
    }

    fn convert(&mut self, path: &Path) -> Sample {
        writeln!(self.process.stdin.as_ref().unwrap(), "{}", path.display()).unwrap();
        let mut line = String::new();
        self.stdout.read_line(&mut line).unwrap();
        let result: Value = serde_json::from_str(&line).expect("markitdown converts the file");
        Sample {
            duration: Duration::from_secs_f64(result["seconds"].as_f64().unwrap()),
            answer: result["text"].as_str().unwrap().into(),
        }
    }
}

impl Drop for Markitdown {
    /// `wait` closes stdin, which ends the script.
    fn drop(&mut self) {
        _ = self.process.wait();
    }
}
