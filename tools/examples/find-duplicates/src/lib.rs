use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};

use file_manager_common::walk::{self, Glob, Selection, WalkOptions};
use file_manager_sdk::prelude::*;
use sha2::{Digest, Sha256};

const DEFAULT_LIMIT: usize = 50;
const READ_BUFFER_BYTES: usize = 64 * 1024;

/// Find files with the same content, largest first.
#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Where to search. Default: the root.
    #[serde(default)]
    directory: SandboxPath,
    /// Globs to exclude.
    #[serde(default)]
    exclude: Vec<Glob>,
    /// Max groups to return. Default 50.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct Duplicates {
    groups: Vec<Group>,
    /// The number of groups before `limit` is applied.
    total_groups: usize,
    /// The number of files and directories that could not be read.
    skipped: usize,
}

#[derive(Serialize, JsonSchema)]
struct Group {
    bytes: u64,
    paths: Vec<String>,
}

fn find_duplicates(args: Args) -> Result<Json<Duplicates>> {
    let selection = Selection::new(&args.directory, None, &args.exclude)?;
    let options = WalkOptions { selection, ..WalkOptions::new(&args.directory) };
    let mut skipped = 0;
    let mut groups = Vec::new();
    // Only files of equal size can be equal, so most files are never read.
    for (bytes, paths) in group_by_size(options, &mut skipped)?.into_iter().rev() {
        if paths.len() < 2 {
            continue;
        }
        for paths in group_by_digest(paths, &mut skipped).into_values() {
            if paths.len() > 1 {
                groups.push(Group { bytes, paths });
            }
        }
    }
    let total_groups = groups.len();
    groups.truncate(args.limit.unwrap_or(DEFAULT_LIMIT));
    Ok(Json(Duplicates { groups, total_groups, skipped }))
}

/// Groups the non-empty regular files that `options` selects by their size in bytes.
fn group_by_size(
    options: WalkOptions,
    skipped_count: &mut usize,
) -> Result<BTreeMap<u64, Vec<String>>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    let skipped = walk::visit_entries(options, |entry| {
        let Ok(metadata) = fs::symlink_metadata(entry.path) else {
            *skipped_count += 1;
            return Ok(());
        };
        if metadata.is_file() && metadata.len() > 0 {
            groups.entry(metadata.len()).or_default().push(entry.path.into());
        }
        Ok(())
    })?;
    *skipped_count += skipped.get_total_count() as usize;
    Ok(groups)
}

fn group_by_digest(
    paths: Vec<String>,
    skipped_count: &mut usize,
) -> BTreeMap<[u8; 32], Vec<String>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for path in paths {
        match compute_digest(&path) {
            Ok(digest) => groups.entry(digest).or_default().push(path),
            Err(_) => *skipped_count += 1,
        }
    }
    groups
}

fn compute_digest(path: &str) -> io::Result<[u8; 32]> {
    let mut reader = BufReader::with_capacity(READ_BUFFER_BYTES, File::open(path)?);
    let mut hasher = Sha256::new();
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hasher.finalize().into());
        }
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
}

tool!(find_duplicates, needs: [List, Read]);
