//! The audit log: one JSON line per call, and per change to the server's own setup. It records paths,
//! never file content or arguments.

mod archive;
mod entry;
mod expiry;
mod filter;
mod log;
mod setup;

pub use self::archive::Gap;
pub use self::entry::{
    AuditEntry, CallStatus, ClientRecord, DenialRecord, Event, EventKind, OperationRecord,
    WalkRecord,
};
pub use self::filter::Filter;
pub use self::log::AuditLog;
pub use self::setup::SetupAuditor;
