//! Writes the entries of a [`Plan`] as zip or tar.

use std::io::{self, BufReader, BufWriter, Read, Write};

use file_manager_codecs::{ArchiveEntry, Codec, Encoder, EntryKind, ExactReader, TarWriter};
use file_manager_common::format::escape_path;
use file_manager_common::fs::{File, FileWriter, Source, SourceReader};
use file_manager_sdk::host::progress;
use file_manager_sdk::prelude::*;
use jiff::Timestamp;
use jiff::tz::Offset;
use zip::write::{FullFileOptions, SimpleFileOptions};
use zip::{System, ZipWriter};

use crate::plan::Plan;

const BUFFER_BYTES: usize = 256 * 1024;
/// Deflate can enlarge its input slightly, so this is below the 4 GiB that require ZIP64.
const MIN_ZIP64_BYTES: u64 = 4_000_000_000;

type Output = BufWriter<FileWriter>;

#[derive(Clone, Copy)]
pub enum ArchiveFormat {
    Zip,
    Tar(Option<Codec>),
}

impl ArchiveFormat {
    pub fn from_path(path: &str) -> Result<Self> {
        let mut formats = vec![("zip", Self::Zip), ("tar", Self::Tar(None))];
        for codec in Codec::ALL {
            let format = Self::Tar(Some(codec));
            formats.extend(codec.tar_extensions().iter().map(|&extension| (extension, format)));
        }
        let lowercase_path = path.to_ascii_lowercase();
        for (extension, format) in &formats {
            if lowercase_path.ends_with(&format!(".{extension}")) {
                return Ok(*format);
            }
        }
        let extensions = Vec::from_iter(formats.iter().map(|(extension, _)| *extension));
        bail!("destination {} must end in one of .{}", escape_path(path), extensions.join(", ."))
    }

    pub fn write_archive(self, file: File, plan: &Plan) -> Result<()> {
        let output = BufWriter::with_capacity(BUFFER_BYTES, FileWriter::new(file));
        let mut output = match self {
            Self::Zip => {
                let mut writer = ZipWriter::new(output);
                visit_entries(plan, |entry, content| {
                    append_zip_entry(&mut writer, entry, content)
                })?;
                writer.finish()?
            }
            Self::Tar(codec) => {
                let mut writer = TarWriter::new(Encoder::new(codec, output)?);
                visit_entries(plan, |entry, content| Ok(writer.append_entry(entry, content)?))?;
                writer.finish()?.finish()?
            }
        };
        Ok(output.flush()?)
    }
}

/// Calls `append` with each entry and its content.
fn visit_entries(
    plan: &Plan,
    mut append: impl FnMut(&ArchiveEntry, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let total_bytes = plan.get_total_bytes();
    let mut packed_bytes = 0;
    for (path, entry) in &plan.entries {
        progress::report(packed_bytes, Some(total_bytes), "bytes packed");
        let mut content: Box<dyn Read> = Box::new(io::empty());
        if entry.kind == EntryKind::File {
            let reader = SourceReader::new(Source::File(File::open(path)?));
            let buffer_bytes = entry.size.clamp(1, BUFFER_BYTES as u64) as usize;
            let reader = BufReader::with_capacity(buffer_bytes, reader);
            // A log that grows meanwhile is packed as it was when it was listed.
            content = Box::new(ExactReader::new(reader.take(entry.size), entry.size));
        }
        append(entry, &mut content).with_context(|| format!("Packing {}", escape_path(path)))?;
        packed_bytes += entry.size;
    }
    Ok(())
}

fn append_zip_entry(
    writer: &mut ZipWriter<Output>,
    entry: &ArchiveEntry,
    content: &mut dyn Read,
) -> Result<()> {
    let name = str::from_utf8(&entry.path)?;
    let options = build_zip_options(entry)?;
    match &entry.kind {
        EntryKind::Directory => writer.add_directory(name, options)?,
        EntryKind::Symlink { target } => {
            writer.add_symlink(name, str::from_utf8(target)?, options)?
        }
        _ => {
            writer.start_file(name, options)?;
            io::copy(content, writer)?;
        }
    }
    Ok(())
}

/// The basic time has no time zone and two-second steps, so the exact one is in an extra field.
fn build_zip_options(entry: &ArchiveEntry) -> Result<FullFileOptions<'static, 'static>> {
    let timestamp = Timestamp::from_second(entry.modified_seconds.cast_signed())?;
    let modified = zip::DateTime::try_from(Offset::UTC.to_datetime(timestamp)).unwrap_or_default();
    let options = SimpleFileOptions::default()
        .system(System::Unix)
        .last_modified_time(modified)
        .unix_permissions(entry.mode)
        .large_file(entry.size >= MIN_ZIP64_BYTES);
    let Ok(seconds) = u32::try_from(entry.modified_seconds) else {
        return Ok(options.into_full_options());
    };
    Ok(options.with_extended_timestamp(Some(seconds), None, None)?)
}
