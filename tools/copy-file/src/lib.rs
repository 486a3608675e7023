mod plan;

use file_manager_common::destination::{format_new_file_remark, get_conflict_advice};
use file_manager_common::format::escape_path;
use file_manager_common::fs::{self, ErrorKind, File, FileKind};
use file_manager_common::path;
use file_manager_common::walk::{Glob, Selection};
use file_manager_sdk::host::{budget, progress};
use file_manager_sdk::prelude::*;

use crate::plan::CopyItem;

const CHUNK_BYTES: usize = 256 * 1024;

/// Copy a file or a directory tree, keeping modes and symlinks.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// What to copy.
    filename: SandboxPath,
    /// New path, or directory/ to copy into.
    destination: SandboxPath,
    /// Replace existing files.
    #[serde(default)]
    overwrite: bool,
    /// Globs to exclude, e.g. .git
    #[serde(default)]
    exclude: Vec<Glob>,
}

fn copy_file(args: Args) -> Result<Reply> {
    let source = &*args.filename;
    ensure!(!fs::is_virtual_root(source), "filename must be a root, or a path in one.");
    let destination = fs::resolve_destination(source, &args.destination);
    let display_source = escape_path(source);
    ensure!(
        !fs::is_same_entry(source, &destination),
        "{display_source} cannot be copied onto itself."
    );

    let selection = Selection::new(source, None, &args.exclude)?;
    let items = plan::list_items(source, &destination, selection)?;
    let total_bytes = items.iter().map(|item| item.size).sum();
    let max_bytes = budget::bytes_left();
    ensure!(
        total_bytes <= max_bytes,
        "{display_source} has {total_bytes} bytes, and one call may write {max_bytes}. \
         Copy it in parts."
    );
    if args.overwrite {
        plan::check_overwrite(source, &items)?;
    }

    fs::create_directories(path::parent(&destination))?;
    copy_items(source, &items, args.overwrite, total_bytes)?;
    let file_count = items.iter().filter(|item| item.kind != FileKind::Directory).count();
    let mut remark = None;
    if items[0].kind == FileKind::File {
        remark = format_new_file_remark(source, &destination);
    }
    let text = format!(
        "Copied {file_count} file(s), {total_bytes} byte(s): {display_source} -> {}",
        escape_path(&destination)
    );
    Ok(Reply::text(text).remarks(remark))
}

fn copy_items(source: &str, items: &[CopyItem], overwrite: bool, total_bytes: u64) -> Result<()> {
    let mut created_directories = Vec::new();
    let mut copied_bytes = 0;
    for item in items {
        let report_progress =
            |offset| progress::report(copied_bytes + offset, Some(total_bytes), "bytes copied");
        let result = match item.kind {
            // An existing directory is merged into, and keeps its mode.
            FileKind::Directory if overwrite && fs::is_directory(&item.destination) => Ok(()),
            FileKind::Directory => {
                created_directories.push(item);
                fs::create_directory(&item.destination)
            }
            FileKind::Symlink => copy_symlink(item, overwrite),
            FileKind::File | FileKind::Special => copy_content(item, overwrite, report_progress),
        };
        if let Err(error) = result {
            if error.kind == ErrorKind::AlreadyExists && !overwrite {
                bail!("{error} {}", get_conflict_advice(&item.source, &item.destination));
            }
            if item.source != source {
                bail!("{error} To copy the rest, exclude it.");
            }
            bail!(error);
        }
        copied_bytes += item.size;
    }
    // Directory modes are set last, since a read-only directory could not have been populated.
    for directory in created_directories.iter().rev() {
        fs::copy_mode(&directory.source, &directory.destination)?;
    }
    Ok(())
}

fn copy_symlink(item: &CopyItem, overwrite: bool) -> fs::Result<()> {
    if !overwrite && fs::get_entry_kind(&item.destination)?.is_some() {
        return Err(fs::Error::new(&item.destination, ErrorKind::AlreadyExists));
    }
    fs::copy_symlink(&item.source, &item.destination)
}

fn copy_content(item: &CopyItem, overwrite: bool, report_progress: impl Fn(u64)) -> fs::Result<()> {
    let source = File::open(&item.source)?;
    let destination = File::create(&item.destination, overwrite)?;
    // The mode is set before any content is written, so that a private file is never exposed.
    fs::copy_mode(&item.source, &item.destination)?;
    let mut offset = 0;
    loop {
        report_progress(offset);
        let chunk = source.read_at(offset, CHUNK_BYTES)?;
        destination.write_at(offset, &chunk)?;
        if chunk.len() < CHUNK_BYTES {
            return Ok(());
        }
        offset += CHUNK_BYTES as u64;
    }
}

tool!(copy_file, needs: [List, Read, Create, Modify]);
