//! The job queue between a call and its workers, which are read-only instances on other threads.

use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::error::ExecutionError;

/// Bounds the memory that the host holds for jobs whose results have not been collected.
const MAX_PENDING_JOBS_PER_WORKER: u32 = 4;

/// The input of a job, or its output.
pub(super) struct JobMessage {
    pub id: u32,
    pub payload: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum WorkerError {
    #[error("at most {max_count} jobs may be pending")]
    TooManyPendingJobs { max_count: u32 },
    #[error("no job is pending")]
    NoPendingJob,
    #[error("all workers have exited")]
    Disconnected,
    /// The error that the tool's `work` export returned.
    #[error("{0}")]
    JobFailed(String),
    #[error("A worker was stopped: {0}.")]
    Terminated(ExecutionError),
}

/// A worker's end of the queue.
#[derive(Clone)]
pub(super) struct WorkerChannel {
    jobs: Arc<Mutex<UnboundedReceiver<JobMessage>>>,
    results: UnboundedSender<Result<JobMessage, WorkerError>>,
    /// Cancelled when the pool is dropped.
    pub cancellation: CancellationToken,
}

impl WorkerChannel {
    /// Returns `None` once the pool has been dropped.
    pub async fn receive_job(&self) -> Option<JobMessage> {
        self.jobs.lock().await.recv().await
    }

    pub fn send_result(&self, result: Result<JobMessage, WorkerError>) {
        _ = self.results.send(result);
    }
}

/// The call's end of the queue. Dropping it stops the workers.
pub(super) struct WorkerPool {
    worker_count: u32,
    jobs: UnboundedSender<JobMessage>,
    results: UnboundedReceiver<Result<JobMessage, WorkerError>>,
    submitted_count: u32,
    collected_count: u32,
    _cancel_on_drop: DropGuard,
}

impl WorkerPool {
    /// `spawn_workers` gives each worker a clone of the channel, and returns the worker count.
    pub fn new(
        cancellation: CancellationToken,
        spawn_workers: impl FnOnce(&WorkerChannel) -> u32,
    ) -> Self {
        let (job_sender, job_receiver) = unbounded_channel();
        let (result_sender, result_receiver) = unbounded_channel();
        let channel = WorkerChannel {
            jobs: Arc::new(Mutex::new(job_receiver)),
            results: result_sender,
            cancellation,
        };
        Self {
            worker_count: spawn_workers(&channel),
            jobs: job_sender,
            results: result_receiver,
            submitted_count: 0,
            collected_count: 0,
            _cancel_on_drop: channel.cancellation.drop_guard(),
        }
    }

    pub fn worker_count(&self) -> u32 {
        self.worker_count
    }

    /// Queues a job and returns its id. Ids start at 1.
    pub fn submit_job(&mut self, payload: Vec<u8>) -> Result<u32, WorkerError> {
        let max_count = self.worker_count * MAX_PENDING_JOBS_PER_WORKER;
        if self.submitted_count - self.collected_count >= max_count {
            return Err(WorkerError::TooManyPendingJobs { max_count });
        }
        self.submitted_count += 1;
        let id = self.submitted_count;
        _ = self.jobs.send(JobMessage { id, payload });
        Ok(id)
    }

    /// Waits for the next result, in order of completion.
    pub async fn collect_result(&mut self) -> Result<JobMessage, WorkerError> {
        if self.submitted_count == self.collected_count {
            return Err(WorkerError::NoPendingJob);
        }
        self.collected_count += 1;
        self.results.recv().await.ok_or(WorkerError::Disconnected)?
    }
}

/// A pool that is created on first use, because most calls use no workers.
/// The default value yields a pool without workers.
#[derive(Default)]
pub(super) struct LazyWorkerPool {
    factory: Option<Box<dyn FnOnce() -> WorkerPool + Send>>,
    pool: Option<WorkerPool>,
}

impl LazyWorkerPool {
    pub fn new(factory: impl FnOnce() -> WorkerPool + Send + 'static) -> Self {
        Self { factory: Some(Box::new(factory)), pool: None }
    }

    pub fn get_or_spawn(&mut self) -> &mut WorkerPool {
        self.pool.get_or_insert_with(|| match self.factory.take() {
            Some(factory) => factory(),
            None => WorkerPool::new(CancellationToken::new(), |_| 0),
        })
    }
}
