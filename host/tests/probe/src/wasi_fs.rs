//! Steps that `std::fs` cannot express: raw `wasi:filesystem` calls and the host's own imports.

use std::io::{self, ErrorKind};

use file_manager_sdk::host::{files, history};
use wasip2::filesystem::preopens::get_directories;
use wasip2::filesystem::types::{
    Datetime, Descriptor, DescriptorFlags as Access, ErrorCode, NewTimestamp, OpenFlags, PathFlags,
};

const FOLLOW: PathFlags = PathFlags::SYMLINK_FOLLOW;

/// Returns `None` if `step` is not a step of this module.
pub fn run_step(step: &[&str]) -> Option<io::Result<String>> {
    let result = match step {
        ["preopens"] => {
            let names: Vec<_> = get_directories().into_iter().map(|(_, name)| name).collect();
            Ok(names.join(" "))
        }
        ["at", directory, step @ ..] => run_step_at(directory, step).map_err(convert_error_code),
        ["entries", path] => convert_files_result(files::entries(path)),
        ["remove-tree", path] => convert_files_result(files::remove_tree(path)),
        ["copy-mode", source, destination] => {
            convert_files_result(files::copy_mode(source, destination))
        }
        ["copy-symlink", source, destination] => {
            convert_files_result(files::copy_symlink(source, destination))
        }
        ["recent"] => convert_history_result(history::recent(9)),
        ["undo"] => convert_history_result(history::undo(None)),
        _ => return None,
    };
    Some(result.map_err(Into::into))
}

fn convert_error_code(code: ErrorCode) -> ErrorKind {
    match code {
        ErrorCode::NotPermitted => ErrorKind::PermissionDenied,
        ErrorCode::NoEntry => ErrorKind::NotFound,
        ErrorCode::BadDescriptor => ErrorKind::InvalidInput,
        _ => ErrorKind::Other,
    }
}

fn convert_files_result<T>(result: Result<T, files::Failure>) -> Result<String, ErrorKind> {
    match result {
        Ok(_) => Ok(String::new()),
        Err(files::Failure::Refused) => Err(ErrorKind::PermissionDenied),
        Err(files::Failure::Missing) => Err(ErrorKind::NotFound),
        Err(files::Failure::Other(_)) => Err(ErrorKind::Other),
    }
}

/// The `history` interface returns errors as strings, so a denial is recognised by its reason.
fn convert_history_result<T>(result: Result<T, String>) -> Result<String, ErrorKind> {
    let Err(message) = result else { return Ok(String::new()) };
    if message.contains("no `undo` right") {
        return Err(ErrorKind::PermissionDenied);
    }
    Err(ErrorKind::Other)
}

/// Opens `directory`, and runs `step` relative to that descriptor.
fn run_step_at(directory: &str, step: &[&str]) -> Result<String, ErrorCode> {
    let (root, _) = get_directories().into_iter().next().ok_or(ErrorCode::NotPermitted)?;
    let directory = root.open_at(FOLLOW, directory, OpenFlags::DIRECTORY, Access::READ)?;
    let open = |path, open_flags, access| -> Result<Descriptor, _> {
        directory.open_at(FOLLOW, path, open_flags, access)
    };
    let parse_timestamp = |seconds: &str| {
        NewTimestamp::Timestamp(Datetime { seconds: seconds.parse().unwrap(), nanoseconds: 0 })
    };
    match step {
        ["read", path] => {
            let (bytes, _) = open(path, OpenFlags::empty(), Access::READ)?.read(1000, 0)?;
            return Ok(String::from_utf8_lossy_owned(bytes));
        }
        ["read-without-flag", path] => {
            _ = open(path, OpenFlags::empty(), Access::empty())?.read(1000, 0)?
        }
        ["read-as-writer", path] => {
            _ = open(path, OpenFlags::empty(), Access::WRITE)?.read(1000, 0)?
        }
        ["write-as-reader", path] => {
            _ = open(path, OpenFlags::empty(), Access::READ)?.write(b"x", 0)?
        }
        ["truncate-as-reader", path] => _ = open(path, OpenFlags::TRUNCATE, Access::READ)?,
        ["write", path, text] => {
            _ = open(path, OpenFlags::CREATE | OpenFlags::TRUNCATE, Access::WRITE)?
                .write(text.as_bytes(), 0)?
        }
        ["list"] => _ = directory.read_directory()?,
        ["stat", path] => _ = directory.stat_at(FOLLOW, path)?,
        ["touch", path, seconds] => directory.set_times_at(
            FOLLOW,
            path,
            parse_timestamp(seconds),
            parse_timestamp(seconds),
        )?,
        ["mkdir", path] => directory.create_directory_at(path)?,
        ["rmdir", path] => directory.remove_directory_at(path)?,
        ["unlink", path] => directory.unlink_file_at(path)?,
        ["rename", from, to] => directory.rename_at(from, &directory, to)?,
        ["symlink", target, path] => directory.symlink_at(target, path)?,
        _ => panic!("unknown step {step:?}"),
    }
    Ok(String::new())
}
