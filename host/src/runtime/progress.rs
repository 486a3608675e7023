//! Rate-limits a tool's progress reports and makes them monotonic.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;

use crate::text;

/// Also the delay before the first report, so that a short call sends none.
const MIN_REPORT_INTERVAL: Duration = Duration::from_millis(100);
const MAX_MESSAGE_BYTES: usize = 200;

#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub done: u64,
    pub total: Option<u64>,
    pub message: String,
}

pub type ProgressSender = UnboundedSender<Progress>;

pub(super) struct ProgressReporter {
    sender: ProgressSender,
    last_sent_at: Instant,
    last_sent_count: Option<u64>,
    last_reported_count: u64,
    /// The sum of the tool's completed phases. MCP requires progress to increase, so when a tool
    /// restarts its count, this offset is added to it.
    phase_offset: u64,
}

impl ProgressReporter {
    pub fn new(sender: ProgressSender) -> Self {
        Self {
            sender,
            last_sent_at: Instant::now(),
            last_sent_count: None,
            last_reported_count: 0,
            phase_offset: 0,
        }
    }

    pub fn report(&mut self, done: u64, total: Option<u64>, message: &str) {
        if done < self.last_reported_count {
            self.phase_offset = self.phase_offset.saturating_add(self.last_reported_count);
        }
        self.last_reported_count = done;

        let done = self.phase_offset.saturating_add(done);
        let has_increased = self.last_sent_count.is_none_or(|sent_count| done > sent_count);
        if !has_increased || self.last_sent_at.elapsed() < MIN_REPORT_INTERVAL {
            return;
        }
        self.last_sent_count = Some(done);
        self.last_sent_at = Instant::now();
        let total = total.map(|total| self.phase_offset.saturating_add(total));
        let message = text::escape_line(&text::truncate(message, MAX_MESSAGE_BYTES)).into();
        _ = self.sender.send(Progress { done, total, message });
    }
}
