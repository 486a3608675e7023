//! Calls wasmtime-wasi's implementation of `wasi:filesystem` on a descriptor.

use std::io::{self, ErrorKind};
use std::num::NonZero;
use std::sync::LazyLock;

use futures::FutureExt;
use wasmtime::component::{Resource, ResourceTable};
use wasmtime_wasi::WasiCtx;
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemCtx, WasiFilesystemCtxView};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use super::platform;

/// The most that one read returns.
pub const MAX_READ_BYTES: usize = 1 << 20;

/// The payload of every [`io::Error`] that wasmtime-wasi reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", get_error_kind(*.0).map_or(.0.name().into(), |kind| kind.to_string()))]
pub struct WasiError(pub ErrorCode);

impl WasiError {
    /// Returns the WASI error in `error`, if wasmtime-wasi reported it.
    pub fn from_io_error(error: &io::Error) -> Option<Self> {
        error.get_ref()?.downcast_ref().copied()
    }

    /// Returns whether `error` is how wasmtime-wasi refuses an escape or a read-only violation.
    pub fn is_not_permitted(error: &io::Error) -> bool {
        Self::from_io_error(error) == Some(Self(ErrorCode::NotPermitted))
    }

    /// Returns whether a `stat` failed because WASI cannot represent a time before 1970.
    pub(super) fn is_overflow(error: &io::Error) -> bool {
        Self::from_io_error(error) == Some(Self(ErrorCode::Overflow))
    }
}

impl From<WasiError> for io::Error {
    fn from(error: WasiError) -> Self {
        Self::new(get_error_kind(error.0).unwrap_or(ErrorKind::Other), error)
    }
}

/// Runs `operation` with `descriptor` as the only entry of a private resource table.
///
/// The table is never shared with a tool, which therefore holds no real descriptor.
pub fn call<T>(
    descriptor: Descriptor,
    operation: impl AsyncFnOnce(&mut WasiFilesystemCtxView, Resource<Descriptor>) -> FsResult<T>,
) -> io::Result<T> {
    static CONTEXT: LazyLock<WasiFilesystemCtx> = LazyLock::new(|| {
        let mut builder = WasiCtx::builder();
        builder.allow_blocking_current_thread(true);
        builder.max_io_size(const { NonZero::new(MAX_READ_BYTES).unwrap() });
        builder.build().filesystem().clone()
    });
    let mut table = ResourceTable::new();
    let handle = table.push(descriptor).map_err(io::Error::other)?;
    let mut view = WasiFilesystemCtxView { ctx: &mut CONTEXT.clone(), table: &mut table };
    let future = operation(&mut view, Resource::new_borrow(handle.rep()));
    let result = future.now_or_never().expect("the descriptor blocks instead of yielding");
    result.map_err(|error| match error.downcast() {
        Ok(ErrorCode::Io) => diagnose_io_error(table.get(&handle).expect("it was pushed above")),
        Ok(code) => WasiError(code).into(),
        Err(trap) => io::Error::other(trap.to_string()),
    })
}

/// wasmtime-wasi reports `EROFS` and `EMFILE` as plain `io`, which would not name the cause.
fn diagnose_io_error(descriptor: &Descriptor) -> io::Error {
    let handle = match descriptor {
        Descriptor::File(file) => &file.file,
        Descriptor::Dir(directory) => &directory.dir,
    };
    if let Err(too_many_open_files) = handle.try_clone() {
        return too_many_open_files;
    }
    if platform::is_mounted_read_only(handle) {
        return ErrorKind::ReadOnlyFilesystem.into();
    }
    WasiError(ErrorCode::Io).into()
}

fn get_error_kind(code: ErrorCode) -> Option<ErrorKind> {
    Some(match code {
        ErrorCode::Access | ErrorCode::NotPermitted => ErrorKind::PermissionDenied,
        ErrorCode::Busy => ErrorKind::ResourceBusy,
        ErrorCode::Exist => ErrorKind::AlreadyExists,
        ErrorCode::FileTooLarge => ErrorKind::FileTooLarge,
        ErrorCode::InsufficientMemory => ErrorKind::OutOfMemory,
        ErrorCode::InsufficientSpace => ErrorKind::StorageFull,
        ErrorCode::Interrupted => ErrorKind::Interrupted,
        ErrorCode::Invalid => ErrorKind::InvalidInput,
        ErrorCode::IsDirectory => ErrorKind::IsADirectory,
        ErrorCode::NameTooLong => ErrorKind::InvalidFilename,
        ErrorCode::NoEntry => ErrorKind::NotFound,
        ErrorCode::NotDirectory => ErrorKind::NotADirectory,
        ErrorCode::NotEmpty => ErrorKind::DirectoryNotEmpty,
        ErrorCode::TooManyLinks => ErrorKind::TooManyLinks,
        ErrorCode::Unsupported => ErrorKind::Unsupported,
        _ => return None,
    })
}
