//! The streams on an open file. Every operation completes at once, so they are always ready.

use std::sync::Arc;

use bytes::Bytes;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use crate::guard::{self, CallContext, Content};

const MAX_WRITE_BYTES: usize = 1 << 20;

pub struct FileInputStream {
    pub context: Arc<CallContext>,
    pub content: Content,
    pub offset: u64,
}

impl InputStream for FileInputStream {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        let result = self.content.read_at(self.offset, size as u64);
        let (bytes, is_end) = result.map_err(|error| to_stream_error(&self.context, error))?;
        if is_end && bytes.is_empty() {
            return Err(StreamError::Closed);
        }
        self.offset += bytes.len() as u64;
        Ok(bytes.into())
    }
}

pub struct FileOutputStream {
    pub context: Arc<CallContext>,
    pub content: Content,
    /// `None` appends.
    pub offset: Option<u64>,
}

impl OutputStream for FileOutputStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let length = bytes.len() as u64;
        self.content
            .write(self.offset, bytes)
            .map_err(|error| to_stream_error(&self.context, error))?;
        self.offset = self.offset.map(|offset| offset.saturating_add(length));
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }
}

#[async_trait::async_trait]
impl Pollable for FileInputStream {
    async fn ready(&mut self) {}
}

#[async_trait::async_trait]
impl Pollable for FileOutputStream {
    async fn ready(&mut self) {}
}

/// The tool gets the error code from `filesystem-error-code`.
fn to_stream_error(context: &CallContext, error: guard::Error) -> StreamError {
    context.record_error(&error);
    StreamError::LastOperationFailed(error.into())
}
