//! Recursive removal, with constant stack depth and a constant number of open directories.

use std::io;

use file_manager_policy::FileKind;

use super::directory::Directory;
use super::entry::Entry;

impl Entry {
    /// Removes whatever exists under this name. After an error it still removes all that it can,
    /// and then returns the first error.
    pub fn remove_tree(&self) -> io::Result<()> {
        let Some(metadata) = self.get_metadata()? else { return Ok(()) };
        if metadata.kind == FileKind::Directory {
            make_accessible(self)?;
            let removal = TreeRemoval {
                top: self.open_any_directory()?,
                stack: self.list_children()?,
                next_name: getrandom::u64().map_err(io::Error::other)?,
            };
            removal.run()?;
        }
        self.remove_any(metadata.kind)
    }
}

/// Flattens a tree by renaming each subdirectory into `top` before emptying it.
struct TreeRemoval {
    top: Directory,
    /// The entries of `top` that remain.
    stack: Vec<(Entry, FileKind)>,
    next_name: u64,
}

impl TreeRemoval {
    fn run(mut self) -> io::Result<()> {
        let mut result = Ok(());
        while let Some((entry, kind)) = self.stack.pop() {
            let emptied =
                if kind == FileKind::Directory { self.empty_directory(&entry) } else { Ok(()) };
            result = result.and(emptied.and_then(|()| entry.remove_any(kind)));
        }
        result
    }

    fn empty_directory(&mut self, directory: &Entry) -> io::Result<()> {
        make_accessible(directory)?;
        let mut result = Ok(());
        for (child, kind) in directory.list_children()? {
            let removed = match kind {
                FileKind::Directory => self.move_to_top(&child),
                _ => child.remove_any(kind),
            };
            result = result.and(removed);
        }
        result
    }

    fn move_to_top(&mut self, directory: &Entry) -> io::Result<()> {
        self.next_name = self.next_name.wrapping_add(1);
        let destination = Entry::new(&self.top, format!("{:x}", self.next_name));
        make_accessible(directory)?;
        directory.rename(&destination)?;
        self.stack.push((destination, FileKind::Directory));
        Ok(())
    }
}

/// Some trees, such as Go's module cache, consist of directories without write permission.
pub(super) fn make_accessible(directory: &Entry) -> io::Result<()> {
    const OWNER_ALL: u32 = 0o700;
    let mode = directory.require_metadata()?.mode;
    if mode & OWNER_ALL == OWNER_ALL {
        return Ok(());
    }
    directory.set_mode(mode | OWNER_ALL)
}
