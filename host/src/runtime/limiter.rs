//! Enforces the memory limit of an instance.

use wasmtime::{ResourceLimiter, Result};

pub(super) const MAX_TABLE_ELEMENT_COUNT: usize = 200_000;

/// Limits the sum of all memories and tables. wasmtime's `StoreLimits` limits each separately.
pub(super) struct MemoryLimiter {
    remaining_bytes: u64,
    is_exceeded: bool,
}

impl MemoryLimiter {
    pub fn new(max_bytes: u64) -> Self {
        Self { remaining_bytes: max_bytes, is_exceeded: false }
    }

    /// Returns whether any allocation has been denied.
    pub fn is_exceeded(&self) -> bool {
        self.is_exceeded
    }

    fn try_reserve(&mut self, bytes: usize) -> bool {
        let Some(remaining_bytes) = self.remaining_bytes.checked_sub(bytes as u64) else {
            self.is_exceeded = true;
            return false;
        };
        self.remaining_bytes = remaining_bytes;
        true
    }
}

impl ResourceLimiter for MemoryLimiter {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        Ok(self.try_reserve(desired - current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> Result<bool> {
        if desired > MAX_TABLE_ELEMENT_COUNT {
            return Ok(false);
        }
        Ok(self.try_reserve((desired - current) * size_of::<usize>()))
    }
}
