//! What the `compressed` and `archive` extractors and `create-archive` share.
//!
//! - [`Codec`] identifies a compression format, and creates its [`Decoder`] or [`Encoder`].
//! - [`ArchiveEntry`] describes an entry of any archive, and [`TarWriter`] writes entries as tar.

mod codec;
mod decoder;
mod encoder;
mod entry;
mod tar_writer;
mod zstd;

pub use codec::Codec;
pub use decoder::{Decoder, describe_corruption};
pub use encoder::Encoder;
pub use entry::{ArchiveEntry, EntryKind, ExactReader};
pub use tar_writer::TarWriter;
