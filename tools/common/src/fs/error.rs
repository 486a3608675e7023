use std::fmt;

use file_manager_sdk::host::files::Failure;
use file_manager_sdk::host::{listings, modes};
use wasip2::filesystem::types::ErrorCode;

use crate::format::{MAX_ECHO_BYTES, escape_path, format_single_line, truncate};

const GLOB_METACHARACTERS: [char; 4] = ['*', '?', '[', '{'];

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed filesystem operation, and the path that it failed on.
#[derive(Debug)]
pub struct Error {
    path: String,
    pub kind: ErrorKind,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ErrorKind {
    NotFound,
    AlreadyExists,
    DirectoryNotEmpty,
    /// The host's policy denied the operation. The host appends its reason to the reply.
    Denied,
    /// There are several roots, and the path's first component names none of them.
    UnknownRoot,
    /// A directory was renamed into itself, or to a name that the filesystem rejects.
    InvalidRename,
    LineTooLong {
        max_bytes: usize,
    },
    /// A `wasi:filesystem` error that no tool handles specially.
    Wasi(ErrorCode),
    /// An error of the `files` or `modes` import, which the host has already formatted.
    Host(String),
    /// The cause that an extractor or the `documents` import gave.
    Extraction(String),
}

impl Error {
    pub fn new(path: &str, kind: impl Into<ErrorKind>) -> Self {
        Self { path: path.into(), kind: kind.into() }
    }
}

impl ErrorKind {
    /// Whether a component of the path exists, but is not a directory.
    pub fn is_not_directory(&self) -> bool {
        *self == Self::Wasi(ErrorCode::NotDirectory)
    }
}

impl From<ErrorCode> for ErrorKind {
    fn from(code: ErrorCode) -> Self {
        match code {
            ErrorCode::NoEntry => Self::NotFound,
            ErrorCode::Exist => Self::AlreadyExists,
            ErrorCode::NotEmpty => Self::DirectoryNotEmpty,
            ErrorCode::NotPermitted => Self::Denied,
            _ => Self::Wasi(code),
        }
    }
}

impl From<Failure> for ErrorKind {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Missing => Self::NotFound,
            Failure::Refused => Self::Denied,
            Failure::Other(message) => Self::Host(message),
        }
    }
}

impl From<modes::Failure> for ErrorKind {
    fn from(failure: modes::Failure) -> Self {
        match failure {
            modes::Failure::Missing => Self::NotFound,
            modes::Failure::Refused => Self::Denied,
            modes::Failure::Other(message) => Self::Host(message),
        }
    }
}

impl From<listings::Failure> for ErrorKind {
    fn from(failure: listings::Failure) -> Self {
        match failure {
            listings::Failure::Missing => Self::NotFound,
            listings::Failure::Refused => Self::Denied,
            listings::Failure::Other(message) => Self::Host(message),
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let message = match self {
            Self::NotFound => "no such file or directory. Look for it with search-files",
            Self::AlreadyExists => "already exists",
            Self::DirectoryNotEmpty => "is a directory that is not empty",
            Self::Denied => "not permitted",
            Self::UnknownRoot => "is in no root. Start the path with a root's name",
            Self::InvalidRename => "cannot be moved into itself, or to an invalid name",
            Self::LineTooLong { max_bytes } => {
                return write!(formatter, "has a line of more than {} MiB", max_bytes >> 20);
            }
            Self::Wasi(ErrorCode::Access) => "the operating system denies permission",
            Self::Wasi(ErrorCode::IsDirectory) => "is a directory, not a file",
            Self::Wasi(ErrorCode::NotDirectory) => "is not a directory, or has a file as a parent",
            Self::Wasi(ErrorCode::InsufficientSpace | ErrorCode::Quota) => "the disk is full",
            Self::Wasi(ErrorCode::ReadOnly) => "is on a read-only filesystem",
            Self::Wasi(ErrorCode::NameTooLong) => "the name is too long",
            Self::Wasi(ErrorCode::Loop) => "its symlinks form a loop",
            Self::Wasi(ErrorCode::CrossDevice) => "cannot be moved to another filesystem",
            Self::Wasi(code) => return write!(formatter, "failed ({})", code.name()),
            Self::Host(message) => message,
            Self::Extraction(cause) => &format_single_line(cause, MAX_ECHO_BYTES),
        };
        formatter.write_str(message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let path = truncate(&self.path, MAX_ECHO_BYTES);
        write!(formatter, "{}: {}.", escape_path(&path), self.kind)?;
        if self.kind == ErrorKind::NotFound && self.path.contains(GLOB_METACHARACTERS) {
            formatter.write_str(" Globs are not expanded in a path, so pass each exact path.")?;
        }
        Ok(())
    }
}

impl std::error::Error for Error {}
