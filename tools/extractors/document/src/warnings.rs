//! Collects the warnings that the parsers log, which are their only report of skipped content.

use std::sync::Mutex;

use log::{LevelFilter, Log, Metadata, Record};

const MAX_QUOTED_COUNT: usize = 3;
const MAX_QUOTED_CHARACTERS: usize = 200;

static COLLECTOR: Collector =
    Collector(Mutex::new(Warnings { quoted: Vec::new(), has_more: false }));

struct Collector(Mutex<Warnings>);

struct Warnings {
    quoted: Vec<String>,
    has_more: bool,
}

impl Log for Collector {
    /// `lopdf` also warns about harmless deviations from the PDF specification.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("anydoc") || metadata.target().starts_with("pdf_inspector")
    }

    fn log(&self, record: &Record) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let message = record.args().to_string().chars().take(MAX_QUOTED_CHARACTERS).collect();
        let mut warnings = self.0.lock().unwrap();
        if warnings.quoted.contains(&message) {
            return;
        }
        if warnings.quoted.len() < MAX_QUOTED_COUNT {
            warnings.quoted.push(message);
        } else {
            warnings.has_more = true;
        }
    }

    fn flush(&self) {}
}

pub fn start_collecting() {
    log::set_logger(&COLLECTOR).expect("an instance extracts one file");
    log::set_max_level(LevelFilter::Warn);
}

/// Returns `None` if nothing was logged.
pub fn join_warnings() -> Option<String> {
    let warnings = COLLECTOR.0.lock().unwrap();
    let suffix = if warnings.has_more { "; and more" } else { "" };
    (!warnings.quoted.is_empty()).then(|| warnings.quoted.join("; ") + suffix)
}

pub fn format_remark() -> Option<String> {
    join_warnings().map(|warnings| format!("The text may be incomplete: {warnings}."))
}
