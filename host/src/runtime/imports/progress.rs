//! The `progress` interface. Reports are discarded unless the client requested progress.

use crate::runtime::bindings::progress;
use crate::runtime::state::StoreState;

impl progress::Host for StoreState {
    fn report(&mut self, done: u64, total: Option<u64>, message: String) {
        if let Some(reporter) = &mut self.progress_reporter {
            reporter.report(done, total, &message);
        }
    }
}
