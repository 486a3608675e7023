use std::time::{Duration, Instant};

const TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Polls `predicate` until it returns true. Panics with `description` after [`TIMEOUT`].
#[track_caller]
pub fn wait_until(description: &str, mut predicate: impl FnMut() -> bool) {
    let start = Instant::now();
    while !predicate() {
        assert!(start.elapsed() < TIMEOUT, "timed out after {TIMEOUT:?} waiting for {description}");
        std::thread::sleep(POLL_INTERVAL);
    }
}
