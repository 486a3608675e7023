//! The `modes` interface: the permission bits of a file that the call writes.

use crate::guard::FollowSymlinks;
use crate::runtime::bindings::{files, modes};
use crate::runtime::state::StoreState;

impl modes::Host for StoreState {
    fn set_executable(&mut self, path: String, is_executable: bool) -> Result<(), modes::Failure> {
        let result = self.call_guard(|guard| {
            let resolved = guard.resolve_sandbox_path(&path, FollowSymlinks::Yes)?;
            guard.set_executable(&resolved, is_executable)
        });
        result.map_err(convert_failure)
    }

    fn set_mode(&mut self, path: String, mode: u32) -> Result<(), modes::Failure> {
        let result = self.call_guard(|guard| {
            guard.set_mode(&guard.resolve_sandbox_path(&path, FollowSymlinks::Yes)?, mode)
        });
        result.map_err(convert_failure)
    }
}

fn convert_failure(failure: files::Failure) -> modes::Failure {
    match failure {
        files::Failure::Missing => modes::Failure::Missing,
        files::Failure::Refused => modes::Failure::Refused,
        files::Failure::Other(message) => modes::Failure::Other(message),
    }
}
