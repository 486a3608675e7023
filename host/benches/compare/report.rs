//! Prints the results as Markdown tables, in the form that `docs/performance.md` uses.

use std::collections::BTreeMap;
use std::fs;

use crate::chart::{Bar, draw_chart};
use crate::options::OPTIONS;
use crate::statistics::{Interval, Timings, bootstrap_median_ratio};
use crate::subject::Implementation::{self, Baseline, Official, OtherBuild, Ours, RustPeer};
use crate::subject::{PEERS, Subject};
use crate::support::get_repository_path;
use crate::text::format_figure;

/// The ratio between two builds above which a row counts as slower.
const MAX_REGRESSION_RATIO: f64 = 1.05;

const COMPARISON_COLUMNS: &[&str] =
    &["Ours", "p99", "Official", "Rust peer", "Baseline", "Peer ÷ ours", "Ours ÷ baseline"];
const REGRESSION_COLUMNS: &[&str] =
    &["Ours", "Other build", "Ours ÷ other", "95 % interval", "Over 5 % slower"];
const IDLE_COLUMNS: &[&str] = &["Resident memory, MB", "Context switches in 2 s"];
const INDEX_COLUMNS: &[&str] = &["Tree", "Index", "Private memory", "Peak resident memory"];

type RowTimings = BTreeMap<Implementation, Timings>;

#[derive(Default)]
pub struct Report {
    bars: Vec<Bar>,
    memory_rows: Vec<String>,
    idle_rows: Vec<String>,
    index_rows: Vec<String>,
}

impl Report {
    /// Prints the header of the timing table, whose rows are printed as they finish.
    pub fn start() -> Self {
        let columns =
            if OPTIONS.is_regression_mode() { REGRESSION_COLUMNS } else { COMPARISON_COLUMNS };
        println!("{}", format_header("Operation", columns));
        Self::default()
    }

    pub fn add_timings(&mut self, name: &str, timings: &RowTimings) {
        if OPTIONS.is_regression_mode() {
            print_regression_row(name, &timings[&Ours], &timings[&OtherBuild]);
        } else {
            self.add_comparison_row(name, timings);
        }
    }

    fn add_comparison_row(&mut self, name: &str, timings: &RowTimings) {
        let get_median_ms =
            |implementation| timings.get(&implementation).map(Timings::compute_median_ms);
        let our_ms = timings[&Ours].compute_median_ms();
        let baseline_ms = get_median_ms(Baseline);
        let fastest_peer_ms = PEERS.iter().copied().filter_map(get_median_ms).reduce(f64::min);
        let speedup = fastest_peer_ms.map(|peer_ms| peer_ms / our_ms);
        let figures = [
            Some(our_ms),
            Some(timings[&Ours].compute_percentile_ms(99)),
            get_median_ms(Official),
            get_median_ms(RustPeer),
            baseline_ms,
            speedup,
            baseline_ms.map(|baseline_ms| our_ms / baseline_ms),
        ];
        println!("{}", format_row(name, &figures.map(format_cell)));
        if let Some(speedup) = speedup {
            self.bars.push(Bar { row_name: name.into(), speedup });
        }
    }

    /// Adds the peak memory of the stdio servers of `subjects`, if any row started one.
    pub fn add_peak_memory(&mut self, name: &str, subjects: &[Subject]) {
        let servers = subjects.iter().filter(|subject| subject.implementation != Baseline);
        let peaks_mb: Vec<_> = servers.map(|subject| subject.read_memory_mb("VmHWM")).collect();
        if peaks_mb.iter().all(Option::is_none) {
            return;
        }
        let cells: Vec<_> = peaks_mb.into_iter().map(format_cell).collect();
        self.memory_rows.push(format_row(name, &cells));
    }

    pub fn add_index_sizes(&mut self, name: &str, sizes_mb: &[Option<f64>]) {
        let cells: Vec<_> = sizes_mb.iter().copied().map(format_cell).collect();
        self.index_rows.push(format_row(name, &cells));
    }

    pub fn add_idle_usage(
        &mut self,
        name: &str,
        resident_mb: Option<f64>,
        context_switch_count: Option<u64>,
    ) {
        let count_cell = context_switch_count.map_or_default(|count| count.to_string());
        self.idle_rows.push(format_row(name, &[format_cell(resident_mb), count_cell]));
    }

    /// Prints the remaining tables, and writes the chart if any row has a peer.
    pub fn finish(self) {
        let memory_columns: &[&str] = if OPTIONS.is_regression_mode() {
            &["Ours", "Other build"]
        } else {
            &["Ours", "Official", "Rust peer"]
        };
        print_table("Peak resident memory, MB", memory_columns, &self.memory_rows);
        print_table("After a build, MB", INDEX_COLUMNS, &self.index_rows);
        print_table("Idle server", IDLE_COLUMNS, &self.idle_rows);
        if !self.bars.is_empty() {
            let chart_path = get_repository_path().join("target/performance.svg");
            fs::write(chart_path, draw_chart(&self.bars)).unwrap();
        }
    }
}

fn print_regression_row(name: &str, ours: &Timings, other: &Timings) {
    let our_ms = ours.compute_median_ms();
    let other_ms = other.compute_median_ms();
    let interval = bootstrap_median_ratio(ours, other);
    let cells = [
        format_figure(our_ms),
        format_figure(other_ms),
        format!("{:.3}", our_ms / other_ms),
        format!("{:.3} to {:.3}", interval.low, interval.high),
        classify_regression(&interval).into(),
    ];
    println!("{}", format_row(name, &cells));
}

fn classify_regression(ratio: &Interval) -> &'static str {
    if ratio.low > MAX_REGRESSION_RATIO {
        return "yes";
    }
    if ratio.high > MAX_REGRESSION_RATIO {
        return "inconclusive";
    }
    "no"
}

fn print_table(title: &str, columns: &[&str], rows: &[String]) {
    if !rows.is_empty() {
        println!("\n{}\n{}", format_header(title, columns), rows.join("\n"));
    }
}

fn format_header(title: &str, columns: &[&str]) -> String {
    format!("| {title} | {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len()))
}

fn format_row(name: &str, cells: &[String]) -> String {
    format!("| {name} | {} |", cells.join(" | "))
}

fn format_cell(figure: Option<f64>) -> String {
    figure.map_or_default(format_figure)
}
