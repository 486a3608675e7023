//! Parses a log from its end, since the latest calls are the ones that are needed.

use std::path::PathBuf;

use jiff::Timestamp;

use super::format::{CallId, CallOutcome, ClientLabel, Marker, Step, VERSION};

/// A call as the log records it.
pub struct LoggedCall {
    pub id: CallId,
    pub time: Timestamp,
    pub tool: String,
    /// Invariant: the root index of every path in `steps` is within this list.
    pub roots: Vec<PathBuf>,
    pub steps: Vec<Step>,
    pub client: Option<ClientLabel>,
    pub outcome: CallOutcome,
}

/// The lines of the last call in a log.
#[derive(Default)]
pub struct LogTail {
    /// `None` if the call's first line is damaged or has an unknown version.
    pub call: Option<LoggedCall>,
    pub offset: usize,
    pub step_offsets: Vec<usize>,
    pub is_finished: bool,
    /// Whether one of its lines cannot be parsed.
    pub is_damaged: bool,
}

/// Returns the last call in `log`, or `None` if there is no complete line.
///
/// A final line without a newline is ignored: a crash cut it short, so its step was never applied.
pub fn read_last_call(log: &[u8]) -> Option<LogTail> {
    let length = memchr::memrchr(b'\n', log)? + 1;
    let mut tail = LogTail { offset: length, ..LogTail::default() };
    let mut steps = Vec::new();
    let mut outcome = CallOutcome::default();
    while tail.offset > 0 {
        let line_end = tail.offset - 1;
        let line_start = memchr::memrchr(b'\n', &log[..line_end]).map_or(0, |index| index + 1);
        let line = &log[line_start..line_end];
        if let Ok(step) = serde_json::from_slice::<Step>(line) {
            steps.push(step);
            tail.step_offsets.push(line_start);
            tail.offset = line_start;
            continue;
        }
        match serde_json::from_slice(line) {
            Ok(Marker::End { outcome: logged_outcome, .. }) => {
                if tail.offset < length {
                    // This ends an earlier call, so the last call has lost its first line.
                    break;
                }
                tail.is_finished = true;
                outcome = logged_outcome;
            }
            Ok(Marker::Begin { version, id, time, tool, roots, client }) => {
                steps.reverse();
                tail.step_offsets.reverse();
                tail.offset = line_start;
                let mut paths = steps.iter_mut().flat_map(Step::paths_mut);
                if version == VERSION && paths.all(|path| path.root_index() < roots.len()) {
                    drop(paths);
                    tail.call = Some(LoggedCall { id, time, tool, roots, steps, client, outcome });
                }
                break;
            }
            Err(_) => tail.is_damaged = true,
        }
        tail.offset = line_start;
    }
    Some(tail)
}

/// Yields every finished, undamaged call in `log`, newest first.
pub fn read_calls(mut log: Vec<u8>) -> impl Iterator<Item = LoggedCall> {
    let tails = std::iter::from_fn(move || {
        let tail = read_last_call(&log)?;
        log.truncate(tail.offset);
        Some(tail)
    });
    tails.filter(|tail| tail.is_finished && !tail.is_damaged).filter_map(|tail| tail.call)
}

/// Cuts off the calls from `id` on without parsing them, if `log` holds the call `id`.
pub fn truncate_before(log: &mut Vec<u8>, id: CallId) {
    let id_json = serde_json::to_string(&id).expect("an ID always serializes");
    let begin_line = format!(r#"{{"begin":{{"version":{VERSION},"id":{id_json},"#);
    if let Some(offset) = memchr::memmem::rfind(log, begin_line.as_bytes()) {
        log.truncate(offset);
    }
}
