//! Conversions between the guard's types and those of `wasi:filesystem`.

use std::io::{self, ErrorKind};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use file_manager_policy::FileKind;
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Datetime, DescriptorFlags, DescriptorStat, DescriptorType, ErrorCode, NewTimestamp, OpenFlags,
    PathFlags,
};

use crate::fs::{Stat, WasiError};
use crate::guard::{self, FollowSymlinks, OpenOptions};

pub fn to_follow_symlinks(flags: PathFlags) -> FollowSymlinks {
    if flags.contains(PathFlags::SYMLINK_FOLLOW) { FollowSymlinks::Yes } else { FollowSymlinks::No }
}

pub fn to_open_options(open_flags: OpenFlags, flags: DescriptorFlags) -> OpenOptions {
    OpenOptions {
        read: flags.contains(DescriptorFlags::READ),
        write: flags.contains(DescriptorFlags::WRITE),
        create: open_flags.contains(OpenFlags::CREATE),
        exclusive: open_flags.contains(OpenFlags::EXCLUSIVE),
        truncate: open_flags.contains(OpenFlags::TRUNCATE),
        directory: open_flags.contains(OpenFlags::DIRECTORY),
    }
}

pub fn to_descriptor_type(kind: FileKind) -> DescriptorType {
    match kind {
        FileKind::File => DescriptorType::RegularFile,
        FileKind::Directory => DescriptorType::Directory,
        FileKind::Symlink => DescriptorType::SymbolicLink,
        FileKind::Special => DescriptorType::Unknown,
    }
}

pub fn to_descriptor_stat(stat: Stat) -> DescriptorStat {
    DescriptorStat {
        type_: to_descriptor_type(stat.kind),
        link_count: stat.link_count,
        size: stat.size,
        data_access_timestamp: stat.accessed,
        data_modification_timestamp: stat.modified,
        status_change_timestamp: stat.created,
    }
}

pub fn to_system_time(timestamp: NewTimestamp) -> FsResult<Option<SystemTime>> {
    let Datetime { seconds, nanoseconds } = match timestamp {
        NewTimestamp::NoChange => return Ok(None),
        NewTimestamp::Now => return Ok(Some(SystemTime::now())),
        NewTimestamp::Timestamp(datetime) => datetime,
    };
    let duration =
        Duration::from_secs(seconds).checked_add(Duration::from_nanos(nanoseconds.into()));
    let time = duration.and_then(|duration| UNIX_EPOCH.checked_add(duration));
    Ok(Some(time.ok_or(ErrorCode::Overflow)?))
}

pub fn to_error_code(error: &guard::Error) -> ErrorCode {
    match error {
        guard::Error::NotFound { .. } | guard::Error::DanglingSymlink { .. } => ErrorCode::NoEntry,
        guard::Error::SymlinkLoop => ErrorCode::Loop,
        guard::Error::Io(error) => convert_io_error(error),
        _ => ErrorCode::NotPermitted,
    }
}

fn convert_io_error(error: &io::Error) -> ErrorCode {
    if let Some(WasiError(code)) = WasiError::from_io_error(error) {
        return code;
    }
    // wasmtime-wasi's own conversion would report these as plain `io`.
    match error.kind() {
        ErrorKind::CrossesDevices => ErrorCode::CrossDevice,
        ErrorKind::DirectoryNotEmpty => ErrorCode::NotEmpty,
        ErrorKind::IsADirectory => ErrorCode::IsDirectory,
        ErrorKind::NotADirectory => ErrorCode::NotDirectory,
        ErrorKind::PermissionDenied => ErrorCode::Access,
        ErrorKind::QuotaExceeded => ErrorCode::Quota,
        ErrorKind::ReadOnlyFilesystem => ErrorCode::ReadOnly,
        ErrorKind::StorageFull => ErrorCode::InsufficientSpace,
        _ => error.into(),
    }
}
