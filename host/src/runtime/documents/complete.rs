//! Output that is collected in memory, and taken from the cache where possible.

use super::cache::{CacheKey, DocumentCache};
use super::error::ExtractionError;
use super::instance::{ExtractorInstance, Sink};
use super::job::Job;
use crate::deadline::Deadline;
use crate::executor::yield_to_blocking_thread;
use crate::runtime::bindings::extractor_types::{Request, Summary};
use crate::runtime::error::ExecutionError;
use crate::runtime::slot::InstanceSlot;

pub struct CompleteOutput {
    pub content: Vec<u8>,
    pub summary: Summary,
}

pub async fn extract_completely(
    job: &Job,
    cache: &DocumentCache,
) -> Result<CompleteOutput, ExtractionError> {
    if matches!(job.request, Request::Image(_)) || !cache.is_enabled() {
        return run_extractor(job).await;
    }
    let key = CacheKey::new(&job.extractor, &job.input, job.request, &job.limits)?;
    if let Some(result) = cache.get(&key) {
        return result.map_err(ExtractionError::Failed);
    }
    // Checked before the first read, so that any later write changes the version.
    let is_settled = key.is_settled(&job.input.file);
    let result = run_extractor(job).await;
    let is_cacheable = result.as_ref().err().is_none_or(ExtractionError::is_deterministic);
    if is_cacheable && is_settled && job.input.file.get_version()? == job.input.version {
        cache.put(&key, result.as_ref().map_err(ToString::to_string));
    }
    result
}

/// Runs the extractor on the thread of the tool, whose timeout and cancellation thus stop both.
async fn run_extractor(job: &Job) -> Result<CompleteOutput, ExtractionError> {
    yield_to_blocking_thread().await;
    let extractor = job.load_extractor().await?;
    let slot = InstanceSlot::acquire_for_extractor().await;
    let timeout = job.get_timeout();
    let instance = ExtractorInstance::new(slot, extractor, job.limits, Deadline::after(timeout));
    match instance.extract(job, Sink::Buffer(Vec::new())).await {
        Ok((summary, Sink::Buffer(content))) => Ok(CompleteOutput { content, summary }),
        Ok((_, Sink::Channel(_))) => unreachable!("`extract` returns the sink that it was given"),
        Err(ExtractionError::Stopped(ExecutionError::Timeout { .. })) => {
            Err(ExtractionError::Timeout(timeout))
        }
        Err(error) => Err(error),
    }
}
