//! Output of any size, which a tool reads while the extractor produces it on another thread.

use std::sync::Arc;

use bytes::{Buf, BytesMut};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{Receiver, channel};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::error::ExtractionError;
use super::instance::{ExtractorInstance, Sink};
use super::job::Job;
use crate::runtime::bindings::extractor_types::Summary;
use crate::runtime::error::ExecutionError;
use crate::runtime::slot::InstanceSlot;

/// How far the extractor may be ahead of the tool.
const MAX_QUEUED_CHUNK_COUNT: usize = 16;

pub struct Stream {
    job: Arc<Job>,
    state: State,
    /// The output from the offset of the latest read, so that repeating that read costs no restart.
    window: BytesMut,
    window_offset: u64,
}

enum State {
    NotStarted,
    Running(Producer),
    Ended(Result<Summary, String>),
}

/// A running extractor. Dropping this stops it.
struct Producer {
    chunks: Receiver<Vec<u8>>,
    task: JoinHandle<Result<Summary, ExtractionError>>,
    _cancel_on_drop: DropGuard,
}

impl Stream {
    pub fn new(job: Job) -> Self {
        Self {
            job: job.into(),
            state: State::NotStarted,
            window: BytesMut::new(),
            window_offset: 0,
        }
    }

    /// Returns fewer than `length` bytes only at the end of the output.
    pub async fn read_at(&mut self, offset: u64, length: usize) -> Result<Vec<u8>, String> {
        if offset < self.window_offset {
            self.state = State::NotStarted;
            self.window.clear();
            self.window_offset = 0;
        }
        loop {
            let skipped_bytes = (offset - self.window_offset).min(self.window.len() as u64);
            self.window.advance(skipped_bytes as usize);
            self.window_offset += skipped_bytes;
            if self.window.len() >= length {
                return Ok(self.window[..length].into());
            }
            if let State::Ended(result) = &self.state {
                return result.as_ref().map(|_| self.window.to_vec()).map_err(String::clone);
            }
            if let Err(error) = self.advance().await {
                self.state = State::Ended(Err(error.to_string()));
            }
        }
    }

    pub fn get_summary(&self) -> Option<&Summary> {
        match &self.state {
            State::Ended(result) => result.as_ref().ok(),
            State::NotStarted | State::Running(_) => None,
        }
    }

    pub fn get_size(&self) -> Option<u64> {
        self.get_summary().map(|_| self.window_offset + self.window.len() as u64)
    }

    /// Starts the extractor, appends its next chunk to the window, or ends the stream.
    async fn advance(&mut self) -> Result<(), ExtractionError> {
        let State::Running(producer) = &mut self.state else {
            self.state = State::Running(Producer::start(self.job.clone()).await?);
            return Ok(());
        };
        let max_wait = self.job.get_timeout();
        let chunk = timeout(max_wait, producer.chunks.recv()).await;
        if let Some(chunk) = chunk.map_err(|_| ExtractionError::Timeout(max_wait))? {
            self.window.extend_from_slice(&chunk);
            return Ok(());
        }
        let result = (&mut producer.task).await;
        let summary =
            result.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))?;
        self.state = State::Ended(Ok(summary));
        Ok(())
    }
}

impl Producer {
    async fn start(job: Arc<Job>) -> Result<Self, ExtractionError> {
        let extractor = job.load_extractor().await?;
        let slot = timeout(job.get_timeout(), InstanceSlot::acquire_for_stream()).await;
        let slot = slot.map_err(|_| ExtractionError::TooManyOpen)?;
        let (sender, chunks) = channel(MAX_QUEUED_CHUNK_COUNT);
        let cancellation = CancellationToken::new();
        let cancel_on_drop = cancellation.clone().drop_guard();
        let extract = async move {
            let instance =
                ExtractorInstance::new(slot, extractor, job.limits, job.deadline.clone());
            let extraction = instance.extract(&job, Sink::Channel(sender));
            let result = cancellation.run_until_cancelled(extraction).await;
            let (summary, _sink) = result.ok_or(ExecutionError::Cancelled)??;
            Ok(summary)
        };
        let executor = Handle::current();
        let task = tokio::task::spawn_blocking(move || executor.block_on(extract));
        Ok(Self { chunks, task, _cancel_on_drop: cancel_on_drop })
    }
}
