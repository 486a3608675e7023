//! One record of the log. The serialized keys are a stored format, in which every key that the first
//! release lacked is optional.

use std::path::PathBuf;
use std::sync::LazyLock;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::history::ChangeKind;
use crate::roots::Roots;
use crate::text;

pub const FORMAT_VERSION: u32 = 1;

/// Half of the smallest line limit.
const MAX_DETAIL_BYTES: usize = 32 * 1024;

/// A call, or an [`Event`]. Both have the same keys, so that one parser reads every record.
#[derive(Clone, Serialize, Deserialize)]
pub struct AuditEntry {
    pub version: u32,
    pub time: Timestamp,
    /// For an event, its kind in parentheses, which no tool's name contains.
    pub tool: String,
    /// The component's SHA-256. Empty if there is no component, as for the `undo` command.
    pub digest: String,
    pub roots: Vec<PathBuf>,
    #[serde(rename = "outcome")]
    pub status: CallStatus,
    #[serde(rename = "microseconds")]
    pub duration_microseconds: u64,
    /// The id to pass to `undo`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history_id: Option<String>,
    #[serde(rename = "changed")]
    pub changed_paths: Vec<String>,
    pub changed_count: u64,
    #[serde(rename = "read")]
    pub read_paths: Vec<String>,
    pub read_count: u64,
    #[serde(rename = "refused")]
    pub denials: Vec<DenialRecord>,
    #[serde(rename = "refused_count")]
    pub denial_count: u64,
    /// The first component of the paths in each root, if there are several roots.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub root_names: Vec<String>,
    /// A record with this and without `client` comes from the command line.
    #[serde(rename = "pid", default, skip_serializing_if = "Option::is_none")]
    pub process_id: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<ClientRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub operations: Vec<OperationRecord>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub operation_count: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub walks: Vec<WalkRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<Event>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ClientRecord {
    /// What the client calls itself.
    pub name: String,
    pub transport: String,
    /// The ID that the history stores too.
    pub connection: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OperationRecord {
    pub action: ChangeKind,
    pub path: String,
    #[serde(rename = "to", default, skip_serializing_if = "Option::is_none")]
    pub destination: Option<String>,
}

/// The listings at or beneath `path`, and the reads that followed there.
#[derive(Clone, Serialize, Deserialize)]
pub struct WalkRecord {
    pub path: String,
    pub directory_count: u64,
    pub read_count: u64,
    /// The first files that were read.
    #[serde(rename = "read")]
    pub read_paths: Vec<String>,
}

/// An operation that was denied during a call.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DenialRecord {
    pub action: String,
    pub path: String,
    pub reason: String,
}

/// Something other than a call.
#[derive(Clone, Serialize, Deserialize)]
pub struct Event {
    pub kind: EventKind,
    /// The name of a tool or a plugin file, or a path.
    pub subject: String,
    /// For a person, with one line for each difference.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    Grant,
    Revoke,
    Install,
    Uninstall,
    Purge,
    /// A plugin file was added, replaced or removed other than by a command.
    Plugin,
    /// A config file or `grants.toml` was edited.
    Config,
    /// Records were removed for their age.
    Expire,
    /// The commit in an earlier record did not complete.
    Rollback,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CallStatus {
    Ok,
    /// The tool returned an error, or the commit failed.
    Error,
    /// The tool did not run: the arguments were invalid, or the tool is unknown.
    Rejected,
    /// The tool trapped or exceeded a limit.
    Stopped,
    Cancelled,
}

impl AuditEntry {
    /// Returns a record without roots, paths or a client.
    pub fn new(time: Timestamp, tool: String, status: CallStatus) -> Self {
        // Cached, because it takes a system call.
        static PROCESS_ID: LazyLock<u32> = LazyLock::new(std::process::id);
        Self {
            version: FORMAT_VERSION,
            time,
            tool,
            digest: String::new(),
            roots: Vec::new(),
            status,
            duration_microseconds: 0,
            history_id: None,
            changed_paths: Vec::new(),
            changed_count: 0,
            read_paths: Vec::new(),
            read_count: 0,
            denials: Vec::new(),
            denial_count: 0,
            root_names: Vec::new(),
            process_id: Some(*PROCESS_ID),
            client: None,
            operations: Vec::new(),
            operation_count: 0,
            walks: Vec::new(),
            event: None,
        }
    }

    pub fn for_event(kind: EventKind, subject: &str, detail: &str) -> Self {
        let detail = text::truncate(detail, MAX_DETAIL_BYTES).into();
        let event = Some(Event { kind, subject: subject.into(), detail });
        let tool = format!("({kind:?})").to_lowercase();
        Self { event, ..Self::new(Timestamp::now(), tool, CallStatus::Ok) }
    }

    pub fn set_roots(&mut self, roots: &Roots) {
        self.roots = roots.iter().map(|root| root.path.clone()).collect();
        if roots.len() > 1 {
            self.root_names = roots.iter().map(|root| root.name.clone()).collect();
        }
    }

    /// Halves the lists until the line fits in `max_line_bytes`. The counts are not changed.
    pub(super) fn into_line(mut self, max_line_bytes: u64) -> Vec<u8> {
        loop {
            let mut line = Vec::with_capacity(1024);
            serde_json::to_writer(&mut line, &self).expect("an audit entry is serializable");
            line.push(b'\n');
            if line.len() as u64 <= max_line_bytes || !self.shorten() {
                return line;
            }
        }
    }

    /// Returns false if there is nothing left to remove. The changes go last, so that no number of
    /// denials or reads can displace them.
    fn shorten(&mut self) -> bool {
        halve(&mut self.denials)
            || self
                .walks
                .iter_mut()
                .fold(false, |is_shorter, walk| is_shorter | halve(&mut walk.read_paths))
            || halve(&mut self.read_paths)
            || halve(&mut self.changed_paths) | halve(&mut self.operations)
            || halve(&mut self.walks)
    }
}

/// Returns false if `items` was empty.
fn halve<T>(items: &mut Vec<T>) -> bool {
    let count = items.len();
    items.truncate(count / 2);
    count > 0
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
