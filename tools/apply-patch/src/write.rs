//! Carries out a plan. Paths are vacated before they are filled, so files can swap names, and a
//! file can replace a directory.

use std::collections::{BTreeMap, BTreeSet};

use file_manager_common::fs::{self, File};
use file_manager_common::path;
use file_manager_sdk::prelude::*;

use crate::plan::{Origin, Plan, PlannedFile, find_obstacle};

const OWNER_EXECUTE_BIT: u32 = 0o100;

pub fn write_plan(mut plan: Plan) -> Result<()> {
    let mut writes = Vec::new();
    for (path, file) in &mut plan.files {
        writes.extend(prepare_write(path, file)?);
    }
    move_and_delete(&plan)?;
    for write in writes {
        let file =
            fs::create_with_parents(&write.path, || File::create(&write.path, write.overwrite))?;
        file.write_at(0, &write.content)?;
        if let Some(is_executable) = write.is_executable {
            file.set_executable(is_executable)?;
        }
    }
    Ok(())
}

struct Write {
    path: String,
    content: Vec<u8>,
    overwrite: bool,
    is_executable: Option<bool>,
}

/// Reads what the write needs from the unpatched tree. Returns `None` for a file that only moves.
fn prepare_write(path: &str, file: &mut PlannedFile) -> Result<Option<Write>> {
    let overwrite = matches!(file.origin, Origin::Existing(_));
    let mut is_executable = file.is_executable;
    if overwrite && file.document.is_none() && is_executable.is_none() {
        return Ok(None);
    }
    if let Origin::CopyOf(source) = &file.origin
        && is_executable.is_none()
    {
        is_executable = Some(fs::get_mode(source)? & OWNER_EXECUTE_BIT != 0);
    }
    let content = match (file.document.take(), &file.origin) {
        (Some(document), _) => document.into_raw(),
        (None, Origin::New) => Vec::new(),
        // The host changes the mode only of a file that the call rewrites.
        (None, Origin::Existing(source) | Origin::CopyOf(source)) => {
            let source = File::open(source)?;
            source.read_at(0, source.read_size()?.try_into()?)?
        }
    };
    Ok(Some(Write { path: path.into(), content, overwrite, is_executable }))
}

fn move_and_delete(plan: &Plan) -> Result<()> {
    let mut destinations = BTreeMap::new();
    for (path, file) in &plan.files {
        if let Origin::Existing(source) = &file.origin {
            destinations.insert(source, path);
        }
    }
    let mut parents = BTreeSet::new();
    let mut destinations_by_temporary_path = BTreeMap::new();
    for (index, source) in plan.consumed_paths.iter().enumerate() {
        match destinations.get(source) {
            None => fs::remove_file(source)?,
            Some(&destination) if destination == source => continue,
            Some(&destination) => match find_obstacle(destination)? {
                None => fs::move_with_parents(source, destination)?,
                Some(obstacle) => {
                    // The prefix keeps the extension, on which rights may depend.
                    let name = format!(".moving-{index}-{}", path::file_name(source));
                    let temporary_path =
                        fs::find_unused_sibling(&path::join(path::parent(obstacle), &name))?;
                    fs::move_with_parents(source, &temporary_path)?;
                    destinations_by_temporary_path.insert(temporary_path, destination);
                }
            },
        }
        parents.insert(path::parent(source));
    }
    remove_emptied_directories(plan, parents);
    for (temporary_path, destination) in destinations_by_temporary_path {
        fs::move_with_parents(&temporary_path, destination)?;
    }
    Ok(())
}

/// Removes the empty ones among `directories`, and the ancestors that this empties. As in git, a
/// directory that cannot be removed is not an error.
fn remove_emptied_directories(plan: &Plan, mut directories: BTreeSet<&str>) {
    // A directory sorts after its ancestors.
    while let Some(directory) = directories.pop_last() {
        if fs::is_root(directory) || plan.has_file_beneath(directory) {
            continue;
        }
        if fs::remove_directory(directory).is_ok() {
            directories.insert(path::parent(directory));
        }
    }
}
