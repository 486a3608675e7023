//! Watches a running call from the event loop. A call that is blocked in the kernel cannot be
//! interrupted, so it is abandoned: it gets its reply now, and rolls back if it ever resumes.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::result::CallResult;
use crate::deadline::Deadline;

/// A call that makes no progress for this long no longer delays other calls.
const STALL_INTERVAL: Duration = Duration::from_secs(1);

/// The time that a call has to stop by itself, after its deadline or its cancellation.
const STOP_TIMEOUT: Duration = Duration::from_millis(500);

/// The additional time for a rollback that has begun.
const ROLLBACK_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Running,
    WaitingForLock,
    Committing,
    RollingBack,
    /// The call has its result. This phase is final.
    Finished,
    /// The client has been told that the call failed. This phase is final.
    Abandoned,
}

pub(super) struct CallMonitor {
    /// Covers everything that the call does, including the wait for the write lock.
    pub deadline: Deadline,
    /// Also cancelled when the call is abandoned.
    pub cancellation: CancellationToken,
    /// A call with workers can be stalled without being in a poll: it waits for a blocked worker.
    has_workers: bool,
    phase: Mutex<Phase>,
    /// Incremented before and after each poll, so it is odd during one.
    poll_counter: AtomicU64,
    /// The result to reply with if the call stalls while it only looks for suggestions.
    fallback_result: Mutex<Option<CallResult>>,
}

impl CallMonitor {
    pub fn new(deadline: Deadline, cancellation: CancellationToken, has_workers: bool) -> Self {
        Self {
            deadline,
            cancellation,
            has_workers,
            phase: Mutex::new(Phase::Running),
            poll_counter: AtomicU64::new(0),
            fallback_result: Mutex::default(),
        }
    }

    /// Returns false, and changes nothing, if the current phase is final.
    pub fn enter_phase(&self, next_phase: Phase) -> bool {
        let mut phase = self.phase.lock();
        if matches!(*phase, Phase::Finished | Phase::Abandoned) {
            return false;
        }
        *phase = next_phase;
        true
    }

    pub fn get_phase(&self) -> Phase {
        *self.phase.lock()
    }

    pub fn set_fallback_result(&self, result: CallResult) {
        *self.fallback_result.lock() = Some(result);
    }

    pub fn take_fallback_result(&self) -> Option<CallResult> {
        self.fallback_result.lock().take()
    }

    /// Runs `call`, and records its progress.
    pub async fn count_polls<T>(&self, call: impl Future<Output = T>) -> T {
        let mut call = pin!(call);
        poll_fn(|context| {
            self.poll_counter.fetch_add(1, Ordering::Relaxed);
            let poll = call.as_mut().poll(context);
            self.poll_counter.fetch_add(1, Ordering::Relaxed);
            poll
        })
        .await
    }

    /// Returns the call's `output`, or `None` if the call is abandoned. Calls `on_stall` after each
    /// interval without progress. Registers no timer if `output` is ready.
    pub async fn wait_for_output<T>(
        &self,
        mut output: impl Future<Output = T> + Unpin,
        on_stall: impl FnMut(),
    ) -> Option<T> {
        tokio::select! {
            biased;
            output = &mut output => return Some(output),
            () = self.wait_until_overdue() => {}
            () = self.report_stalls(on_stall) => {}
        }
        if !self.enter_phase(Phase::Abandoned) {
            return Some(output.await);
        }
        None
    }

    async fn wait_until_overdue(&self) {
        self.cancellation.run_until_cancelled(self.deadline.wait()).await;
        sleep(STOP_TIMEOUT).await;
        match self.get_phase() {
            Phase::RollingBack => sleep(ROLLBACK_TIMEOUT).await,
            Phase::Committing => {
                sleep(self.deadline.get_remaining_time().min(ROLLBACK_TIMEOUT)).await;
            }
            _ => {}
        }
    }

    /// Completes only if the call stalls after it has set a fallback result.
    async fn report_stalls(&self, mut on_stall: impl FnMut()) {
        loop {
            let previous_phase = self.get_phase();
            let previous_count = self.poll_counter.load(Ordering::Relaxed);
            sleep(STALL_INTERVAL).await;
            let count = self.poll_counter.load(Ordering::Relaxed);
            let may_be_blocked = !count.is_multiple_of(2) || self.has_workers;
            let is_blocked = may_be_blocked && count == previous_count;
            let is_locked_out =
                previous_phase == Phase::WaitingForLock && self.get_phase() == previous_phase;
            if is_blocked || is_locked_out {
                on_stall();
                if self.fallback_result.lock().is_some() {
                    return;
                }
            }
        }
    }
}
