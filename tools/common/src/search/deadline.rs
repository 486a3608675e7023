use file_manager_sdk::host::budget;

const MAX_MARGIN_MILLISECONDS: u64 = 3000;

/// A soft deadline that precedes the call's timeout, leaving time to return a partial result.
pub struct Deadline {
    margin_milliseconds: u64,
}

impl Deadline {
    /// Reserves a quarter of the call's remaining time, up to 3 seconds.
    pub fn from_budget() -> Self {
        Self { margin_milliseconds: (budget::milliseconds_left() / 4).min(MAX_MARGIN_MILLISECONDS) }
    }

    /// Reserves twice as much, so that the enclosing scan has time left after this one expires.
    pub(crate) fn for_subtask() -> Self {
        Self { margin_milliseconds: 2 * Self::from_budget().margin_milliseconds }
    }

    /// Makes a host call, so a hot loop should not call it on every iteration.
    pub fn is_expired(&self) -> bool {
        budget::milliseconds_left() <= self.margin_milliseconds
    }
}
