//! The write-ahead log: its stored types, its reader and its writer.

pub mod format;
pub mod reader;
pub(super) mod segment;
