//! Reads the output of an extractor as if it were a file.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use file_manager_sdk::extractor::{Request, Summary};
use file_manager_sdk::host::documents::{self, Extraction};

use super::{Error, ErrorKind, Result};

const CHUNK_BYTES: usize = 256 * 1024;

/// Covers the overlap between consecutive blocks of a scan.
const FORWARD_LOOKBEHIND_BYTES: u64 = 1 << 20;

/// A scan from the end restarts a stream once for each of these distances.
const BACKWARD_LOOKBEHIND_BYTES: u64 = 32 << 20;

/// Reading an earlier offset restarts a streaming extractor, so the latest output is buffered.
pub struct ExtractedFile {
    extraction: Extraction,
    path: String,
    window: RefCell<Window>,
    /// How much output before the latest read stays buffered.
    lookbehind_bytes: Cell<u64>,
}

/// The output in `start..end`.
#[derive(Default)]
struct Window {
    start: u64,
    end: u64,
    chunks: VecDeque<Vec<u8>>,
    is_at_eof: bool,
}

impl ExtractedFile {
    /// Fails with [`ErrorKind::Extraction`], also if `path` is missing or denied.
    pub fn open(path: &str, request: Request) -> Result<Self> {
        let extraction =
            documents::open(path, request).map_err(|cause| build_error(path, &cause))?;
        Ok(Self {
            extraction,
            path: path.into(),
            window: RefCell::default(),
            lookbehind_bytes: Cell::new(FORWARD_LOOKBEHIND_BYTES),
        })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Returns `None` while streamed output has not ended.
    pub fn get_summary(&self) -> Option<Summary> {
        self.extraction.get_summary()
    }

    pub fn is_start_buffered(&self) -> bool {
        self.window.borrow().start == 0
    }

    pub fn is_end_buffered(&self) -> bool {
        self.window.borrow().is_at_eof
    }

    /// Reads streamed output to its end.
    pub fn read_size(&self) -> Result<u64> {
        // The size is needed in order to read backwards from the end.
        self.lookbehind_bytes.set(BACKWARD_LOOKBEHIND_BYTES);
        if let Some(size) = self.extraction.get_size() {
            return Ok(size);
        }
        let mut window = self.window.borrow_mut();
        while !window.is_at_eof {
            self.fetch_chunk(&mut window)?;
            let retained_start = window.end.saturating_sub(BACKWARD_LOOKBEHIND_BYTES);
            window.discard_before(retained_start);
        }
        Ok(window.end)
    }

    /// Reads `length` bytes at `offset`. Returns fewer only at the end of the output.
    pub fn read_at(&self, offset: u64, length: usize) -> Result<Vec<u8>> {
        let mut window = self.window.borrow_mut();
        if offset < window.start {
            self.lookbehind_bytes.set(BACKWARD_LOOKBEHIND_BYTES);
        }
        let retained_start = offset.saturating_sub(self.lookbehind_bytes.get());
        if offset < window.start || retained_start > window.end {
            *window = Window { start: retained_start, end: retained_start, ..Window::default() };
        }
        window.discard_before(retained_start);
        let end = offset.saturating_add(length as u64);
        while window.end < end && !window.is_at_eof {
            self.fetch_chunk(&mut window)?;
        }
        Ok(window.copy_range(offset, end))
    }

    fn fetch_chunk(&self, window: &mut Window) -> Result<()> {
        let chunk = (self.extraction.read_at(window.end, CHUNK_BYTES as u32))
            .map_err(|cause| build_error(&self.path, &cause))?;
        window.end += chunk.len() as u64;
        window.is_at_eof = chunk.len() < CHUNK_BYTES;
        window.chunks.push_back(chunk);
        Ok(())
    }
}

impl Window {
    fn discard_before(&mut self, offset: u64) {
        while let Some(chunk) =
            self.chunks.pop_front_if(|chunk| self.start + chunk.len() as u64 <= offset)
        {
            self.start += chunk.len() as u64;
        }
    }

    /// Returns the buffered part of `start..end`.
    fn copy_range(&self, start: u64, end: u64) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(end.min(self.end).saturating_sub(start) as usize);
        let mut chunk_start = self.start;
        for chunk in &self.chunks {
            let to_index =
                |offset: u64| offset.saturating_sub(chunk_start).min(chunk.len() as u64) as usize;
            bytes.extend_from_slice(&chunk[to_index(start)..to_index(end)]);
            chunk_start += chunk.len() as u64;
        }
        bytes
    }
}

fn build_error(path: &str, cause: &str) -> Error {
    Error::new(path, ErrorKind::Extraction(cause.trim_suffix('.').into()))
}
