//! Validates a tool's reply against its output schema and the reply size limit.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::registry::Schema;
use crate::runtime::{Content, Media, Reply};
use crate::text;

/// An upper bound on the JSON that surrounds one block in a response.
const BLOCK_OVERHEAD_BYTES: usize = 64;

/// The longest JSON escape of one byte, as in `\u0001`.
const MAX_ESCAPE_BYTES: usize = 6;
const MAX_QUOTED_MIME_TYPE_BYTES: usize = 100;

#[derive(Clone, Serialize, Deserialize)]
pub enum ContentBlock {
    Text(String),
    Image { mime_type: String, base64: String },
    Audio { mime_type: String, base64: String },
}

#[derive(Debug, thiserror::Error)]
pub(super) enum ReplyError {
    #[error("{mime_type:?} is not an image or audio MIME type")]
    UnsupportedMimeType { mime_type: String },
    #[error("it has structured output, but declares no output schema")]
    UndeclaredStructuredOutput,
    #[error("it declares an output schema, but has no structured output")]
    MissingStructuredOutput,
    #[error("its structured output is not JSON: {0}")]
    InvalidJson(serde_json::Error),
    #[error("its structured output does not match its schema: {}", violations.join("; "))]
    SchemaMismatch { violations: Vec<String> },
}

pub(super) struct ValidatedReply {
    pub blocks: Vec<ContentBlock>,
    pub structured_output: Option<Value>,
}

impl ValidatedReply {
    pub fn new(reply: Reply, output_schema: Option<&Schema>) -> Result<Self, ReplyError> {
        let structured_output = parse_structured_output(reply.structured, output_schema)?;
        let blocks = reply.content.into_iter().map(convert_content).collect::<Result<_, _>>()?;
        Ok(Self { blocks, structured_output })
    }

    /// Returns whether the reply is at most `max_bytes` long when serialized as JSON.
    pub fn fits_within(&self, max_bytes: u64) -> bool {
        if self.get_size_upper_bound().is_some_and(|bytes| bytes <= max_bytes) {
            return true;
        }
        let overhead_bytes = (BLOCK_OVERHEAD_BYTES * self.blocks.len()) as u64;
        let writer = CountingWriter { remaining_bytes: max_bytes.saturating_sub(overhead_bytes) };
        serde_json::to_writer(writer, &(&self.blocks, &self.structured_output)).is_ok()
    }

    /// Bounds the size without serializing. Returns `None` unless the reply is only text.
    fn get_size_upper_bound(&self) -> Option<u64> {
        if self.structured_output.is_some() {
            return None;
        }
        let mut bytes = 0;
        for block in &self.blocks {
            let ContentBlock::Text(text) = block else { return None };
            bytes += MAX_ESCAPE_BYTES * (text.len() + BLOCK_OVERHEAD_BYTES);
        }
        Some(bytes as u64)
    }
}

fn convert_content(content: Content) -> Result<ContentBlock, ReplyError> {
    let Media { mime_type, data } = match content {
        Content::Text(text) => return Ok(ContentBlock::Text(text)),
        Content::Media(media) => media,
    };
    let base64 = BASE64_STANDARD.encode(data);
    match mime_type.split_once('/') {
        Some(("image", _)) => Ok(ContentBlock::Image { mime_type, base64 }),
        Some(("audio", _)) => Ok(ContentBlock::Audio { mime_type, base64 }),
        _ => Err(ReplyError::UnsupportedMimeType {
            mime_type: text::truncate(&mime_type, MAX_QUOTED_MIME_TYPE_BYTES).into(),
        }),
    }
}

fn parse_structured_output(
    json: Option<String>,
    schema: Option<&Schema>,
) -> Result<Option<Value>, ReplyError> {
    match (json, schema) {
        (None, None) => Ok(None),
        (Some(_), None) => Err(ReplyError::UndeclaredStructuredOutput),
        (None, Some(_)) => Err(ReplyError::MissingStructuredOutput),
        (Some(json), Some(schema)) => {
            let value = serde_json::from_str(&json).map_err(ReplyError::InvalidJson)?;
            let violations = schema.list_violations(&value);
            if !violations.is_empty() {
                return Err(ReplyError::SchemaMismatch { violations });
            }
            Ok(Some(value))
        }
    }
}

/// Discards its input, and fails once that exceeds `remaining_bytes`.
struct CountingWriter {
    remaining_bytes: u64,
}

impl io::Write for CountingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.remaining_bytes = self
            .remaining_bytes
            .checked_sub(bytes.len() as u64)
            .ok_or(io::ErrorKind::StorageFull)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
