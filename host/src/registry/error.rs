//! The reasons for which a component is not loaded. Each message names the remedy, if there is one.

use std::io;

use super::manifest::ManifestError;
use crate::runtime::{ComponentError, ExecutionError};
use crate::text::format_size;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error(
        "its input schema has `{keyword}` at the top level, which model APIs reject. Move that into a property, or set `allow_composed_schema = true` under [tools.{name}] if your client accepts it"
    )]
    ComposedSchema { name: String, keyword: &'static str },
    #[error("cannot read the file: {0}")]
    Io(io::Error),
    #[error("the file is larger than {}. Reduce its size, or raise limits.component_mib", format_size(*max_bytes))]
    TooLarge { max_bytes: u64 },
    #[error(transparent)]
    Component(#[from] ComponentError),
    #[error("`describe` failed: {0}. Fix it and rebuild")]
    Describe(ExecutionError),
    #[error("{0}. Fix `describe` and rebuild")]
    Manifest(ManifestError),
    #[error(
        "the name {name} is taken by a built-in tool. Rename it, or disable that tool in config.toml"
    )]
    NameTakenByBuiltIn { name: String },
    #[error("the name {name} is taken by a built-in component. Rename it")]
    NameReserved { name: String },
    #[error("the name {name} is taken by {file_name}. Rename it, or remove one of the two")]
    NameTakenByPlugin { name: String, file_name: String },
    #[error("{file_name} was replaced after it was loaded; try again")]
    Replaced { file_name: String },
    #[error("compilation is in progress")]
    Compiling,
    /// The failure of an earlier attempt, as stored in the cache.
    #[error("{message}")]
    Cached { message: String },
}
