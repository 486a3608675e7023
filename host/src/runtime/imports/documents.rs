//! The `documents` interface: what an extractor makes of a file that the tool may read.

use std::sync::Arc;

use wasmtime::component::Resource;

use crate::fs::File;
use crate::guard::{Content, FollowSymlinks, OpenOptions};
use crate::runtime::bindings::extractor_types::{Format, FormatKind, Request, Summary};
use crate::runtime::bindings::{documents, files};
use crate::runtime::documents::{
    AvailableExtractor, Extraction, ExtractionError, ExtractorSet, Input, Job,
    SIGNATURE_WINDOW_BYTES, Stream, extract_completely,
};
use crate::runtime::state::StoreState;

/// For each instance, so that one tool cannot take the slots of all streams.
const MAX_OPEN_STREAM_COUNT: usize = 4;

struct SelectedExtractor {
    extractors: Arc<ExtractorSet>,
    extractor: Arc<AvailableExtractor>,
    kind: FormatKind,
}

impl StoreState {
    /// Authorizes the read and records it, whether or not the cache then has the result.
    fn open_input(&self, path: &str) -> Result<Input, String> {
        let result = self.call_guard(|guard| {
            let resolved = guard.resolve_sandbox_path(path, FollowSymlinks::Yes)?;
            let handle = guard.open(resolved, OpenOptions { read: true, ..Default::default() })?;
            let Some(Content::ReadOnly { file, .. }) = handle.content else {
                return Err(std::io::ErrorKind::IsADirectory.into());
            };
            let name = path.rsplit('/').next().unwrap_or(path).into();
            Ok(Input { name, version: file.get_version()?, file })
        });
        result.map_err(|failure| match failure {
            files::Failure::Missing => "it does not exist".into(),
            files::Failure::Refused => "access to it is denied".into(),
            files::Failure::Other(message) => message,
        })
    }

    fn select_extractor(&self, input: &Input) -> Result<SelectedExtractor, ExtractionError> {
        let source = self.documents.source.as_ref().ok_or(ExtractionError::NoExtractor)?;
        let selected = select_from(source.get_extractors(), input)?;
        if selected.extractor.is_built_in {
            return Ok(selected);
        }
        // A revocation must take effect even if the watcher has not reported it yet.
        source.reload_stale_settings();
        select_from(source.get_extractors(), input)
    }

    async fn extract(
        &mut self,
        input: Input,
        request: Request,
    ) -> Result<Extraction, ExtractionError> {
        let SelectedExtractor { extractors, extractor, kind } = self.select_extractor(&input)?;
        let limits = self.guard.context().limits;
        let job = Job { extractor, input, request, limits, deadline: self.deadline.clone() };
        let is_streamed = matches!(
            (request, kind),
            (Request::Entries, _) | (Request::Text, FormatKind::Compressed)
        );
        if is_streamed {
            if self.documents.stream_count == MAX_OPEN_STREAM_COUNT {
                return Err(ExtractionError::TooManyOpen);
            }
            self.documents.stream_count += 1;
            return Ok(Extraction::Stream(Stream::new(job).into()));
        }
        let output = extract_completely(&job, &extractors.cache).await?;
        let held_bytes = self.documents.held_bytes + output.content.len() as u64;
        if held_bytes > limits.max_memory_bytes {
            return Err(ExtractionError::TooManyOpen);
        }
        self.documents.held_bytes = held_bytes;
        Ok(Extraction::Complete(output))
    }
}

fn select_from(
    extractors: Arc<ExtractorSet>,
    input: &Input,
) -> Result<SelectedExtractor, ExtractionError> {
    let format = match extractors.find_by_name(&input.name) {
        Some(format) => format,
        None => {
            let head = input.read_at(0, SIGNATURE_WINDOW_BYTES)?;
            extractors.find_by_signature(&head).ok_or(ExtractionError::NoExtractor)?
        }
    };
    Ok(SelectedExtractor { extractor: format.extractor.clone(), kind: format.kind, extractors })
}

impl documents::Host for StoreState {
    fn list_formats(&mut self) -> wasmtime::Result<Vec<Format>> {
        let source = self.documents.source.as_ref();
        Ok(source.map_or_default(|source| source.get_extractors().list_formats()))
    }

    fn find_format(&mut self, name: String, head: Vec<u8>) -> wasmtime::Result<Option<FormatKind>> {
        let Some(source) = &self.documents.source else { return Ok(None) };
        let extractors = source.get_extractors();
        let format = extractors.find_by_name(&name).or_else(|| extractors.find_by_signature(&head));
        Ok(format.map(|format| format.kind))
    }

    async fn open(
        &mut self,
        path: String,
        request: Request,
    ) -> wasmtime::Result<Result<Resource<Extraction>, String>> {
        let result = match self.open_input(&path) {
            Ok(input) => self.extract(input, request).await.map_err(|error| error.to_string()),
            Err(message) => Err(message),
        };
        match result {
            Ok(extraction) => Ok(Ok(self.table.push(extraction)?)),
            Err(message) => Ok(Err(message)),
        }
    }
}

impl documents::HostExtraction for StoreState {
    async fn read_at(
        &mut self,
        handle: Resource<Extraction>,
        offset: u64,
        length: u32,
    ) -> wasmtime::Result<Result<Vec<u8>, String>> {
        let length = File::MAX_READ_BYTES.min(length as usize);
        Ok(match self.table.get_mut(&handle)? {
            Extraction::Complete(output) => {
                let remaining = output.content.get(offset as usize..).unwrap_or_default();
                Ok(remaining[..remaining.len().min(length)].into())
            }
            Extraction::Stream(stream) => stream.read_at(offset, length).await,
        })
    }

    fn get_size(&mut self, handle: Resource<Extraction>) -> wasmtime::Result<Option<u64>> {
        Ok(match self.table.get(&handle)? {
            Extraction::Complete(output) => Some(output.content.len() as u64),
            Extraction::Stream(stream) => stream.get_size(),
        })
    }

    fn get_summary(&mut self, handle: Resource<Extraction>) -> wasmtime::Result<Option<Summary>> {
        Ok(match self.table.get(&handle)? {
            Extraction::Complete(output) => Some(output.summary.clone()),
            Extraction::Stream(stream) => stream.get_summary().cloned(),
        })
    }

    fn drop(&mut self, handle: Resource<Extraction>) -> wasmtime::Result<()> {
        match self.table.delete(handle)? {
            Extraction::Complete(output) => {
                self.documents.held_bytes -= output.content.len() as u64
            }
            Extraction::Stream(_) => self.documents.stream_count -= 1,
        }
        Ok(())
    }
}
