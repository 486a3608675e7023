//! Orders the calls of one process, and tracks them for cancellation and shutdown.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::backlog::Backlog;

/// No call starts while the transport holds more than this in unsent replies.
const MAX_REPLY_BACKLOG_BYTES: usize = 4 << 20;

/// The locks that one call holds. The default holds none.
#[derive(Default)]
pub(super) struct QueueLocks {
    /// While this is held, no later writing call starts.
    writer: Option<OwnedMutexGuard<()>>,
    /// While this is held, no later call starts.
    order: Option<OwnedMutexGuard<()>>,
}

impl QueueLocks {
    pub fn admit_later_reads(&mut self) {
        self.order = None;
    }
}

/// Tokio's mutexes are FIFO, so calls acquire them in their order of arrival.
pub(super) struct CallQueue {
    order: Arc<Mutex<()>>,
    writer: Arc<Mutex<()>>,
    pub reply_backlog: Backlog,
    running_calls: TaskTracker,
    shutdown: CancellationToken,
}

impl CallQueue {
    pub fn new() -> Self {
        Self {
            order: Arc::default(),
            writer: Arc::default(),
            reply_backlog: Backlog::new(MAX_REPLY_BACKLOG_BYTES),
            running_calls: TaskTracker::new(),
            shutdown: CancellationToken::new(),
        }
    }

    /// Waits for the earlier calls. Returns no lock on `cancellation` or on shutdown.
    pub async fn lock_order(&self, cancellation: &CancellationToken) -> QueueLocks {
        let lock = async {
            let order = self.order.clone().lock_owned().await;
            self.reply_backlog.wait_for_capacity().await;
            QueueLocks { writer: None, order: Some(order) }
        };
        tokio::select! {
            biased;
            locks = lock => locks,
            () = cancellation.cancelled() => QueueLocks::default(),
            () = self.shutdown.cancelled() => QueueLocks::default(),
        }
    }

    /// Waits only if an earlier writing call has stalled, and admits later reads in that case.
    pub async fn lock_writer(&self, locks: &mut QueueLocks) {
        if self.has_writer() {
            locks.admit_later_reads();
        }
        locks.writer = Some(self.writer.clone().lock_owned().await);
    }

    pub fn has_writer(&self) -> bool {
        self.writer.try_lock().is_err()
    }

    /// Runs the future that `create_call` returns as a task. Its token is cancelled on shutdown, on
    /// `client_cancellation`, or when this future is dropped. A cancelled call keeps running, so
    /// that it can roll back.
    pub async fn run_cancellable<F>(
        &self,
        client_cancellation: CancellationToken,
        create_call: impl FnOnce(CancellationToken) -> F,
    ) -> F::Output
    where
        F: Future<Output: Send + 'static> + Send + 'static,
    {
        let cancellation = self.shutdown.child_token();
        let _cancel_on_drop = cancellation.clone().drop_guard();
        if client_cancellation.is_cancelled() {
            cancellation.cancel();
        }
        let mut task = self.running_calls.spawn(create_call(cancellation.clone()));
        let output = match client_cancellation.run_until_cancelled(&mut task).await {
            Some(output) => output,
            None => {
                cancellation.cancel();
                task.await
            }
        };
        output.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    pub async fn cancel_all(&self) {
        self.shutdown.cancel();
        self.wait_until_idle().await;
    }

    pub async fn wait_until_idle(&self) {
        self.running_calls.close();
        self.running_calls.wait().await;
    }
}
