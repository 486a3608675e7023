//! Captures a tool's stdout and stderr, so that neither reaches the server's own stdout.

use wasmtime_wasi::p2::OutputStream;
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;

use super::error::ExecutionError;

const MAX_OUTPUT_BYTES: usize = 1 << 20;
const MAX_TAIL_BYTES: usize = 1000;

pub(super) struct CapturedOutput {
    pipe: MemoryOutputPipe,
}

impl CapturedOutput {
    pub fn new() -> Self {
        // The extra byte distinguishes output at the limit from output beyond it.
        Self { pipe: MemoryOutputPipe::new(MAX_OUTPUT_BYTES + 1) }
    }

    pub fn clone_pipe(&self) -> MemoryOutputPipe {
        self.pipe.clone()
    }

    /// A full pipe reports itself as closed, which a tool can ignore. The limit is therefore
    /// checked at every epoch tick, and after every execution, including a successful one.
    pub fn check_limit(&self) -> Result<(), ExecutionError> {
        if self.clone_pipe().check_write().is_err() {
            return Err(ExecutionError::OutputLimitExceeded { max_bytes: MAX_OUTPUT_BYTES as u64 });
        }
        Ok(())
    }

    pub fn get_text(&self) -> String {
        String::from_utf8_lossy(&self.pipe.contents()).into()
    }
}

/// Returns the end of a tool's output `text`, where a panic message or a traceback is.
pub fn get_output_tail(text: &str) -> String {
    let start = text.ceil_char_boundary(text.len().saturating_sub(MAX_TAIL_BYTES));
    // A tool has no environment variables, so the hint to set `RUST_BACKTRACE` is misleading.
    let lines: Vec<_> =
        text[start..].lines().filter(|line| !line.contains("RUST_BACKTRACE")).collect();
    lines.join("\n").trim().into()
}
