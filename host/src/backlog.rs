//! Counts the bytes that a queue holds, so that its producer can wait for them to be consumed.

use tokio::sync::watch;

#[derive(Clone)]
pub struct Backlog {
    total_bytes: watch::Sender<usize>,
    max_bytes: usize,
}

/// Counts towards its backlog until it is dropped.
pub struct BacklogEntry {
    backlog: Backlog,
    bytes: usize,
}

impl Backlog {
    pub fn new(max_bytes: usize) -> Self {
        Self { total_bytes: watch::Sender::new(0), max_bytes }
    }

    /// Never waits, so the total can exceed `max_bytes` by what is already being produced.
    pub fn add_entry(&self, bytes: usize) -> BacklogEntry {
        self.total_bytes.send_if_modified(|total_bytes| {
            *total_bytes += bytes;
            false
        });
        BacklogEntry { backlog: self.clone(), bytes }
    }

    /// Waits until the total is at most `max_bytes`. This is cancellation-safe.
    pub async fn wait_for_capacity(&self) {
        if *self.total_bytes.borrow() > self.max_bytes {
            _ = self.total_bytes.subscribe().wait_for(|bytes| *bytes <= self.max_bytes).await;
        }
    }
}

impl Drop for BacklogEntry {
    fn drop(&mut self) {
        self.backlog.total_bytes.send_if_modified(|total_bytes| {
            let was_full = *total_bytes > self.backlog.max_bytes;
            *total_bytes -= self.bytes;
            was_full
        });
    }
}
