//! Host bindings for `wit/`, with one module per released version of a package.

mod changes_v0_1_0;
mod extractor_v0_1_0;
mod ignore_v0_1_0;
mod index_v0_1_0;
mod modes_v0_1_0;
mod paging_v0_1_0;
mod settings_v0_1_0;
mod temporary_v0_1_0;
mod v0_1_0;

pub use self::changes_v0_1_0::file_manager::changes::{changes, revert};
pub use self::extractor_v0_1_0::exports::file_manager::extractor::extractor;
pub use self::extractor_v0_1_0::file_manager::extractor::{
    documents, io as extractor_io, types as extractor_types,
};
pub use self::extractor_v0_1_0::{EXTRACTOR_INTERFACE, ExtractorHostPre};
pub use self::ignore_v0_1_0::IgnoreImports;
pub use self::ignore_v0_1_0::file_manager::ignore::ignore;
pub use self::index_v0_1_0::file_manager::index::index;
pub use self::modes_v0_1_0::file_manager::modes::modes;
pub use self::paging_v0_1_0::PagingImports;
pub use self::paging_v0_1_0::file_manager::paging::{listings, snapshots};
pub use self::settings_v0_1_0::file_manager::settings::settings;
pub use self::temporary_v0_1_0::TEMPORARY_INTERFACE;
pub use self::temporary_v0_1_0::file_manager::temporary::temporary;
pub use self::v0_1_0::exports::file_manager::tool::tool;
pub use self::v0_1_0::file_manager::tool::{budget, files, history, progress, workers};
pub use self::v0_1_0::parallel::ParallelPre;
pub use self::v0_1_0::{ExtendedPlugin, ExtendedPluginPre, TOOL_INTERFACE};
