//! The end of a call's time limit, which does not approach while the call waits for the compiler.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// Bounds the sum of all pauses, so that no tool can postpone its deadline forever.
const MAX_TOTAL_PAUSE: Duration = Duration::from_mins(10);

/// Clones share one deadline, and only they are equal.
#[derive(Clone)]
pub struct Deadline(Arc<Mutex<State>>);

struct State {
    /// Excludes the current pause.
    instant: Instant,
    latest_instant: Instant,
    pause_count: usize,
    pause_start: Instant,
}

impl State {
    fn get_instant(&self) -> Instant {
        if self.pause_count == 0 {
            return self.instant;
        }
        self.latest_instant.min(self.instant + self.pause_start.elapsed())
    }
}

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        let now = Instant::now();
        let instant = now + timeout;
        let latest_instant = instant + MAX_TOTAL_PAUSE;
        let state = State { instant, latest_instant, pause_count: 0, pause_start: now };
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn get_instant(&self) -> Instant {
        self.0.lock().get_instant()
    }

    pub fn get_remaining_time(&self) -> Duration {
        self.get_instant().saturating_duration_since(Instant::now())
    }

    pub fn has_passed(&self) -> bool {
        self.get_remaining_time().is_zero()
    }

    pub async fn wait(&self) {
        while !self.has_passed() {
            sleep_until(self.get_instant()).await;
        }
    }

    /// Returns the output of `future`, or `None` if the deadline passes first.
    pub async fn limit<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            output = future => Some(output),
            () = self.wait() => None,
        }
    }

    /// Keeps the remaining time constant until the result is dropped. Pauses may overlap.
    pub fn pause(&self) -> Pause<'_> {
        let mut state = self.0.lock();
        if state.pause_count == 0 {
            state.pause_start = Instant::now();
        }
        state.pause_count += 1;
        Pause(self)
    }
}

impl PartialEq for Deadline {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

pub struct Pause<'a>(&'a Deadline);

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        if state.pause_count == 1 {
            state.instant = state.get_instant();
        }
        state.pause_count -= 1;
    }
}
