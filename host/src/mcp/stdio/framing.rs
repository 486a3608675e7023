//! Reads one JSON-RPC message per line. rmcp's own reader silently drops a malformed or oversized
//! line, which leaves the client waiting for a response.

use memchr::memmem;
use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequest, ClientJsonRpcMessage, ClientRequest, JsonRpcRequest, RequestId,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use crate::dispatch::json_limit::{TooManyValues, count_values};
use crate::text;

const READ_BUFFER_BYTES: usize = 128 << 10;

/// How much of each end of an oversized line is retained, to find the request id in.
const RETAINED_EDGE_BYTES: usize = 256;
const ID_KEY: &[u8] = b"\"id\":";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// An estimate of the memory for one parsed JSON value and its key.
const PARSED_VALUE_BYTES: usize = 128;

pub struct ParsedMessage {
    pub message: ClientJsonRpcMessage,
    /// An estimate of the memory that `message` occupies.
    pub memory_bytes: usize,
}

pub struct MessageReader<R> {
    input: BufReader<R>,
    /// The part of the current line that has been read.
    line: Vec<u8>,
    max_line_bytes: usize,
    is_oversized: bool,
}

/// The error response for a line that is not a valid message.
pub struct FramingError {
    pub error: Box<ErrorData>,
    pub request_id: Option<RequestId>,
}

impl<R: AsyncRead + Unpin> MessageReader<R> {
    pub fn new(input: R, max_line_bytes: usize) -> Self {
        let input = BufReader::with_capacity(READ_BUFFER_BYTES, input);
        Self { input, line: Vec::new(), max_line_bytes, is_oversized: false }
    }

    /// Skips blank lines, and returns `None` at the end of the input. This is cancellation-safe,
    /// because a partial line is kept in `self`.
    pub async fn read_message(&mut self) -> Option<Result<ParsedMessage, FramingError>> {
        loop {
            let has_newline = self.read_line().await;
            let raw_line = std::mem::take(&mut self.line);
            let line = raw_line.trim_prefix(BYTE_ORDER_MARK).trim_ascii();
            if std::mem::take(&mut self.is_oversized) {
                return Some(Err(build_oversized_error(line, self.max_line_bytes)));
            }
            if !line.is_empty() {
                return Some(parse_bounded_message(line));
            }
            if !has_newline {
                return None;
            }
        }
    }

    /// Appends to `self.line` up to a newline. Returns false if the input ended or failed first.
    async fn read_line(&mut self) -> bool {
        loop {
            let buffer = self.input.fill_buf().await.unwrap_or_default();
            if buffer.is_empty() {
                return false;
            }
            let newline_index = memchr::memchr(b'\n', buffer);
            let consumed_bytes = newline_index.map_or(buffer.len(), |index| index + 1);
            self.line.extend_from_slice(&buffer[..consumed_bytes]);
            self.input.consume(consumed_bytes);

            self.is_oversized |= self.line.len() > self.max_line_bytes;
            if self.is_oversized {
                self.line.drain(RETAINED_EDGE_BYTES..self.line.len() - RETAINED_EDGE_BYTES);
            }
            if newline_index.is_some() {
                return true;
            }
        }
    }
}

fn parse_bounded_message(line: &[u8]) -> Result<ParsedMessage, FramingError> {
    let value_count = count_values(line).map_err(|error| build_value_count_error(line, &error))?;
    let memory_bytes = line.len() + value_count * PARSED_VALUE_BYTES;
    Ok(ParsedMessage { message: parse_message(line)?, memory_bytes })
}

fn parse_message(line: &[u8]) -> Result<ClientJsonRpcMessage, FramingError> {
    // A fast path: the general parser tries every message type, which dominates a short call.
    if let Ok(JsonRpcRequest::<CallToolRequest> { id, request, .. }) = serde_json::from_slice(line)
    {
        return Ok(ClientJsonRpcMessage::request(ClientRequest::CallToolRequest(request), id));
    }
    serde_json::from_slice(line).map_err(|error| build_parse_error(line, &error))
}

/// Parses only the `id` of a message, and allocates nothing for the rest.
fn parse_request_id(line: &[u8]) -> Option<RequestId> {
    #[derive(Deserialize)]
    struct Envelope<'a> {
        #[serde(borrow)]
        id: &'a RawValue,
    }
    let id = serde_json::from_slice::<Envelope>(line).ok()?.id.get();
    count_values(id.as_bytes()).ok()?;
    serde_json::from_str(id).ok()
}

fn build_value_count_error(line: &[u8], error: &TooManyValues) -> FramingError {
    let message = format!("The message is too large: {error}. Send the content in parts.");
    FramingError {
        error: Box::new(ErrorData::invalid_request(message, None)),
        request_id: parse_request_id(line),
    }
}

fn build_parse_error(line: &[u8], error: &serde_json::Error) -> FramingError {
    let request_id = parse_request_id(line);
    let error = if error.is_data() {
        ErrorData::invalid_request("The line is not one JSON-RPC 2.0 message.", None)
    } else {
        ErrorData::parse_error(format!("The line is not JSON: {error}."), None)
    };
    FramingError { error: Box::new(error), request_id }
}

fn build_oversized_error(line_edges: &[u8], max_line_bytes: usize) -> FramingError {
    let limit = text::format_size(max_line_bytes as u64);
    let message = format!("The message is larger than {limit}. Send the content in parts.");
    FramingError {
        error: Box::new(ErrorData::invalid_request(message, None)),
        request_id: find_request_id(line_edges),
    }
}

/// Searches incomplete JSON for the value of the first `id` key.
fn find_request_id(json: &[u8]) -> Option<RequestId> {
    let value_start = memmem::find(json, ID_KEY)? + ID_KEY.len();
    RequestId::deserialize(&mut serde_json::Deserializer::from_slice(&json[value_start..])).ok()
}
