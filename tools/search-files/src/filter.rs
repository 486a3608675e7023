//! Selects entries by name, type, modification time and size.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

use bytesize::ByteSize;
use file_manager_common::format::{MAX_ECHO_BYTES, truncate};
use file_manager_common::fs::{self, FileKind};
use file_manager_common::listing::EntryFilter;
use file_manager_common::walk::Entry;
use file_manager_sdk::prelude::*;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use jiff::{Span, Timestamp};
use schemars::{Schema, SchemaGenerator, json_schema};

use crate::name::NameMatcher;

#[derive(Deserialize, JsonSchema)]
pub struct FilterArgs {
    /// Default: both.
    r#type: Option<EntryType>,
    /// Newer than a date, RFC 3339 time or age: 2h, 30d, 6mo, 1y.
    modified_after: Option<String>,
    /// Older than; same forms.
    modified_before: Option<String>,
    /// Bytes, or like 10MB.
    min_size: Option<Size>,
    /// Bytes, or like 10MB.
    max_size: Option<Size>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum EntryType {
    File,
    Directory,
}

/// A size argument. The host converts a number to its decimal string.
#[derive(Deserialize)]
#[serde(transparent)]
struct Size(String);

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "x-quantity": true })
    }
}

pub struct Filter {
    pub name: Option<NameMatcher>,
    kind: Option<FileKind>,
    /// In nanoseconds since the Unix epoch.
    modified_range: Option<Range<i128>>,
    size_range: Option<RangeInclusive<u64>>,
    /// States the times that the arguments resolved to, since `6m` is minutes and not months.
    pub time_remark: Option<String>,
}

impl Filter {
    /// Fails if a time or a size is malformed, or if no value is between two bounds.
    pub fn new(name: Option<NameMatcher>, args: &FilterArgs) -> Result<Self> {
        let after = parse_time("modified_after", args.modified_after.as_deref())?;
        let before = parse_time("modified_before", args.modified_before.as_deref())?;
        let size_range = parse_size_range(args)?;
        let kind = match args.r#type {
            Some(EntryType::File) => Some(FileKind::File),
            Some(EntryType::Directory) => Some(FileKind::Directory),
            // Otherwise every ancestor of a large file would match.
            None => size_range.is_some().then_some(FileKind::File),
        };
        let modified_range = build_time_range(after, before)?;
        let time_remark = format_time_remark(after, before);
        Ok(Self { name, kind, modified_range, size_range, time_remark })
    }

    /// Whether there is a condition other than the name.
    pub fn has_conditions(&self) -> bool {
        self.kind.is_some() || self.modified_range.is_some()
    }

    /// Calls `lstat` only if a condition needs it.
    fn matches_metadata(&self, entry: &Entry) -> bool {
        let size_range = self.size_range.as_ref().filter(|_| entry.kind == FileKind::File);
        if size_range.is_none() && self.modified_range.is_none() {
            return true;
        }
        let Ok(metadata) = fs::lstat(entry.path) else { return false };
        // WASI reports no time before the Unix epoch.
        let modified = metadata.modified.map_or(-1, |time| time.as_nanos().cast_signed());
        size_range.is_none_or(|range| range.contains(&metadata.size))
            && self.modified_range.as_ref().is_none_or(|range| range.contains(&modified))
    }
}

impl EntryFilter for Filter {
    fn is_match(&self, entry: &Entry) -> bool {
        self.kind.is_none_or(|kind| kind == entry.kind)
            && self.name.as_ref().is_none_or(|name| name.is_match(entry))
            && self.matches_metadata(entry)
    }

    fn get_total_size_range(&self) -> Option<&RangeInclusive<u64>> {
        self.size_range.as_ref()
    }
}

/// Models send `""` for an argument that they do not use.
fn trim_argument(value: Option<&str>) -> Option<&str> {
    value.map(str::trim).filter(|text| !text.is_empty())
}

/// A date or time without an offset is in UTC, like the times that the tools show.
fn parse_time(argument: &str, value: Option<&str>) -> Result<Option<Timestamp>> {
    let Some(text) = trim_argument(value) else { return Ok(None) };
    if let Ok(timestamp) = text.parse() {
        return Ok(Some(timestamp));
    }
    let datetime = match text.parse::<Span>() {
        Ok(age) => Offset::UTC.to_datetime(Timestamp::now()).checked_sub(age.abs()),
        Err(_) => text.parse::<DateTime>(),
    };
    let Ok(timestamp) = datetime.and_then(|datetime| Offset::UTC.to_timestamp(datetime)) else {
        bail!(
            "{argument} {:?} is not a valid time. Use a date such as 2026-01-31, an RFC 3339 time, \
             or an age such as 2h, 30d, 6mo or 1y.",
            truncate(text, MAX_ECHO_BYTES)
        );
    };
    Ok(Some(timestamp))
}

fn build_time_range(
    after: Option<Timestamp>,
    before: Option<Timestamp>,
) -> Result<Option<Range<i128>>> {
    match (after, before) {
        (None, None) => return Ok(None),
        (Some(after), Some(before)) => ensure!(
            after < before,
            "modified_after ({after:.0}) must be earlier than modified_before ({before:.0})."
        ),
        _ => {}
    }
    let start = after.map_or(i128::MIN, Timestamp::as_nanosecond);
    let end = before.map_or(i128::MAX, Timestamp::as_nanosecond);
    Ok(Some(start..end))
}

fn format_time_remark(after: Option<Timestamp>, before: Option<Timestamp>) -> Option<String> {
    match (after, before) {
        (None, None) => None,
        (Some(after), None) => Some(format!("Modified since {after:.0}.")),
        (None, Some(before)) => Some(format!("Modified before {before:.0}.")),
        (Some(after), Some(before)) => Some(format!("Modified from {after:.0} to {before:.0}.")),
    }
}

fn parse_size(argument: &str, value: Option<&Size>) -> Result<Option<u64>> {
    let Some(text) = trim_argument(value.map(|size| size.0.as_str())) else { return Ok(None) };
    let Ok(size) = text.parse::<ByteSize>() else {
        bail!(
            "{argument} {:?} is not a valid size. Use bytes, or a unit as in 500KB, 10MB or 1.5GiB.",
            truncate(text, MAX_ECHO_BYTES)
        );
    };
    Ok(Some(size.as_u64()))
}

fn parse_size_range(args: &FilterArgs) -> Result<Option<RangeInclusive<u64>>> {
    let min_size = parse_size("min_size", args.min_size.as_ref())?;
    let max_size = parse_size("max_size", args.max_size.as_ref())?;
    if min_size.is_none() && max_size.is_none() {
        return Ok(None);
    }
    let min_size = min_size.unwrap_or(0);
    let max_size = max_size.unwrap_or(u64::MAX);
    ensure!(
        min_size <= max_size,
        "min_size ({min_size} bytes) must not exceed max_size ({max_size} bytes)."
    );
    Ok(Some(min_size..=max_size))
}
