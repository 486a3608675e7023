//! Compresses a stream.

use std::io::{self, Write};

use compcol::io::EncoderWriter;
use flate2::write::GzEncoder;
use lzma_rust2::{XzOptions, XzWriter};

use crate::Codec;
use crate::zstd::ZstdWriter;

/// The usual preset, 6, is several times slower, and a call has a timeout.
const XZ_PRESET: u32 = 2;

pub enum Encoder<W: Write> {
    Plain(W),
    Gzip(Box<GzEncoder<W>>),
    Zstd(ZstdWriter<W>),
    Xz(Box<XzWriter<W>>),
    Bzip2(Box<EncoderWriter<W, compcol::bzip2::Encoder>>),
}

impl<W: Write> Encoder<W> {
    /// Without a `codec`, writes to `output` unchanged.
    pub fn new(codec: Option<Codec>, output: W) -> io::Result<Self> {
        Ok(match codec {
            None => Self::Plain(output),
            Some(Codec::Gzip) => Self::Gzip(GzEncoder::new(output, Default::default()).into()),
            Some(Codec::Zstd) => Self::Zstd(ZstdWriter::new(output)),
            Some(Codec::Xz) => {
                Self::Xz(XzWriter::new(output, XzOptions::with_preset(XZ_PRESET))?.into())
            }
            Some(Codec::Bzip2) => {
                Self::Bzip2(EncoderWriter::new(output, compcol::bzip2::Encoder::new()).into())
            }
        })
    }

    /// Writes the end of the stream, and returns the output.
    pub fn finish(self) -> io::Result<W> {
        match self {
            Self::Plain(output) => Ok(output),
            Self::Gzip(encoder) => encoder.finish(),
            Self::Zstd(encoder) => encoder.finish(),
            Self::Xz(encoder) => encoder.finish(),
            Self::Bzip2(encoder) => encoder.finish(),
        }
    }

    fn as_writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(output) => output,
            Self::Gzip(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
            Self::Xz(encoder) => encoder,
            Self::Bzip2(encoder) => encoder,
        }
    }
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.as_writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.as_writer().flush()
    }
}
