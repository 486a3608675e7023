//! Creation and atomic replacement of the server's own files, by ambient path. Not for files in a root.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::metadata::Metadata;
use super::platform;

/// Replaces the file at `path` with the concatenation of `parts`, creating its directory if needed.
///
/// A symlink is followed, as dotfile managers expect. An existing file keeps its owner and mode,
/// and a new file is private to the user. Fails with `PermissionDenied` if the file is read-only.
pub fn write_atomically(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let path = if path.is_symlink() { dunce::canonicalize(path)? } else { path.into() };
    let directory = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    platform::create_private_directory(directory)?;

    let mut temp_file = tempfile::NamedTempFile::new_in(directory)?;
    if let Ok(existing_file) = File::open(&path) {
        let metadata = Metadata::from_file(&existing_file)?;
        if metadata.is_read_only_file() {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
        }
        platform::inherit_attributes(
            &existing_file,
            temp_file.as_file(),
            metadata.mode,
            metadata.owner,
        )?;
    }
    for part in parts {
        temp_file.write_all(part)?;
    }
    platform::sync_file(temp_file.as_file())?;
    temp_file.persist(&path)?;
    Ok(())
}

/// Opens the file at `path` for reading and writing, creating it and its directory if needed.
pub fn open_or_create(path: &Path) -> io::Result<File> {
    let open = || File::options().read(true).write(true).create(true).truncate(false).open(path);
    match (open(), path.parent()) {
        (Err(error), Some(directory)) if error.kind() == io::ErrorKind::NotFound => {
            platform::create_private_directory(directory)?;
            open()
        }
        (result, _) => result,
    }
}
