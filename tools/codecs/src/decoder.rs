//! Decompresses a stream in constant memory, and verifies its checksums.

use std::io::{self, BufRead, ErrorKind, Read};

use flate2::bufread::GzDecoder;

use crate::Codec;
use crate::zstd::ZstdReader;

/// The dictionary of `xz -9` has 64 MiB, and an instance has 256 MiB by default.
const MAX_XZ_MEMORY_KIB: u32 = 192 << 10;

/// Reads all concatenated members, frames or streams as one.
pub struct Decoder<'a> {
    codec: Codec,
    reader: Box<dyn Read + 'a>,
}

impl<'a> Decoder<'a> {
    pub fn new(codec: Codec, input: impl BufRead + 'a) -> Self {
        let reader: Box<dyn Read> = match codec {
            Codec::Gzip => Box::new(GzipMembers { member: Some(GzDecoder::new(input)) }),
            Codec::Zstd => Box::new(ZstdReader::new(input)),
            Codec::Xz => {
                Box::new(lzma_rust2::XzReader::new_mem_limit(input, true, MAX_XZ_MEMORY_KIB))
            }
            Codec::Bzip2 => {
                Box::new(compcol::io::DecoderReader::new(input, compcol::bzip2::Decoder::new()))
            }
        };
        Self { codec, reader }
    }
}

impl Read for Decoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).map_err(|error| describe_corruption(self.codec.name(), &error))
    }
}

/// Rewrites a library's `error` so that it names the format and the cause.
pub fn describe_corruption(format_name: &str, error: &io::Error) -> io::Error {
    let message = match error.kind() {
        ErrorKind::UnexpectedEof => format!("the {format_name} data is truncated"),
        ErrorKind::OutOfMemory => format!("the {format_name} data needs too much memory ({error})"),
        _ => format!("the {format_name} data is damaged or truncated ({error})"),
    };
    io::Error::other(message)
}

/// Like `MultiGzDecoder`, but accepts the NUL padding that tape blocks and `tar` add, as gzip does.
struct GzipMembers<R> {
    /// `None` at the end of the input.
    member: Option<GzDecoder<R>>,
}

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            let length = member.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let has_next_member = skip_padding(member.get_mut())?;
            let finished = self.member.take();
            if has_next_member {
                self.member = finished.map(|member| GzDecoder::new(member.into_inner()));
            }
        }
        Ok(0)
    }
}

/// Consumes NUL bytes. Returns whether any other byte follows.
fn skip_padding(input: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let bytes = input.fill_buf()?;
        let padding_length = bytes.iter().take_while(|&&byte| byte == 0).count();
        if padding_length == 0 {
            return Ok(!bytes.is_empty());
        }
        input.consume(padding_length);
    }
}
