//! Start-up time, and the resource usage of an idle server.

use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::json;

use crate::harness::{Benchmark, Sample};
use crate::options::OPTIONS;
use crate::report::Report;
use crate::subject::Implementation::Ours;
use crate::subject::{BUILDS, SERVERS, Subject, create_subjects, write_fixture};
use crate::support::plugins::{build_probe, read_fixture};
use crate::support::{Caller, Client, read_proc_status};

const PLUGIN_COUNT: usize = 50;
/// The time for the work that follows a call to finish, before the server counts as idle.
const IDLE_DELAY: Duration = Duration::from_secs(1);
const IDLE_MEASUREMENT_DURATION: Duration = Duration::from_secs(2);

pub fn run_benchmarks(report: &mut Report) {
    let subjects = create_subjects();
    write_fixture(&subjects, "a", "text");
    Benchmark::new("start to the first tool list", 21)
        .with(SERVERS, |subject, _| measure_startup(subject))
        .run(&subjects, report);
    Benchmark::new("start with an empty cache", 3)
        .with(BUILDS, |subject, _| measure_startup(&Subject::without_cache(subject.implementation)))
        .run(&subjects, report);

    let name = format!("start with {PLUGIN_COUNT} plugins, one in Python");
    // An older build cannot load the probe, which uses every current import.
    if !OPTIONS.selects_row(&name) || OPTIONS.is_regression_mode() {
        return;
    }
    let subjects_with_plugins = create_subjects();
    for subject in &subjects_with_plugins {
        if BUILDS.contains(&subject.implementation) {
            install_plugins(subject);
        }
    }
    Benchmark::new(name, 21)
        .with(BUILDS, |subject, _| measure_startup(subject))
        .run(&subjects_with_plugins, report);

    report_idle_usage("after a call", find_ours(&subjects), report);
    report_idle_usage("after a start with an empty cache", &Subject::without_cache(Ours), report);
    let name = format!("with {PLUGIN_COUNT} plugins");
    report_idle_usage(&name, find_ours(&subjects_with_plugins), report);
}

fn find_ours(subjects: &[Subject]) -> &Subject {
    subjects.iter().find(|subject| subject.implementation == Ours).unwrap()
}

/// Times a new server process up to its first tool list, excluding its shutdown.
fn measure_startup(subject: &Subject) -> Sample {
    let command = subject.build_server_command();
    let start_time = Instant::now();
    let mut client = Client::start(command);
    let tools = client.list_tools();
    let duration = start_time.elapsed();
    assert!(!tools.is_empty(), "{:?} listed no tools", subject.implementation);
    Sample { duration, answer: String::new() }
}

fn install_plugins(subject: &Subject) {
    let count_tools = || Client::start(subject.build_server_command()).list_tools().len();
    let built_in_count = count_tools();
    subject.env.install_plugin_file("csv-summary", read_fixture("csv-summary"));
    for index in 1..PLUGIN_COUNT {
        let name = format!("tool-{index}");
        let component = build_probe(json!({ "name": name, "needs": ["read"] }));
        subject.env.install_plugin_file(&name, component);
    }
    assert_eq!(count_tools(), built_in_count + PLUGIN_COUNT);
}

fn report_idle_usage(name: &str, subject: &Subject, report: &mut Report) {
    subject.get_client().list_tools();
    subject.call_tool("list-files", json!({}));
    thread::sleep(IDLE_DELAY);
    let process_id = subject.get_client().server.id();
    let context_switch_count = measure_context_switches(process_id);
    report.add_idle_usage(name, subject.read_memory_mb("VmRSS"), context_switch_count);
}

/// Returns `None` on a system other than Linux.
fn measure_context_switches(process_id: u32) -> Option<u64> {
    let initial_count = count_context_switches(process_id)?;
    thread::sleep(IDLE_MEASUREMENT_DURATION);
    let final_count = count_context_switches(process_id)?;
    // The total decreases when a thread exits.
    Some(final_count.saturating_sub(initial_count))
}

/// Sums the voluntary context switches of all threads of a process.
fn count_context_switches(process_id: u32) -> Option<u64> {
    let mut context_switch_count = 0;
    for entry in fs::read_dir(format!("/proc/{process_id}/task")).ok()? {
        let thread_id = entry.ok()?.file_name().to_str()?.parse().ok()?;
        context_switch_count += read_proc_status(thread_id, "voluntary_ctxt_switches")?;
    }
    Some(context_switch_count)
}
