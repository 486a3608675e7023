//! The reasons for which a file is not extracted. A tool shows each after the file's name.

use std::io;
use std::time::Duration;

use crate::runtime::error::ExecutionError;
use crate::text::format_size;

#[derive(Debug, thiserror::Error)]
pub enum ExtractionError {
    /// The error that the extractor returned, or a failure from the cache.
    #[error("{0}")]
    Failed(String),
    #[error("no extractor handles its format")]
    NoExtractor,
    #[error("{name} cannot be loaded: {message}")]
    Load { name: String, message: String },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("its extractor was stopped: {0}")]
    Stopped(#[from] ExecutionError),
    #[error("its extraction took more than {:.1} s, one file's share of the time limit", .0.as_secs_f64())]
    Timeout(Duration),
    #[error("its extracted content is larger than {}, a quarter of the memory limit", format_size(*max_bytes))]
    OutputTooLarge { max_bytes: u64 },
    #[error("its extractor returned more than {} of metadata and remarks", format_size(*max_bytes))]
    SummaryTooLarge { max_bytes: u64 },
    #[error("too many extractions are open at once")]
    TooManyOpen,
}

impl ExtractionError {
    /// Returns whether the same file and limits always give this error. A crash need not recur,
    /// because the system may have been out of memory.
    pub fn is_deterministic(&self) -> bool {
        matches!(
            self,
            Self::Failed(_)
                | Self::OutputTooLarge { .. }
                | Self::Stopped(ExecutionError::MemoryLimitExceeded { .. })
        )
    }
}
