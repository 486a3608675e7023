use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

#[derive(Clone, PartialEq, Eq)]
pub enum SnapshotEntry {
    File(Vec<u8>, fs::Permissions),
    Directory(fs::Permissions),
    Symlink(PathBuf),
    Special,
}

/// Records the name, content, mode and symlink target of every entry under `root`.
pub fn take_snapshot(root: &Path) -> BTreeMap<PathBuf, SnapshotEntry> {
    let mut entries = BTreeMap::new();
    for entry in walkdir::WalkDir::new(root).min_depth(1) {
        let path = entry.unwrap().into_path();
        entries.insert(path.strip_prefix(root).unwrap().to_owned(), read_entry(&path));
    }
    entries
}

fn read_entry(path: &Path) -> SnapshotEntry {
    let metadata = fs::symlink_metadata(path).unwrap();
    if metadata.is_file() {
        SnapshotEntry::File(fs::read(path).unwrap(), metadata.permissions())
    } else if metadata.is_dir() {
        SnapshotEntry::Directory(metadata.permissions())
    } else if metadata.is_symlink() {
        SnapshotEntry::Symlink(fs::read_link(path).unwrap())
    } else {
        SnapshotEntry::Special
    }
}

impl fmt::Debug for SnapshotEntry {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(bytes, mode) => {
                let prefix = bytes[..bytes.len().min(40)].escape_ascii();
                write!(formatter, "\"{prefix}\" of {} bytes, {mode:?}", bytes.len())
            }
            Self::Directory(mode) => mode.fmt(formatter),
            Self::Symlink(target) => write!(formatter, "-> {target:?}"),
            Self::Special => formatter.write_str("special"),
        }
    }
}
