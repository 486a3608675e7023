//! Enforces the timeout and the cancellation of a call.

use tokio_util::sync::CancellationToken;

use super::engine::RUNTIME;
use super::error::ExecutionError;
use crate::deadline::Deadline;

pub(super) struct Watchdog {
    pub cancellation: CancellationToken,
    pub deadline: Deadline,
    pub timeout_seconds: u64,
}

impl Watchdog {
    /// Runs `execution` until it completes, the call is cancelled or the deadline passes.
    /// The epoch ticker makes a CPU-bound guest yield, so that it can be interrupted too.
    pub async fn supervise<T>(
        &self,
        execution: impl Future<Output = T>,
    ) -> Result<T, ExecutionError> {
        if self.cancellation.is_cancelled() {
            return Err(ExecutionError::Cancelled);
        }
        let _ticker_guard = RUNTIME.epoch_ticker.activate(&self.deadline);
        tokio::select! {
            biased;
            output = execution => Ok(output),
            () = self.cancellation.cancelled() => Err(ExecutionError::Cancelled),
            () = self.deadline.wait() => {
                Err(ExecutionError::Timeout { timeout_seconds: self.timeout_seconds })
            }
        }
    }
}
