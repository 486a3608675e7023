//! Lists the entries to copy, and rejects a copy that would lose data.

use std::collections::BTreeSet;

use file_manager_common::format::escape_path;
use file_manager_common::fs::{self, FileKind};
use file_manager_common::path;
use file_manager_common::walk::{self, Selection, WalkOptions};
use file_manager_sdk::prelude::*;

pub struct CopyItem {
    pub source: String,
    pub destination: String,
    pub kind: FileKind,
    /// In bytes. 0 for anything but a regular file.
    pub size: u64,
}

/// Returns `source` followed by its descendants in walk order. Fails if any had to be skipped.
///
/// The list is complete before anything is written, so a copy into `source` itself terminates.
pub fn list_items(source: &str, destination: &str, selection: Selection) -> Result<Vec<CopyItem>> {
    let metadata = fs::stat(source)?;
    let mut items = vec![CopyItem {
        source: source.into(),
        destination: destination.into(),
        kind: metadata.kind,
        size: if metadata.kind == FileKind::File { metadata.size } else { 0 },
    }];
    if metadata.kind != FileKind::Directory {
        return Ok(items);
    }
    let skipped =
        walk::visit_entries(WalkOptions { selection, ..WalkOptions::new(source) }, |entry| {
            items.push(CopyItem {
                source: entry.path.into(),
                destination: path::join(destination, entry.relative_path),
                kind: entry.kind,
                size: if entry.kind == FileKind::File { fs::lstat(entry.path)?.size } else { 0 },
            });
            Ok(())
        })?;
    if let Some(remark) = skipped.format_remark() {
        bail!("The copy would be incomplete. {remark}. To copy the rest, exclude that.");
    }
    Ok(items)
}

/// Checks that copying `items`, as listed for `source`, replaces only the intended files.
pub fn check_overwrite(source: &str, items: &[CopyItem]) -> Result<()> {
    ensure!(
        !overwrites_unread_source(items),
        "The copy would overwrite files of {} before it has read them. Copy it elsewhere first.",
        escape_path(source)
    );
    // The first item is exempt, because the arguments name it explicitly.
    items[1..].iter().try_for_each(check_symlinks)
}

/// Whether the destination of one item is the source of a later one.
fn overwrites_unread_source(items: &[CopyItem]) -> bool {
    let mut overwritten_ids = BTreeSet::new();
    for item in items.iter().filter(|item| item.kind != FileKind::Directory) {
        if fs::get_entry_id(&item.source).is_some_and(|id| overwritten_ids.contains(&id)) {
            return true;
        }
        // Writing a regular file follows a symlink at the destination.
        let destination_id = match item.kind {
            FileKind::File => fs::get_target_id(&item.destination),
            _ => fs::get_entry_id(&item.destination),
        };
        overwritten_ids.extend(destination_id);
    }
    false
}

/// Rejects an item that would replace its own symlink target, or write through a symlink.
fn check_symlinks(item: &CopyItem) -> Result<()> {
    let CopyItem { source, destination, kind, .. } = item;
    let Ok(Some(existing_kind)) = fs::get_entry_kind(destination) else { return Ok(()) };
    match (kind, existing_kind) {
        (FileKind::Symlink, FileKind::File) => ensure!(
            fs::get_target_id(source) != fs::get_entry_id(destination),
            "{} is a symlink to {}, so it cannot replace that file.",
            escape_path(source),
            escape_path(destination)
        ),
        (FileKind::File | FileKind::Directory, FileKind::Symlink) => bail!(
            "{} is a symlink, which the copy would write through. Delete it first.",
            escape_path(destination)
        ),
        _ => {}
    }
    Ok(())
}
