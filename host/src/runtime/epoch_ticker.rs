//! Increments the engine's epoch, which makes running instances yield to the executor.

use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use parking_lot::Mutex;
use wasmtime::Engine;

use crate::deadline::Deadline;

const TICK_INTERVAL: Duration = Duration::from_millis(2);

/// Ticks between checks for idleness, so that a burst of calls unparks the thread only once.
const TICKS_PER_IDLE_CHECK: u32 = 50;

/// An instance that outlives its deadline by this much is blocked in the kernel. It needs no more
/// ticks, because its time slice has ended and it yields as soon as it resumes.
const OVERDUE_MARGIN: Duration = Duration::from_secs(5);

/// A thread that ticks while any [`TickerGuard`] exists that is not overdue, and is parked otherwise.
pub(super) struct EpochTicker {
    /// One for each guard.
    deadlines: Arc<Mutex<Vec<Deadline>>>,
    thread: Thread,
}

pub(super) struct TickerGuard<'a> {
    ticker: &'a EpochTicker,
    deadline: &'a Deadline,
}

impl EpochTicker {
    pub fn spawn(engine: Engine) -> Self {
        let deadlines: Arc<Mutex<Vec<Deadline>>> = Arc::default();
        let shared_deadlines = deadlines.clone();
        let is_overdue = |deadline: &Deadline| deadline.get_instant().elapsed() > OVERDUE_MARGIN;
        let handle = thread::spawn(move || {
            loop {
                if shared_deadlines.lock().iter().all(is_overdue) {
                    thread::park();
                }
                for _ in 0..TICKS_PER_IDLE_CHECK {
                    thread::sleep(TICK_INTERVAL);
                    engine.increment_epoch();
                }
            }
        });
        Self { deadlines, thread: handle.thread().clone() }
    }

    pub fn activate<'a>(&'a self, deadline: &'a Deadline) -> TickerGuard<'a> {
        self.deadlines.lock().push(deadline.clone());
        self.thread.unpark();
        TickerGuard { ticker: self, deadline }
    }
}

impl Drop for TickerGuard<'_> {
    fn drop(&mut self) {
        let mut deadlines = self.ticker.deadlines.lock();
        let index = deadlines.iter().position(|deadline| deadline == self.deadline);
        deadlines.swap_remove(index.expect("`activate` added it"));
    }
}
