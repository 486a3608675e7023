//! Reads the entries of a zip archive, in the order of its central directory.

use std::io::{Read, Seek};

use file_manager_codecs::{ArchiveEntry, EntryKind};
use file_manager_sdk::prelude::*;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use zip::read::ZipFile;
use zip::{CompressionMethod, ExtraField, System, ZipArchive};

use crate::sink::{Content, EntrySink, format_path};

const DAMAGE_CONTEXT: &str = "the zip archive is damaged or truncated";
const DEFAULT_FILE_MODE: u32 = 0o644;
const DEFAULT_DIRECTORY_MODE: u32 = 0o755;
const PERMISSION_BITS: u32 = 0o777;
const MAX_LINK_TARGET_BYTES: u64 = 4096;
const SUPPORTED_METHODS: [CompressionMethod; 3] =
    [CompressionMethod::STORE, CompressionMethod::DEFLATE, CompressionMethod::DEFLATE64];

/// Returns the total size that the central directory states for the entries.
pub fn read_content_size(input: impl Read + Seek) -> Result<u64> {
    let archive = ZipArchive::new(input).context(DAMAGE_CONTEXT)?;
    let mut total_bytes: u64 = 0;
    for index in 0..archive.len() {
        total_bytes = total_bytes.saturating_add(archive.by_index_data(index)?.size());
    }
    Ok(total_bytes)
}

pub fn read_entries(input: impl Read + Seek, sink: &mut dyn EntrySink) -> Result<()> {
    let mut archive = ZipArchive::new(input).context(DAMAGE_CONTEXT)?;
    // `zip` keeps only the last entry of each name.
    ensure!(!archive.has_duplicate_names(), "several entries of the zip archive have one name");
    for index in 0..archive.len() {
        let source = archive.by_index_raw(index).context(DAMAGE_CONTEXT)?;
        let mut entry = convert_entry(&source)?;
        let is_symlink = source.is_symlink();
        let is_encrypted = source.encrypted();
        let method = source.compression();
        drop(source);
        if is_encrypted {
            sink.consume_entry(&entry, Content::Encrypted)?;
            continue;
        }
        if entry.kind == EntryKind::Directory || !(is_symlink || sink.needs_content()) {
            sink.consume_entry(&entry, Content::Omitted)?;
            continue;
        }
        let context = format!("the entry {} cannot be read", format_path(&entry.path));
        ensure!(
            SUPPORTED_METHODS.contains(&method),
            "{context}: its compression method, {method}, is not Deflate or Deflate64"
        );
        let mut content = archive.by_index(index).with_context(|| context.clone())?;
        if !is_symlink {
            sink.consume_entry(&entry, Content::Readable(&mut content))?;
            continue;
        }
        let mut target = Vec::new();
        content.take(MAX_LINK_TARGET_BYTES).read_to_end(&mut target).context(context)?;
        entry.kind = EntryKind::Symlink { target };
        entry.size = 0;
        sink.consume_entry(&entry, Content::Omitted)?;
    }
    Ok(())
}

fn convert_entry(source: &ZipFile<impl Read>) -> Result<ArchiveEntry> {
    let mut path = source.name()?.into_owned();
    let is_from_unix = source.system() == System::Unix;
    // Some Windows programs write their own separator.
    if !is_from_unix {
        path = path.replace('\\', "/");
    }
    let is_directory = path.ends_with('/');
    let default_mode = if is_directory { DEFAULT_DIRECTORY_MODE } else { DEFAULT_FILE_MODE };
    let stored_mode = source.unix_mode().unwrap_or(0) & PERMISSION_BITS;
    Ok(ArchiveEntry {
        path: path.into(),
        kind: if is_directory { EntryKind::Directory } else { EntryKind::File },
        size: if is_directory { 0 } else { source.size() },
        mode: if is_from_unix && stored_mode != 0 { stored_mode } else { default_mode },
        modified_seconds: get_modified_seconds(source),
    })
}

/// Prefers an extra field, since the basic time has no time zone. That one is taken as UTC.
fn get_modified_seconds(source: &ZipFile<impl Read>) -> u64 {
    const NTFS_TICKS_PER_SECOND: u64 = 10_000_000;
    const NTFS_UNIX_EPOCH_SECONDS: u64 = 11_644_473_600;
    for field in source.extra_data_fields() {
        match field {
            ExtraField::ExtendedTimestamp(times) if let Some(seconds) = times.mod_time() => {
                return seconds.into();
            }
            ExtraField::Ntfs(times) => {
                let seconds = times.mtime() / NTFS_TICKS_PER_SECOND;
                return seconds.saturating_sub(NTFS_UNIX_EPOCH_SECONDS);
            }
            _ => {}
        }
    }
    let datetime = DateTime::try_from(source.last_modified().unwrap_or_default());
    let timestamp = datetime.and_then(|datetime| Offset::UTC.to_timestamp(datetime));
    timestamp.map_or(0, |timestamp| timestamp.as_second().cast_unsigned())
}
