mod destination;
mod limits;
mod unpacker;

use std::io::{self, BufReader};

use file_manager_common::documents::{find_format, strip_format_extension};
use file_manager_common::format::escape_path;
use file_manager_common::fs::{self, ExtractedFile, Source, SourceReader};
use file_manager_common::path;
use file_manager_common::text::TextReader;
use file_manager_common::walk::{Glob, Selection};
use file_manager_sdk::extractor::{FormatKind, Request};
use file_manager_sdk::prelude::*;

use crate::destination::Destination;
use crate::limits::SizeLimit;
use crate::unpacker::Unpacker;

const BUFFER_BYTES: usize = 256 * 1024;

/// Unzip or untar an archive: zip, tar, tar.gz, tar.zst, tar.xz, tar.bz2. All or none.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// The archive.
    filename: SandboxPath,
    /// A directory. Default: the archive's path without its extension.
    destination: Option<SandboxPath>,
    /// Replace existing files.
    #[serde(default)]
    overwrite: bool,
    /// Globs of entries to leave out.
    #[serde(default)]
    exclude: Vec<Glob>,
}

/// Needs no cleanup on error, because the host rolls back every write of a failed call.
fn extract_archive(args: Args) -> Result<Reply> {
    let archive_path = &*args.filename;
    check_archive(archive_path)?;
    let limit = SizeLimit::for_archive(archive_path)?;
    let directory = match &args.destination {
        Some(destination) => destination.to_string(),
        None => get_default_destination(archive_path),
    };
    ensure!(!fs::is_virtual_root(&directory), "destination must be a root, or a path in one.");
    let mut unpacker = Unpacker::new(
        Destination::create(&directory, args.overwrite)?,
        Selection::new(&directory, None, &args.exclude)?,
        limit,
    );
    let source = Source::Extracted(ExtractedFile::open(archive_path, Request::Entries)?);
    let reader = BufReader::with_capacity(BUFFER_BYTES, SourceReader::new(source));
    let mut archive = tar::Archive::new(reader);
    for entry in archive.entries()? {
        unpacker.unpack_entry(&mut entry?)?;
    }
    // The extractor reports a wrong checksum only at the end of its output.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    unpacker.finish()
}

/// Fails if the file at `path` is unreadable or no archive.
fn check_archive(path: &str) -> Result<()> {
    let reader = TextReader::open(path)?;
    let display_path = escape_path(path);
    match find_format(path, reader.head()) {
        Some(FormatKind::Archive) => Ok(()),
        Some(FormatKind::Compressed) => bail!(
            "{display_path} is one compressed file, not an archive. read-file and search-content \
             read it directly. If it holds a tar archive, add .tar before its extension."
        ),
        _ => bail!("{display_path} is not a zip or tar archive."),
    }
}

fn get_default_destination(archive_path: &str) -> String {
    let name = path::file_name(archive_path);
    let stem = strip_format_extension(name);
    let suffix = if stem == name { " (extracted)" } else { "" };
    path::join(path::parent(archive_path), &[stem, suffix].concat())
}

tool!(extract_archive, needs: [Read, Create, Modify]);
