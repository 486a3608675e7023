//! Write a file-manager-mcp tool in Rust.
//!
//! A tool is an argument struct, the rights it needs, one function and one line to export it.
//! The crate's name is the tool's name, and doc comments are what the model reads.
//!
//! ```
//! use file_manager_sdk::prelude::*;
//!
//! /// Counts the words in a file.
//! #[derive(Deserialize, JsonSchema)]
//! struct Args {
//!     /// The file to count.
//!     filename: SandboxPath,
//! }
//!
//! fn count_words(args: Args) -> Result<String> {
//!     let text = std::fs::read_to_string(&args.filename)?;
//!     Ok(text.split_whitespace().count().to_string())
//! }
//!
//! tool!(count_words, needs: [Read]);
//! ```
//!
//! The function returns a `String`, a [`Reply`] or a [`Json`] value. An error is shown to the
//! model, and the host rolls back every change that the call made.
//!
//! To walk directories, decode text and split a reply into pages, add `file-manager-common`.
//! To add a file format instead of a tool, see [`mod@extractor`].

#[doc(hidden)]
pub mod export;
pub mod extractor;
mod path;
mod reply;
mod schema;
mod settings;

pub use export::Worker;
pub use path::SandboxPath;
pub use reply::{IntoReply, Json, Reply};
pub use settings::load_settings;

/// The host's interfaces beyond WASI. A tool imports only the interfaces that it calls.
pub mod host {
    pub use crate::export::changes::file_manager::changes::{changes, revert};
    pub use crate::export::documents::file_manager::extractor::documents;
    pub use crate::export::ignore::file_manager::ignore::ignore;
    pub use crate::export::index::file_manager::index::index;
    pub use crate::export::modes::file_manager::modes::modes;
    pub use crate::export::paging::file_manager::paging::{listings, snapshots};
    pub use crate::export::plugin::file_manager::tool::{
        budget, files, history, progress, workers,
    };
    pub use crate::export::settings::file_manager::settings::settings;
    pub use crate::export::temporary::file_manager::temporary::temporary;
}

/// The items that nearly every tool uses.
pub mod prelude {
    pub use anyhow::{Context as _, Result, bail, ensure};
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};

    pub use crate::{Json, Reply, SandboxPath, extractor, load_settings, tool};
}
