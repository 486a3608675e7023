//! The Model Context Protocol, implemented with rmcp over [`stdio`] and [`http`].

mod handler;
pub mod http;
mod sessionless;
pub mod stdio;
pub mod successor;

pub use self::handler::format_instructions;
