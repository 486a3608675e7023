//! A single-use instance of an extractor, and the `io` interface, which is its only capability.

use std::io;
use std::sync::Arc;

use tokio::sync::mpsc::Sender;
use tokio_util::sync::CancellationToken;
use wasmtime::Store;

use super::error::ExtractionError;
use super::job::{Input, Job};
use crate::config::Limits;
use crate::deadline::Deadline;
use crate::guard::{CallContext, Guard};
use crate::runtime::bindings::extractor::Manifest;
use crate::runtime::bindings::extractor_io;
use crate::runtime::bindings::extractor_types::{Request, Summary};
use crate::runtime::component::LinkedExtractor;
use crate::runtime::error::ExecutionError;
use crate::runtime::slot::InstanceSlot;
use crate::runtime::state::StoreState;
use crate::runtime::watchdog::Watchdog;
use crate::text;

const MAX_SUMMARY_BYTES: u64 = 64 << 10;
const MAX_ERROR_BYTES: usize = 2000;
const MAX_CHUNK_BYTES: usize = 256 << 10;

pub struct ExtractorIo {
    input: Input,
    sink: Sink,
    /// Takes precedence over what the extractor makes of it, so that the result is not cached.
    read_error: Option<io::Error>,
}

pub(super) enum Sink {
    Buffer(Vec<u8>),
    Channel(Sender<Vec<u8>>),
}

pub(super) struct ExtractorInstance {
    store: Store<StoreState>,
    extractor: Arc<LinkedExtractor>,
    limits: Limits,
    watchdog: Watchdog,
    /// Declared after `store`, so that the permit is released only when the pool slot is free.
    _slot: InstanceSlot,
}

/// Calls the `describe` export.
pub async fn describe_extractor(
    extractor: Arc<LinkedExtractor>,
    limits: Limits,
) -> Result<Manifest, ExecutionError> {
    let slot = InstanceSlot::acquire_for_extractor().await;
    let deadline = Deadline::after(limits.timeout());
    let mut instance = ExtractorInstance::new(slot, extractor, limits, deadline);
    let execution = async {
        let exports = instance.extractor.0.instantiate_async(&mut instance.store).await?;
        exports.file_manager_extractor_extractor().call_describe(&mut instance.store).await
    };
    let result = instance.watchdog.supervise(execution).await?;
    result.map_err(|trap| instance.store.data().classify_trap(&trap))
}

impl ExtractorInstance {
    /// The instance is cancelled by dropping the future that runs it.
    pub fn new(
        slot: InstanceSlot,
        extractor: Arc<LinkedExtractor>,
        limits: Limits,
        deadline: Deadline,
    ) -> Self {
        let guard = Guard::open_read_only(CallContext::without_files(limits));
        let state = StoreState::new(guard.expect("it opens no root"), deadline.clone());
        let cancellation = CancellationToken::new();
        Self {
            store: state.into_store(get_max_output_bytes(&limits)),
            extractor,
            limits,
            watchdog: Watchdog { cancellation, deadline, timeout_seconds: limits.timeout_seconds },
            _slot: slot,
        }
    }

    /// Calls the `extract` export, and returns `sink` with the output.
    pub async fn extract(
        mut self,
        job: &Job,
        sink: Sink,
    ) -> Result<(Summary, Sink), ExtractionError> {
        let io = ExtractorIo { input: job.input.clone(), sink, read_error: None };
        self.store.data_mut().extractor_io = Some(io);
        let result = self.call_extract(job.request).await;
        let io = self.store.data_mut().extractor_io.take().expect("it was set above");
        if let Some(error) = io.read_error {
            return Err(error.into());
        }
        let summary = result?;
        if measure_summary(&summary) > MAX_SUMMARY_BYTES {
            return Err(ExtractionError::SummaryTooLarge { max_bytes: MAX_SUMMARY_BYTES });
        }
        Ok((summary, io.sink))
    }

    async fn call_extract(&mut self, request: Request) -> Result<Summary, ExtractionError> {
        let execution = async {
            let exports = self.extractor.0.instantiate_async(&mut self.store).await?;
            exports.file_manager_extractor_extractor().call_extract(&mut self.store, request).await
        };
        let result = self.watchdog.supervise(execution).await?;
        let state = self.store.data();
        state.output.check_limit()?;
        let message = match result {
            Ok(Ok(summary)) => return Ok(summary),
            Ok(Err(message)) => message,
            Err(trap) => {
                return Err(trap
                    .downcast()
                    .unwrap_or_else(|trap| state.classify_trap(&trap).into()));
            }
        };
        if state.limiter.is_exceeded() {
            let max_bytes = self.limits.max_memory_bytes;
            return Err(ExecutionError::MemoryLimitExceeded { max_bytes }.into());
        }
        Err(ExtractionError::Failed(text::truncate(&message, MAX_ERROR_BYTES).into()))
    }
}

/// Bounds output that is not streamed, which the host holds in memory.
fn get_max_output_bytes(limits: &Limits) -> u64 {
    limits.max_memory_bytes / 4
}

fn measure_summary(summary: &Summary) -> u64 {
    let metadata = summary.metadata.iter().flat_map(|(key, value)| [key, value]);
    let strings =
        metadata.chain(&summary.remarks).chain([&summary.format_name, &summary.media_type]);
    strings.map(|text| (size_of::<String>() + text.len()) as u64).sum()
}

impl StoreState {
    fn get_extractor_io(&mut self) -> wasmtime::Result<&mut ExtractorIo> {
        self.extractor_io.as_mut().ok_or_else(|| wasmtime::format_err!("`describe` has no file"))
    }
}

impl extractor_io::Host for StoreState {
    fn get_name(&mut self) -> wasmtime::Result<String> {
        Ok(self.get_extractor_io()?.input.name.clone())
    }

    fn get_size(&mut self) -> wasmtime::Result<u64> {
        Ok(self.get_extractor_io()?.input.version.size)
    }

    fn read_at(&mut self, offset: u64, length: u32) -> wasmtime::Result<Result<Vec<u8>, String>> {
        let io = self.get_extractor_io()?;
        let result = io.input.read_at(offset, length as usize);
        Ok(result.map_err(|error| io.read_error.insert(error).to_string()))
    }

    async fn write(&mut self, bytes: Vec<u8>) -> wasmtime::Result<()> {
        let max_bytes = get_max_output_bytes(&self.guard.context().limits);
        match &mut self.get_extractor_io()?.sink {
            Sink::Buffer(buffer) => {
                if (buffer.len() + bytes.len()) as u64 > max_bytes {
                    return Err(ExtractionError::OutputTooLarge { max_bytes }.into());
                }
                buffer.extend(bytes);
            }
            Sink::Channel(sender) => {
                for chunk in bytes.chunks(MAX_CHUNK_BYTES) {
                    sender.send(chunk.into()).await?;
                }
            }
        }
        Ok(())
    }
}
