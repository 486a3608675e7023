//! Selects the segments to remove. Their files that are still current are then indexed again.

use file_manager_policy::RootPath;

use super::inputs::Inputs;
use super::segment::{FileKey, Segment};
use super::snapshot::Snapshot;

// Each update adds a segment, and every query reads all of them.
const SMALL_SEGMENT_BYTES: u64 = 512 << 10;
const MAX_SMALL_SEGMENT_COUNT: usize = 6;

#[derive(Default)]
pub struct Compaction {
    pub file_names: Vec<String>,
    pub current_paths: Vec<RootPath>,
}

/// Selects the small segments if there are many. With `checks_all`, also selects each that has a
/// protected file, or in which a quarter of the documents is obsolete.
pub fn plan_compaction(
    snapshot: &Snapshot,
    root: &RootPath,
    inputs: &Inputs,
    checks_all: bool,
    find_key: impl Fn(&RootPath) -> Option<FileKey>,
) -> Compaction {
    let is_small = |segment: &Segment| segment.size < SMALL_SEGMENT_BYTES;
    let small_count = snapshot.segments().iter().filter(|segment| is_small(segment)).count();
    let mut compaction = Compaction::default();
    for segment in snapshot.segments() {
        let is_merged = small_count > MAX_SMALL_SEGMENT_COUNT && is_small(segment);
        if !is_merged && !checks_all {
            continue;
        }
        let mut has_protected_file = false;
        let mut current_paths = Vec::new();
        for (path, document) in
            segment.read_paths().unwrap_or_default().iter().zip(segment.documents())
        {
            let Ok(path) = root.join(path) else { continue };
            if inputs.is_protected(&path) {
                has_protected_file = true;
            } else if find_key(&path) == Some(document.key) {
                current_paths.push(path);
            }
        }
        let is_obsolete = 4 * current_paths.len() <= 3 * segment.documents().len();
        if is_merged || has_protected_file || is_obsolete {
            compaction.file_names.push(segment.file_name.clone());
            compaction.current_paths.append(&mut current_paths);
        }
    }
    compaction
}
