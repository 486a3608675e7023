//! Write an extractor: a parser that has no rights, and sees one file.
//!
//! An extractor is a list of formats, one function and one line to export them. The crate's
//! `name`, `version` and `description` are the extractor's.
//!
//! ```
//! use file_manager_sdk::extractor::{Format, FormatKind, Input, Output, Request, Summary};
//! use file_manager_sdk::prelude::*;
//!
//! fn list_formats() -> Vec<Format> {
//!     vec![Format::new(FormatKind::Document, &["memo"]).with_signature(0, b"MEMO1")]
//! }
//!
//! fn extract(_request: Request, mut input: Input, output: &mut Output) -> Result<Summary> {
//!     std::io::copy(&mut input, output)?;
//!     Ok(Summary::new("Memo", "text/markdown"))
//! }
//!
//! extractor!(extract, formats: list_formats);
//! ```

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use anyhow::Result;

use crate::export::extractor_plugin::file_manager::extractor::io as host;
pub use crate::export::extractor_plugin::file_manager::extractor::types::{
    Format, FormatKind, ImageLimits, Request, Signature, Summary,
};
use crate::export::format_error;

/// The most that one call of the host transfers.
const MAX_TRANSFER_BYTES: usize = 1 << 20;
const OUTPUT_BUFFER_BYTES: usize = 64 << 10;

/// Exports a function as this crate's extractor. See [`mod@crate::extractor`].
#[macro_export]
macro_rules! extractor {
    ($extract:path, formats: $list_formats:path $(,)?) => {
        const _: () = {
            use $crate::export::extractor_plugin as bindings;
            use $crate::export::extractor_plugin::exports::file_manager::extractor::extractor as api;

            struct Exported;

            impl api::Guest for Exported {
                fn describe() -> api::Manifest {
                    api::Manifest {
                        name: env!("CARGO_PKG_NAME").into(),
                        version: env!("CARGO_PKG_VERSION").into(),
                        description: env!("CARGO_PKG_DESCRIPTION").into(),
                        formats: $list_formats(),
                    }
                }

                fn extract(request: api::Request) -> ::std::result::Result<api::Summary, String> {
                    $crate::extractor::run_extractor($extract, request)
                }
            }

            #[cfg(target_arch = "wasm32")]
            bindings::export_extractor!(Exported with_types_in bindings);
            let _ = Exported;
        };
    };
}

impl Format {
    /// `extensions` are lower case, without the leading dot.
    pub fn new(kind: FormatKind, extensions: &[&str]) -> Self {
        let extensions = extensions.iter().map(|&extension| extension.into()).collect();
        Self { kind, extensions, signatures: Vec::new() }
    }

    /// Also selects the format for a file that has `bytes` at `offset` and no known extension.
    pub fn with_signature(mut self, offset: u32, bytes: &[u8]) -> Self {
        self.signatures.push(Signature { offset, bytes: bytes.into() });
        self
    }
}

impl Summary {
    /// `format_name` names the input's format, and `media_type` is that of the output.
    pub fn new(format_name: &str, media_type: &str) -> Self {
        Self {
            format_name: format_name.into(),
            media_type: media_type.into(),
            remarks: Vec::new(),
            metadata: Vec::new(),
        }
    }
}

/// The file to extract. Each read calls the host, so wrap it in a `BufReader` for small reads.
/// A clone has its own position.
#[derive(Clone)]
pub struct Input {
    position: u64,
    size: u64,
}

impl Input {
    /// Returns the file's name, without its directory.
    pub fn get_name(&self) -> String {
        host::get_name()
    }

    pub fn get_size(&self) -> u64 {
        self.size
    }

    /// Reads the whole file, regardless of the position.
    pub fn read_all(&self) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        content.try_reserve_exact(self.size.try_into()?)?;
        Self { position: 0, size: self.size }.read_to_end(&mut content)?;
        Ok(content)
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(MAX_TRANSFER_BYTES) as u32;
        let bytes = host::read_at(self.position, length).map_err(io::Error::other)?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }
}

impl Seek for Input {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}

/// The extracted content. It is buffered, and flushed when the extractor returns.
pub struct Output(BufWriter<HostWriter>);

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

struct HostWriter;

impl Write for HostWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len().min(MAX_TRANSFER_BYTES);
        host::write(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[doc(hidden)]
pub fn run_extractor(
    extract: fn(Request, Input, &mut Output) -> Result<Summary>,
    request: Request,
) -> Result<Summary, String> {
    let input = Input { position: 0, size: host::get_size() };
    // Dropping `output` flushes it, also after an error, and `HostWriter` cannot fail.
    let mut output = Output(BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, HostWriter));
    extract(request, input, &mut output).map_err(format_error)
}
