//! Opening files, and reading their content and metadata.

use std::io::ErrorKind;
use std::sync::Arc;

use bytes::Bytes;
use file_manager_policy::{FileKind, Operation, RootPath, Target};

use super::error::{Error, Result, Unsupported};
use super::resolve::{AliasedPath, FollowSymlinks, ResolvedPath, resolve_lexically};
use super::state::Guard;
use crate::fs::{File, FileIdentity, OpenMode, Stat, TemporaryFile, platform};
use crate::history::{self, WritableFile};

/// The flags of `open-at`.
#[derive(Clone, Copy, Default)]
pub struct OpenOptions {
    pub read: bool,
    pub write: bool,
    pub create: bool,
    pub exclusive: bool,
    pub truncate: bool,
    pub directory: bool,
}

/// What a tool's descriptor refers to. A directory is only a path, which is resolved at each use.
pub struct OpenHandle {
    pub path: AliasedPath,
    pub is_directory: bool,
    /// `None` for a directory, and for a file that was opened neither to read nor to write.
    pub content: Option<Content>,
}

/// An open file. Its rights were checked when it was opened.
#[derive(Clone)]
pub enum Content {
    ReadOnly {
        file: File,
        size_at_open: u64,
    },
    /// It is closed with its last descriptor or stream.
    Writable {
        file: Arc<WritableFile>,
        path: RootPath,
    },
    /// In the call's temporary directory, where no right applies.
    Temporary(TemporaryFile),
}

impl Guard {
    /// Opens `resolved`, creating or truncating it as `options` say.
    ///
    /// # Errors
    ///
    /// [`Error::Denied`] without the right for each requested access, [`Error::Unsupported`] for a
    /// special file, and otherwise the errors of POSIX `open`.
    pub fn open(&self, resolved: ResolvedPath, options: OpenOptions) -> Result<OpenHandle> {
        self.validate_open(&resolved, options)?;
        let is_directory = resolved.kind() == Some(FileKind::Directory);
        let is_write = options.write || options.truncate || resolved.stat.is_none();
        let content = if is_write {
            Some(self.open_for_writing(&resolved, options)?)
        } else if options.read && !is_directory {
            Some(self.open_for_reading(&resolved)?)
        } else {
            self.authorize(Operation::Stat, resolved.to_target())?;
            None
        };
        Ok(OpenHandle { path: resolved.path, is_directory, content })
    }

    /// Rejects the combinations of file type and flags that no right makes valid.
    fn validate_open(&self, resolved: &ResolvedPath, options: OpenOptions) -> Result<()> {
        let Some(kind) = resolved.kind() else {
            if options.create {
                return Ok(());
            }
            if options.read && !options.directory {
                // A protected file must look the same whether or not it exists.
                self.authorize(Operation::Read, resolved.to_target())?;
            }
            return self.stat(resolved).map(drop);
        };
        let error = match kind {
            _ if options.create && options.exclusive => ErrorKind::AlreadyExists.into(),
            FileKind::Directory if options.write || options.truncate => {
                ErrorKind::IsADirectory.into()
            }
            FileKind::Directory => return Ok(()),
            _ if options.directory => ErrorKind::NotADirectory.into(),
            FileKind::Symlink => Error::SymlinkLoop,
            FileKind::Special => resolved.build_unsupported_error(Unsupported::SpecialFile),
            FileKind::File => return Ok(()),
        };
        Err(self.reveal_error(resolved, error))
    }

    fn open_for_reading(&self, resolved: &ResolvedPath) -> Result<Content> {
        self.authorize_read(resolved)?;
        let file = resolved.entry.open_file(OpenMode::Read)?;
        self.transaction.record_read(resolved.real_path(), &file);
        Ok(Content::ReadOnly { file, size_at_open: resolved.stat.map_or(0, |stat| stat.size) })
    }

    fn open_for_writing(&self, resolved: &ResolvedPath, options: OpenOptions) -> Result<Content> {
        let authorized = self.authorize(Operation::Write, resolved.to_target())?;
        let exists = resolved.stat.is_some();
        if options.read && exists {
            self.authorize_read(resolved)?;
        }
        let path = resolved.real_path();
        let file = self
            .transaction
            .open(&authorized)
            .map_err(|error| Error::from_history_error(path, error))?;
        let content = Content::Writable { file: file.into(), path: path.clone() };
        if options.truncate && exists {
            content.set_size(0)?;
        }
        Ok(content)
    }

    fn authorize_read(&self, resolved: &ResolvedPath) -> Result<()> {
        let target = resolved.to_target();
        self.authorize(Operation::Read, target)?;
        self.context.access_log.lock().record_read(target.path, target.requested_path());
        Ok(())
    }

    /// Returns the metadata of what `handle` refers to.
    ///
    /// # Errors
    ///
    /// As [`Self::stat`], for a handle without content.
    pub fn stat_handle(&self, handle: &OpenHandle) -> Result<Stat> {
        match &handle.content {
            Some(content) => Ok(content.get_file()?.stat()?),
            None => self.stat(&self.look_up(handle.path.clone())?),
        }
    }

