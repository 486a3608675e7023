//! The `budget` interface: the time and the write quota that remain for the call.

use crate::runtime::bindings::budget;
use crate::runtime::state::StoreState;

impl budget::Host for StoreState {
    fn milliseconds_left(&mut self) -> u64 {
        self.deadline.get_remaining_time().as_millis() as u64
    }

    fn bytes_left(&mut self) -> u64 {
        self.guard.get_remaining_write_bytes()
    }
}
