//! Lists by descending size or time.
//!
//! Sorting needs the metadata of every entry, so the first page saves the order as a snapshot in
//! the host. A later page reads its part of that, and scans again only if the snapshot is unusable.

use std::time::Duration;

use file_manager_sdk::host::snapshots;
use file_manager_sdk::prelude::*;

use super::{DirectorySize, EntryFilter, ListFormat, ListPage, Lister, Selected, SortOrder};
use crate::format::{escape_path, truncate};
use crate::fs::{self, FileKind};
use crate::pagination::{self, InvalidCursor};
use crate::path;
use crate::search::Deadline;
use crate::walk::{Entry, SkippedEntries, WalkOptions, Walker};

const ENTRIES_PER_DEADLINE_CHECK: u64 = 256;
const MAX_REMARK_TOTAL_COUNT: usize = 5;
const MAX_REMARK_PATH_BYTES: usize = 80;
/// Bounds the memory of a scan. Rows beyond it are found by a later scan.
const MAX_SCAN_BYTES: usize = 48 << 20;
/// Holds at least one row with the longest possible path.
const SNAPSHOT_READ_BYTES: u32 = 128 * 1024;

/// Orders entries by descending value, and then by path.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct SortKey {
    /// `u64::MAX` minus the size or the timestamp.
    inverted_value: u64,
    path: String,
}

#[derive(Serialize, Deserialize)]
struct Row {
    key: SortKey,
    kind: FileKind,
    total: Option<DirectorySize>,
    /// No entry sorts after this one.
    is_last: bool,
}

#[derive(Serialize, Deserialize)]
struct Cursor {
    last_key: SortKey,
    snapshot: Option<SnapshotPosition>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct SnapshotPosition {
    id: u64,
    offset: u32,
    /// A change of the directory's entries invalidates the snapshot.
    directory_modified: Option<Duration>,
}

struct Scan {
    rows: Vec<Row>,
    /// Describe what the scan left out.
    remarks: Vec<String>,
}

impl<F: EntryFilter> Lister<F> {
    /// Returns the page of at most `limit` entries that starts at `cursor`.
    pub fn list_descending(
        mut self,
        options: WalkOptions,
        limit: u32,
        cursor: Option<&str>,
    ) -> Result<ListPage> {
        let cursor: Option<Cursor> = pagination::decode_cursor(cursor)?;
        let root = options.root.clone();
        let directory_modified = fs::stat(&root)?.modified;
        if let Some(Cursor { snapshot: Some(position), .. }) = cursor
            && position.directory_modified == directory_modified
            && let rows = read_snapshot(position, limit)
            && !rows.is_empty()
        {
            // The snapshot may be older than a deletion in a subdirectory.
            let exists = |row: &Row| !matches!(fs::get_entry_kind(&row.key.path), Ok(None));
            let page = format_page(&rows, &root, &self.format, limit, exists)?;
            let offset = position.offset + serialize_rows(&rows[..page.row_count])?.len() as u32;
            let snapshot = Some(SnapshotPosition { offset, ..position });
            return finish_page(page, &rows, Vec::new(), snapshot);
        }

        let Scan { rows, remarks } =
            self.scan_rows(options, cursor.map(|cursor| cursor.last_key))?;
        let page = format_page(&rows, &root, &self.format, limit, |_| true)?;
        let mut snapshot = None;
        if page.row_count < rows.len()
            && let Some(id) = snapshots::save(&serialize_rows(&rows[page.row_count..])?)
        {
            snapshot = Some(SnapshotPosition { id, offset: 0, directory_modified });
        }
        finish_page(page, &rows, remarks, snapshot)
    }