    /// Returns a value that is equal for two paths exactly if they are the same file.
    ///
    /// # Errors
    ///
    /// As [`Self::stat`].
    pub fn identify(&self, resolved: &ResolvedPath) -> Result<FileIdentity> {
        self.stat(resolved)?;
        Ok(resolved.entry.hash_metadata()?)
    }

    /// As [`Self::identify`], for what `handle` refers to.
    ///
    /// # Errors
    ///
    /// As [`Self::stat_handle`].
    pub fn identify_handle(&self, handle: &OpenHandle) -> Result<FileIdentity> {
        match &handle.content {
            Some(content) => Ok(content.get_file()?.hash_metadata()?),
            None => self.identify(&self.look_up(handle.path.clone())?),
        }
    }

    /// Returns the target of a symlink. An absolute target inside the root is made relative.
    ///
    /// # Errors
    ///
    /// As [`Self::stat`], or [`Error::Unsupported`] for any other absolute target.
    pub fn read_link(&self, resolved: &ResolvedPath) -> Result<String> {
        self.stat(resolved)?;
        let target = resolved.entry.read_link()?;
        if !target.has_root() {
            return Ok(platform::normalize_separators(target.to_string_lossy().into()));
        }
        self.to_relative_target(resolved.real_path(), &target)
            .ok_or_else(|| resolved.build_unsupported_error(Unsupported::AbsoluteLinkTarget))
    }

    /// Returns the Unix permission bits.
    ///
    /// # Errors
    ///
    /// As [`Self::stat`].
    pub fn get_mode(&self, resolved: &ResolvedPath) -> Result<u32> {
        self.stat(resolved)?;
        match resolved.mode {
            Some(mode) => Ok(mode),
            None => Ok(resolved.entry.require_metadata()?.mode),
        }
    }

    /// Returns whether a deny rule or a reserved path covers the sandbox path, which need not exist.
    pub fn is_protected(&self, sandbox_path: &str) -> bool {
        let Ok(authorizer) = self.context.get_path_authorizer() else { return true };
        if let Ok(resolved) = self.resolve_sandbox_path(sandbox_path, FollowSymlinks::No) {
            return authorizer.is_protected(resolved.to_target());
        }
        // Its directory may not have been created yet.
        let Some((root, relative_path)) = self.context.roots.locate(sandbox_path) else {
            return false;
        };
        !self.preopens.is_empty()
            && resolve_lexically(&root, relative_path)
                .is_ok_and(|path| authorizer.is_protected(Target::existing(&path, FileKind::File)))
    }
}

impl Content {
    /// Reads up to `length` bytes at `offset`, and returns them and whether the file ends there.
    ///
    /// # Errors
    ///
    /// If the read fails, or if the transaction of a writable file has ended.
    pub fn read_at(&self, offset: u64, length: u64) -> Result<(Vec<u8>, bool)> {
        let known_size = match self {
            Self::ReadOnly { size_at_open, .. } => Some(*size_at_open),
            Self::Writable { .. } | Self::Temporary(_) => None,
        };
        let mut length = length.min(File::MAX_READ_BYTES as u64);
        if let Some(remaining) = known_size.and_then(|size| size.checked_sub(offset)) {
            // wasmtime-wasi zeroes the whole buffer. One more byte shows whether the file has grown.
            length = length.min(remaining + 1);
        }
        let bytes = self.get_file()?.read_at(offset, length)?;
        let read_length = bytes.len() as u64;
        // A network filesystem may return a short read in the middle of a file.
        let is_end =
            read_length < length && (read_length == 0 || known_size == Some(offset + read_length));
        Ok((bytes, is_end))
    }

    /// Writes `bytes` at `offset`, or at the end if that is `None`.
    ///
    /// # Errors
    ///
    /// If the file is read-only or the write fails, which also fails the transaction.
    pub fn write(&self, offset: Option<u64>, bytes: Bytes) -> Result<()> {
        if let Self::Temporary(file) = self {
            return Ok(file.write(offset, bytes)?);
        }
        self.with_writable_file(|file| match offset {
            Some(offset) => file.write_at(offset, bytes),
            None => file.append(bytes),
        })
    }

    /// Truncates or extends the file.
    ///
    /// # Errors
    ///
    /// As [`Self::write`].
    pub fn set_size(&self, size: u64) -> Result<()> {
        if let Self::Temporary(file) = self {
            return Ok(file.set_size(size)?);
        }
        self.with_writable_file(|file| file.set_size(size))
    }

    fn get_file(&self) -> Result<File> {
        match self {
            Self::ReadOnly { file, .. } => Ok(file.clone()),
            Self::Writable { .. } => self.with_writable_file(WritableFile::get_content),
            Self::Temporary(file) => Ok(file.as_file().clone()),
        }
    }

    fn with_writable_file<T>(
        &self,
        operation: impl FnOnce(&WritableFile) -> history::Result<T>,
    ) -> Result<T> {
        let Self::Writable { file, path } = self else {
            return Err(ErrorKind::PermissionDenied.into());
        };
        operation(file).map_err(|error| Error::from_history_error(path, error))
    }
}
