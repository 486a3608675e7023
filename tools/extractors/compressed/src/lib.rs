//! Streams the content of a compressed file.

use std::io::{self, BufRead, BufReader};

use file_manager_codecs::{Codec, Decoder};
use file_manager_sdk::extractor::{Format, FormatKind, Input, Output, Request, Summary};
use file_manager_sdk::prelude::*;

const BUFFER_BYTES: usize = 256 * 1024;

fn list_formats() -> Vec<Format> {
    let build_format = |codec: Codec| {
        let format = Format::new(FormatKind::Compressed, &[codec.extension()]);
        let signatures = codec.list_signatures();
        signatures.iter().fold(format, |format, signature| format.with_signature(0, signature))
    };
    Codec::ALL.map(build_format).into()
}

fn extract(request: Request, input: Input, output: &mut Output) -> Result<Summary> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
    let codec = Codec::detect(input.fill_buf()?)
        .context("it has no gzip, Zstandard, xz or bzip2 header, so it is damaged or encrypted")?;
    match request {
        Request::Text => {
            let decoder = Decoder::new(codec, input);
            io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, decoder), output)?;
        }
        Request::Metadata => {}
        Request::Image(_) | Request::Entries => bail!("it is one {} stream", codec.name()),
    }
    Ok(Summary::new(codec.name(), "text/plain"))
}

extractor!(extract, formats: list_formats);
