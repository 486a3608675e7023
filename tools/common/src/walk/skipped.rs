//! Counts the entries that a walk skipped, so that the reply can report them.

use file_manager_sdk::prelude::*;

use crate::format::{escape_path, format_single_line, truncate};
use crate::fs::{self, ErrorKind};

const MAX_EXAMPLE_COUNT: usize = 2;
const MAX_FAILURE_EXAMPLE_COUNT: usize = 5;
const MAX_CAUSE_BYTES: usize = 160;
const MAX_EXAMPLE_BYTES: usize = 80;
const BINARY_ADVICE: &str = " (NUL byte or signature; for text, set encoding)";
const COMPRESSED_ADVICE: &str = " (to search them, name them in glob or directory)";

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum SkipReason {
    Denied,
    Unreadable,
    Binary,
    Ignored,
    VersionControl,
    Symlink,
    /// Recorded with the path of the parent directory, since the name cannot be represented.
    NonUtf8Name,
    /// The deadline expired before the directory's total size was complete.
    TotalTimedOut,
    /// The directory's total size lacks entries that could not be examined.
    TotalUnreadable,
    /// A compressed file or an archive that the arguments do not name.
    Compressed,
    ExtractionFailed,
    /// The extractor's text lacks a part of the file.
    PartlyExtracted,
}

impl SkipReason {
    /// In declaration order, so that `reason as usize` is the index.
    const ALL: [Self; 12] = [
        Self::Denied,
        Self::Unreadable,
        Self::Binary,
        Self::Ignored,
        Self::VersionControl,
        Self::Symlink,
        Self::NonUtf8Name,
        Self::TotalTimedOut,
        Self::TotalUnreadable,
        Self::Compressed,
        Self::ExtractionFailed,
        Self::PartlyExtracted,
    ];

    fn label(self) -> &'static str {
        match self {
            Self::Denied => "denied",
            Self::Unreadable => "unreadable",
            Self::Binary => "binary",
            Self::Ignored => "ignored (see include_ignored)",
            Self::VersionControl => "version control",
            Self::Symlink => "symlink (not followed)",
            Self::NonUtf8Name => "whose name is not UTF-8, in",
            Self::TotalTimedOut => "in part (the scan timed out, so the total is a lower bound)",
            Self::TotalUnreadable => "in part (not all is readable, so the total is a lower bound)",
            Self::Compressed => "compressed or archived",
            Self::ExtractionFailed => "that could not be converted",
            Self::PartlyExtracted => "in part",
        }
    }

    fn get_advice(self) -> &'static str {
        match self {
            Self::Binary => BINARY_ADVICE,
            Self::Compressed => COMPRESSED_ADVICE,
            _ => "",
        }
    }

    fn get_max_example_count(self) -> usize {
        if self == Self::ExtractionFailed { MAX_FAILURE_EXAMPLE_COUNT } else { MAX_EXAMPLE_COUNT }
    }
}

impl From<&fs::Error> for SkipReason {
    fn from(error: &fs::Error) -> Self {
        match error.kind {
            ErrorKind::Denied => Self::Denied,
            ErrorKind::Extraction(_) => Self::ExtractionFailed,
            _ => Self::Unreadable,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Example {
    path: String,
    cause: Option<String>,
}

impl Example {
    fn format_item(&self) -> String {
        let path = truncate(&escape_path(&self.path), MAX_EXAMPLE_BYTES).into_owned();
        let Some(cause) = &self.cause else { return path };
        format!("{path} ({})", format_single_line(cause.trim_suffix('.'), MAX_CAUSE_BYTES))
    }
}

/// The entries that were skipped for one reason.
#[derive(Default, Serialize, Deserialize)]
struct SkipGroup {
    count: u64,
    examples: Vec<Example>,
}

impl SkipGroup {
    fn add_example(&mut self, reason: SkipReason, path: &str, cause: Option<&str>) {
        let is_repeated = self.examples.last().is_some_and(|last| last.path == path);
        if self.examples.len() < reason.get_max_example_count() && !is_repeated {
            self.examples.push(Example { path: path.into(), cause: cause.map(String::from) });
        }
    }

    fn format_summary(&self, reason: SkipReason) -> String {
        let mut examples: Vec<String> = self.examples.iter().map(Example::format_item).collect();
        let max_count = reason.get_max_example_count();
        if examples.len() == max_count && self.count > max_count as u64 {
            examples.push("…".into());
        }
        format!("{} {}: {}{}", self.count, reason.label(), examples.join(", "), reason.get_advice())
    }
}

/// One group of skipped entries for each [`SkipReason`].
#[derive(Default, Serialize, Deserialize)]
pub struct SkippedEntries([SkipGroup; SkipReason::ALL.len()]);

impl SkippedEntries {
    pub fn add(&mut self, reason: SkipReason, path: &str) {
        self.add_with_cause(reason, path, None);
    }

    pub fn add_with_cause(&mut self, reason: SkipReason, path: &str, cause: Option<&str>) {
        let group = &mut self.0[reason as usize];
        group.count += 1;
        group.add_example(reason, path, cause);
    }

    /// Adds the entries of `other`, which must come later in walk order.
    pub fn merge(&mut self, other: &Self) {
        for (reason, other_group) in SkipReason::ALL.into_iter().zip(&other.0) {
            let group = &mut self.0[reason as usize];
            group.count += other_group.count;
            for Example { path, cause } in &other_group.examples {
                group.add_example(reason, path, cause.as_deref());
            }
        }
    }

    pub fn get_total_count(&self) -> u64 {
        self.0.iter().map(|group| group.count).sum()
    }

    /// Formats one line for all reasons. Returns `None` if nothing was skipped.
    pub fn format_remark(&self) -> Option<String> {
        let mut summaries = Vec::new();
        for (reason, group) in SkipReason::ALL.into_iter().zip(&self.0) {
            if group.count > 0 {
                summaries.push(group.format_summary(reason));
            }
        }
        (!summaries.is_empty()).then(|| format!("Skipped {}", summaries.join("; ")))
    }
}
