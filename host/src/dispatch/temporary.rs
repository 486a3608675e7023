//! The lifetime of a call's temporary directory.

use super::call::AdmittedCall;
use crate::fs::TemporaryDirectory;
use crate::guard::CallContext;
use crate::text;

/// Performs no I/O, so a tool that does not use the directory pays nothing for it.
pub(super) fn prepare_temporary_directory(call: &AdmittedCall) {
    if call.component.imports_temporary {
        let parent = call.registry.directories().temporary_directory();
        let directory = TemporaryDirectory::new(parent, call.tool.limits.max_temporary_bytes);
        _ = call.context.temporary_directory.set(directory);
    }
}

/// Returns a note if the tool has reached the size limit, which it sees only as an error code.
pub(super) fn remove_temporary_directory(context: &CallContext) -> Option<String> {
    let directory = context.temporary_directory.get()?;
    directory.remove();
    let limit = text::format_size(context.limits.max_temporary_bytes);
    directory.was_quota_exceeded().then(|| {
        format!("The temporary directory reached its limit of {limit}, which `temporary_mib` sets in config.toml.")
    })
}
