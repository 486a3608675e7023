//! The reasons for which an instance terminates without a reply.

use crate::text::format_size;

#[derive(Debug, thiserror::Error)]
pub enum ExecutionError {
    #[error("it exceeded the time limit of {timeout_seconds} s")]
    Timeout { timeout_seconds: u64 },
    #[error("the call was cancelled")]
    Cancelled,
    #[error("it exceeded the memory limit of {}", format_size(*max_bytes))]
    MemoryLimitExceeded { max_bytes: u64 },
    #[error("it exceeded the limit of {max_count} open handles")]
    HandleLimitExceeded { max_count: u64 },
    #[error("it exceeded the reply limit of {}", format_size(*max_bytes))]
    ReplyLimitExceeded { max_bytes: u64 },
    #[error("it printed more than {} to stdout and stderr", format_size(*max_bytes))]
    OutputLimitExceeded { max_bytes: u64 },
    #[error("its stack overflowed")]
    StackOverflow,
    /// Any other trap. `message` is already escaped.
    #[error("it crashed: {message}")]
    Trapped { message: String },
}
