//! The directory with the segments of one root, which all servers on that root share.
//!
//! A segment appears by a rename and never changes, so readers take no lock. Writers hold one, so
//! that two servers do not index the same files.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};

use super::segment::Segment;
use super::snapshot::Snapshot;
use crate::fs::{Directory, Entry, OpenMode, open_or_create};

/// Part of the directory's name, so that another format has another directory.
const FORMAT_VERSION: u32 = 1;
const SEGMENT_SUFFIX: &str = ".segment";
const LOCK_FILE_NAME: &str = "lock";
const MAX_UNUSED_AGE: Duration = Duration::from_hours(30 * 24);

pub struct Store {
    pub directory: PathBuf,
}

/// The right to add segments.
pub struct StoreWriter<'a> {
    store: &'a Store,
    _lock: fs::File,
}

impl Store {
    pub fn new(index_directory: &Path, root_path: &Path) -> Self {
        let digest = Sha256::digest(root_path.as_os_str().as_encoded_bytes());
        let name = format!("{}-{FORMAT_VERSION}", hex::encode(&digest[..8]));
        Self { directory: index_directory.join(name) }
    }

    /// Returns `previous` if the segments are the same. Removes those that are damaged.
    pub fn load_snapshot(&self, previous: &Arc<Snapshot>) -> Arc<Snapshot> {
        let mut names = self.list_file_names();
        names.retain(|name| name.ends_with(SEGMENT_SUFFIX));
        names.sort();
        if names.iter().eq(previous.segments().iter().map(|segment| &segment.file_name)) {
            return previous.clone();
        }
        let load_segment = |name: String| {
            let loaded = previous.segments().iter().find(|segment| segment.file_name == name);
            loaded.cloned().or_else(|| self.open_segment(name).ok().map(Arc::new))
        };
        Snapshot::new(names.into_iter().filter_map(load_segment).collect()).into()
    }

    fn open_segment(&self, name: String) -> io::Result<Segment> {
        let directory = Directory::preopen(&self.directory, false)?;
        let file = Entry::new(&directory, &name).open_file(OpenMode::Read)?;
        Segment::open(name.clone(), file).inspect_err(|error| {
            if error.kind() == ErrorKind::InvalidData {
                self.remove_file(&name);
            }
        })
    }

    /// A reader that has the file open is not affected.
    pub fn remove_file(&self, name: &str) {
        _ = fs::remove_file(self.directory.join(name));
    }

    /// Waits for any other writer, and removes what a killed one has left.
    pub fn acquire_writer(&self) -> io::Result<StoreWriter<'_>> {
        let lock = open_or_create(&self.directory.join(LOCK_FILE_NAME))?;
        lock.lock()?;
        lock.set_modified(SystemTime::now())?;
        for name in self.list_file_names() {
            if name != LOCK_FILE_NAME && !name.ends_with(SEGMENT_SUFFIX) {
                self.remove_file(&name);
            }
        }
        self.remove_unused_stores();
        Ok(StoreWriter { store: self, _lock: lock })
    }

    pub fn clear(&self) -> io::Result<()> {
        match fs::remove_dir_all(&self.directory) {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(())
            }
            result => result,
        }
    }

    fn list_file_names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.directory).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    /// Removes the stores of other roots that nobody has updated for a long time.
    fn remove_unused_stores(&self) {
        let siblings = self.directory.parent().into_iter().flat_map(fs::read_dir).flatten();
        for directory in siblings.flatten().map(|entry| entry.path()) {
            let modified =
                fs::metadata(directory.join(LOCK_FILE_NAME)).and_then(|lock| lock.modified());
            if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MAX_UNUSED_AGE)) {
                _ = fs::remove_dir_all(directory);
            }
        }
    }
}

impl StoreWriter<'_> {
    /// Does not sync, because the checksums detect an incomplete segment.
    pub fn add_segment(&self, content: &[u8]) -> io::Result<()> {
        let directory = &self.store.directory;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(content)?;
        let id = getrandom::u64().map_err(io::Error::other)?;
        file.persist(directory.join(format!("{id:016x}{SEGMENT_SUFFIX}")))?;
        Ok(())
    }
}
