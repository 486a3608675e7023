//! Lists the entries of a zip or tar archive, or converts it to a plain tar stream.

mod sink;
mod tar_reader;
mod zip_reader;

use std::io::{BufRead, BufReader};

use file_manager_codecs::{Codec, Decoder, TarWriter};
use file_manager_sdk::extractor::{Format, FormatKind, Input, Output, Request, Summary};
use file_manager_sdk::prelude::*;

use crate::sink::{EntrySink, Listing};

/// The buffer is refilled for each entry of a zip archive.
const BUFFER_BYTES: usize = 32 * 1024;
const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
const TAR_MAGIC_OFFSET: u32 = 257;
/// Those of POSIX and of GNU.
const TAR_MAGICS: [&[u8]; 2] = [b"ustar\0", b"ustar  \0"];

fn list_formats() -> Vec<Format> {
    let mut tar_extensions = vec!["tar"];
    tar_extensions.extend(Codec::ALL.into_iter().flat_map(Codec::tar_extensions));
    let mut tar = Format::new(FormatKind::Archive, &tar_extensions);
    for magic in TAR_MAGICS {
        tar = tar.with_signature(TAR_MAGIC_OFFSET, magic);
    }
    vec![Format::new(FormatKind::Archive, &["zip"]).with_signature(0, ZIP_SIGNATURE), tar]
}

#[derive(Clone, Copy)]
enum Container {
    Zip,
    Tar(Option<Codec>),
}

impl Container {
    /// Goes by `name` only without a signature, as for an old tar or a self-extracting zip.
    fn detect(name: &str, head: &[u8]) -> Self {
        let magic = head.get(TAR_MAGIC_OFFSET as usize..).unwrap_or_default();
        if head.starts_with(ZIP_SIGNATURE) {
            return Self::Zip;
        }
        if TAR_MAGICS.iter().any(|expected| magic.starts_with(expected)) {
            return Self::Tar(None);
        }
        let codec = Codec::detect(head);
        if codec.is_none() && name.to_ascii_lowercase().ends_with(".zip") {
            return Self::Zip;
        }
        Self::Tar(codec)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Zip => "zip",
            Self::Tar(_) => "tar",
        }
    }

    fn read_entries(self, input: BufReader<Input>, sink: &mut dyn EntrySink) -> Result<()> {
        match self {
            Self::Zip => zip_reader::read_entries(input, sink),
            Self::Tar(None) => tar_reader::read_entries(input, sink),
            Self::Tar(Some(codec)) => {
                let decoder = BufReader::with_capacity(BUFFER_BYTES, Decoder::new(codec, input));
                tar_reader::read_entries(decoder, sink)
            }
        }
    }
}

fn extract(request: Request, input: Input, output: &mut Output) -> Result<Summary> {
    let name = input.get_name();
    let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
    let container = Container::detect(&name, input.fill_buf()?);
    let mut summary = Summary::new(container.name(), "text/plain");
    match request {
        Request::Text => {
            let mut listing = Listing::new(output);
            container.read_entries(input, &mut listing)?;
            summary.remarks = listing.into_remarks();
        }
        Request::Entries => {
            let mut writer = TarWriter::new(output);
            container.read_entries(input, &mut writer)?;
            writer.finish()?;
            summary.media_type = "application/x-tar".into();
        }
        Request::Metadata => {
            // A tar archive would have to be read to its end.
            if matches!(container, Container::Zip) {
                let content_bytes = zip_reader::read_content_size(input)?;
                summary.metadata.push(("content-bytes".into(), content_bytes.to_string()));
            }
        }
        Request::Image(_) => bail!("it is an archive, not an image"),
    }
    Ok(summary)
}

extractor!(extract, formats: list_formats);
