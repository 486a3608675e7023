//! The oldest part of the log, where records are dropped to keep it within its size.
//!
//! The records of a tool form two streams: those with changes, and the others. A stream loses
//! records only while it is among the largest of its kind, oldest first, and the records with changes
//! have half of the archive to themselves. Each kind of event is such a stream too. A [`Gap`] line
//! counts what each stream has lost.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::entry::FORMAT_VERSION;
use super::log::read_lines;

/// Every name without a component shares one stream, since a client can send any number of names.
const UNKNOWN_TOOL_NAME: &str = "(unknown)";

/// A line that stands for dropped records. The serialized keys are a stored format.
#[derive(Serialize, Deserialize)]
pub struct Gap {
    pub version: u32,
    pub tool: String,
    pub has_changes: bool,
    pub dropped_count: u64,
    /// The time of the latest dropped record.
    pub until: Timestamp,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Stream {
    tool: String,
    has_changes: bool,
}

/// The keys of an entry that decide its retention.
#[derive(Default, Deserialize)]
struct EntryHeader {
    time: Timestamp,
    tool: String,
    digest: String,
    changed_count: u64,
    event: Option<IgnoredAny>,
}

/// What a first pass over the files found.
#[derive(Default)]
struct Inventory {
    gaps: BTreeMap<Stream, Gap>,
    stream_bytes: BTreeMap<Stream, u64>,
}

/// Appends the records in `source` to `archive`, keeping at most `max_bytes` of records.
/// Replaces `archive` atomically, and leaves `source` as it is.
pub(super) fn merge_into_archive(archive: &Path, source: &Path, max_bytes: u64) -> io::Result<()> {
    let read_all_lines = || io::Result::Ok(read_lines(archive)?.chain(read_lines(source)?));
    let mut inventory = Inventory::default();
    for line in read_all_lines()? {
        inventory.add_line(&line?);
    }
    let mut excess_bytes = inventory.compute_excess_bytes(max_bytes);

    let directory = archive.parent().ok_or(io::ErrorKind::InvalidInput)?;
    let mut output = BufWriter::new(tempfile::NamedTempFile::new_in(directory)?);
    for line in read_all_lines()? {
        let line = line?;
        let Line::Record(header) = parse_line(&line) else { continue };
        let stream = header.to_stream();
        match excess_bytes.get_mut(&stream).filter(|bytes| **bytes > 0) {
            Some(bytes) => {
                *bytes = bytes.saturating_sub(line.len() as u64 + 1);
                inventory.add_dropped_record(stream, header.time);
            }
            None => write_line(&mut output, &line)?,
        }
    }
    for gap in inventory.gaps.values() {
        write_line(&mut output, &serde_json::to_vec(gap)?)?;
    }
    output.into_inner()?.persist(archive)?;
    Ok(())
}

fn write_line(output: &mut impl Write, line: &[u8]) -> io::Result<()> {
    output.write_all(line)?;
    output.write_all(b"\n")
}

enum Line {
    Record(EntryHeader),
    Gap(Gap),
}

/// A corrupt line counts as a record of an unknown tool.
fn parse_line(line: &[u8]) -> Line {
    if let Ok(header) = serde_json::from_slice(line) {
        return Line::Record(header);
    }
    serde_json::from_slice(line).map_or_else(|_| Line::Record(EntryHeader::default()), Line::Gap)
}

impl EntryHeader {
    fn to_stream(&self) -> Stream {
        let has_changes = self.changed_count > 0 || self.event.is_some();
        let is_known = has_changes || !self.digest.is_empty();
        Stream { tool: if is_known { &self.tool } else { UNKNOWN_TOOL_NAME }.into(), has_changes }
    }
}

impl Inventory {
    fn add_line(&mut self, line: &[u8]) {
        match parse_line(line) {
            Line::Record(header) => {
                *self.stream_bytes.entry(header.to_stream()).or_default() += line.len() as u64 + 1;
            }
            Line::Gap(gap) => {
                self.gaps
                    .insert(Stream { tool: gap.tool.clone(), has_changes: gap.has_changes }, gap);
            }
        }
    }

    fn add_dropped_record(&mut self, stream: Stream, time: Timestamp) {
        let Stream { tool, has_changes } = stream.clone();
        let empty_gap =
            Gap { version: FORMAT_VERSION, tool, has_changes, dropped_count: 0, until: time };
        let gap = self.gaps.entry(stream).or_insert(empty_gap);
        gap.dropped_count += 1;
        gap.until = gap.until.max(time);
    }

    /// Returns how many bytes each stream must lose. The streams of one kind get equal shares, and
    /// what a smaller stream does not use goes to the larger ones.
    fn compute_excess_bytes(&self, max_bytes: u64) -> BTreeMap<Stream, u64> {
        let mut excess_bytes = BTreeMap::new();
        let mut available_bytes = 0;
        for has_changes in [true, false] {
            available_bytes += max_bytes / 2;
            let mut streams = Vec::from_iter(&self.stream_bytes);
            streams.retain(|(stream, _)| stream.has_changes == has_changes);
            streams.sort_by_key(|&(_, bytes)| bytes);
            for (index, &(stream, &bytes)) in streams.iter().enumerate() {
                let kept_bytes = bytes.min(available_bytes / (streams.len() - index) as u64);
                available_bytes -= kept_bytes;
                excess_bytes.insert(stream.clone(), bytes - kept_bytes);
            }
        }
        excess_bytes
    }
}
