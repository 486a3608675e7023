//! Bounds the number of instances, and with it the number of threads that calls can block.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Further calls wait for a slot.
const MAX_RUNNING_CALL_COUNT: usize = 32;

/// Further blocked calls keep counting as running. Windows commits memory for every pool slot.
const MAX_BLOCKED_CALL_COUNT: usize = if cfg!(windows) { 8 } else { 32 };

/// Across all calls. Further workers are not spawned.
const MAX_WORKER_COUNT: usize = 16;

/// Of each of the two kinds: extractors that run to their end, and those that feed a stream. The
/// former wait for no other instance, so waiting for one of their slots cannot deadlock.
const MAX_EXTRACTOR_COUNT: usize = if cfg!(windows) { 8 } else { 16 };

pub(super) const SLOT_COUNT: usize =
    MAX_RUNNING_CALL_COUNT + MAX_BLOCKED_CALL_COUNT + MAX_WORKER_COUNT + 2 * MAX_EXTRACTOR_COUNT;

static RUNNING_CALLS: Semaphore = Semaphore::const_new(MAX_RUNNING_CALL_COUNT);
static BLOCKED_CALLS: Semaphore = Semaphore::const_new(MAX_BLOCKED_CALL_COUNT);
static WORKERS: Semaphore = Semaphore::const_new(MAX_WORKER_COUNT);
static EXTRACTORS: Semaphore = Semaphore::const_new(MAX_EXTRACTOR_COUNT);
static STREAMS: Semaphore = Semaphore::const_new(MAX_EXTRACTOR_COUNT);

/// The right to one instance. It is released when the last clone is dropped.
#[derive(Clone)]
pub struct InstanceSlot(Arc<Mutex<SemaphorePermit<'static>>>);

impl InstanceSlot {
    /// Waits for the slot of a call. Callers are served in order.
    pub async fn acquire() -> Self {
        Self::acquire_from(&RUNNING_CALLS).await
    }

    pub(super) async fn acquire_for_extractor() -> Self {
        Self::acquire_from(&EXTRACTORS).await
    }

    /// A stream keeps its slot until its tool has read or closed it, so this needs a timeout.
    pub(super) async fn acquire_for_stream() -> Self {
        Self::acquire_from(&STREAMS).await
    }

    pub(super) fn try_acquire_for_worker() -> Option<Self> {
        WORKERS.try_acquire().ok().map(Self::from_permit)
    }

    /// Lets another call run instead of this one, unless too many calls are blocked already.
    pub fn mark_blocked(&self) {
        if let Ok(permit) = BLOCKED_CALLS.try_acquire() {
            *self.0.lock() = permit;
        }
    }

    pub fn is_blocked_limit_reached() -> bool {
        BLOCKED_CALLS.available_permits() == 0
    }

    async fn acquire_from(semaphore: &'static Semaphore) -> Self {
        Self::from_permit(semaphore.acquire().await.expect("the semaphore is never closed"))
    }

    fn from_permit(permit: SemaphorePermit<'static>) -> Self {
        Self(Arc::new(Mutex::new(permit)))
    }
}