    /// Returns the sorted rows that follow `last_key`, as many as fit in [`MAX_SCAN_BYTES`].
    fn scan_rows(&mut self, options: WalkOptions, last_key: Option<SortKey>) -> Result<Scan> {
        let get_row_bytes = |row: &Row| size_of::<Row>() + row.key.path.len();
        let sort_rows =
            |rows: &mut [Row]| rows.sort_unstable_by(|left, right| left.key.cmp(&right.key));
        let mut rows = Vec::new();
        let mut remarks = Vec::new();
        let mut total_bytes = 0;
        let mut first_dropped_key: Option<SortKey> = None;
        let mut skipped = SkippedEntries::default();
        let deadline = Deadline::from_budget();
        let mut walker = Walker::new(options);
        walker.start()?;
        for entry_count in 1_u64.. {
            let Some(entry) = walker.next_entry() else { break };
            if entry_count.is_multiple_of(ENTRIES_PER_DEADLINE_CHECK) && deadline.is_expired() {
                remarks.push(format!(
                    "The scan timed out, so the entries from {} on in name order are missing. \
                     Narrow directory.",
                    truncate(&escape_path(entry.path), MAX_REMARK_PATH_BYTES)
                ));
                break;
            }
            let Some(Selected { total }) = self.select_entry(&entry, &mut skipped) else {
                continue;
            };
            let value = read_sort_value(self.format.order, &entry, total);
            let key = SortKey { inverted_value: u64::MAX - value, path: entry.path.into() };
            let is_reported = last_key.as_ref().is_some_and(|last| key <= *last);
            if is_reported || first_dropped_key.as_ref().is_some_and(|dropped| key > *dropped) {
                continue;
            }
            let row = Row { key, kind: entry.kind, total, is_last: false };
            total_bytes += get_row_bytes(&row);
            rows.push(row);
            if total_bytes > MAX_SCAN_BYTES {
                sort_rows(&mut rows);
                first_dropped_key = rows.drain(rows.len() / 2..).next().map(|row| row.key);
                total_bytes = rows.iter().map(get_row_bytes).sum();
            }
        }
        sort_rows(&mut rows);
        if let Some(row) = rows.last_mut() {
            row.is_last = first_dropped_key.is_none();
        }
        skipped.merge(&walker.take_skipped());
        remarks.extend(skipped.format_remark());
        Ok(Scan { rows, remarks })
    }
}

/// Returns the modification time in nanoseconds, or else the size in bytes. 0 if it is unknown.
fn read_sort_value(order: SortOrder, entry: &Entry, total: Option<DirectorySize>) -> u64 {
    if order == SortOrder::Modified {
        let Ok(metadata) = fs::lstat(entry.path) else { return 0 };
        return metadata.modified.unwrap_or_default().as_nanos().try_into().unwrap_or(u64::MAX);
    }
    if entry.kind == FileKind::File {
        return fs::lstat(entry.path).map_or(0, |metadata| metadata.size);
    }
    total.map_or(0, |total| total.bytes)
}

fn serialize_rows(rows: &[Row]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for row in rows {
        bytes.extend(postcard::to_vec(row)?);
    }
    Ok(bytes)
}

/// Returns up to `limit` rows, or none if the snapshot was evicted or has ended.
fn read_snapshot(position: SnapshotPosition, limit: u32) -> Vec<Row> {
    let bytes = snapshots::read(position.id, position.offset, SNAPSHOT_READ_BYTES);
    let mut remaining = bytes.as_slice();
    let mut rows = Vec::new();
    while rows.len() < limit as usize
        && let Ok((row, rest)) = postcard::take_from_bytes(remaining)
    {
        rows.push(row);
        remaining = rest;
    }
    rows
}

struct Page {
    lines: Vec<String>,
    /// The first few directories with their totals, if the lines do not show sizes.
    totals: Vec<String>,
    /// The number of rows consumed, including those that no longer exist.
    row_count: usize,
}

fn format_page(
    rows: &[Row],
    root: &str,
    format: &ListFormat,
    limit: u32,
    exists: fn(&Row) -> bool,
) -> Result<Page> {
    let mut page = Page { lines: Vec::new(), totals: Vec::new(), row_count: 0 };
    let mut page_bytes = 0;
    for row in rows.iter().take(limit as usize) {
        if exists(row) {
            let path = &row.key.path;
            let relative_path = path::strip_prefix(path, root).ok_or(InvalidCursor)?;
            let entry = Entry { path, relative_path, kind: row.kind, is_known_binary: false };
            let line =
                [format.format_path(&entry), format.format_suffix(&entry, row.total)].concat();
            page_bytes += line.len() + 1;
            if page_bytes > pagination::get_list_budget() && !page.lines.is_empty() {
                break;
            }
            if let Some(total) = row.total
                && !format.details
                && page.totals.len() < MAX_REMARK_TOTAL_COUNT
            {
                page.totals.push(format!("{} {total}", truncate(&line, MAX_REMARK_PATH_BYTES)));
            }
            page.lines.push(line);
        }
        page.row_count += 1;
    }
    Ok(page)
}

/// `snapshot` is the position of the first row after `page`.
fn finish_page(
    page: Page,
    rows: &[Row],
    mut remarks: Vec<String>,
    snapshot: Option<SnapshotPosition>,
) -> Result<ListPage> {
    if !page.totals.is_empty() {
        remarks
            .push(format!("Total bytes: {}. Set details for all sizes.", page.totals.join(", ")));
    }
    let continued_row = rows[..page.row_count].last().filter(|row| !row.is_last);
    if let Some(row) = continued_row {
        let cursor = Cursor { last_key: row.key.clone(), snapshot };
        remarks.push(pagination::format_continuation("There are more.", &cursor)?);
    }
    Ok(ListPage {
        text: page.lines.join("\n"),
        line_count: page.lines.len(),
        is_complete: continued_row.is_none(),
        remarks,
    })
}
