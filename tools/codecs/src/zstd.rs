//! Streams Zstandard data of several frames, since `ruzstd` handles one frame at a time.

use std::io::{self, BufRead, ErrorKind, Read, Write};

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

const FRAME_CONTENT_BYTES: usize = 4 << 20;

pub struct ZstdReader<R> {
    input: R,
    decoder: FrameDecoder,
}

impl<R: BufRead> ZstdReader<R> {
    pub fn new(input: R) -> Self {
        Self { input, decoder: FrameDecoder::new() }
    }

    /// The output of the current frame must have been read.
    fn verify_checksum(&self) -> io::Result<()> {
        let stored = self.decoder.get_checksum_from_data();
        if stored.is_some() && stored != self.decoder.get_calculated_checksum() {
            return Err(io::Error::other("checksum mismatch"));
        }
        Ok(())
    }

    /// Starts the next frame, or consumes it if it is skippable.
    fn start_frame(&mut self) -> io::Result<()> {
        match self.decoder.reset(&mut self.input) {
            Ok(()) => Ok(()),
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                let mut content = self.input.by_ref().take(length.into());
                if io::copy(&mut content, &mut io::sink())? < length.into() {
                    return Err(ErrorKind::UnexpectedEof.into());
                }
                Ok(())
            }
            Err(error @ FrameDecoderError::WindowSizeTooBig { .. }) => {
                Err(io::Error::new(ErrorKind::OutOfMemory, error))
            }
            Err(error) => Err(io::Error::other(error)),
        }
    }
}

impl<R: BufRead> Read for ZstdReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.decoder.can_collect() == 0 {
            if !self.decoder.is_finished() {
                let strategy = BlockDecodingStrategy::UptoBlocks(1);
                self.decoder.decode_blocks(&mut self.input, strategy).map_err(io::Error::other)?;
                continue;
            }
            self.verify_checksum()?;
            if self.input.fill_buf()?.is_empty() {
                return Ok(0);
            }
            self.start_frame()?;
        }
        self.decoder.read(buffer)
    }
}

pub struct ZstdWriter<W> {
    output: W,
    /// The content of the next frame.
    pending: Vec<u8>,
}

impl<W: Write> ZstdWriter<W> {
    pub fn new(output: W) -> Self {
        Self { output, pending: Vec::new() }
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.flush()?;
        Ok(self.output)
    }
}

impl<W: Write> Write for ZstdWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() >= FRAME_CONTENT_BYTES {
            self.flush()?;
        }
        self.pending.write(bytes)
    }

    /// Ends the current frame.
    fn flush(&mut self) -> io::Result<()> {
        self.output.write_all(&compress_to_vec(&self.pending[..], CompressionLevel::Fastest))?;
        self.pending.clear();
        Ok(())
    }
}
