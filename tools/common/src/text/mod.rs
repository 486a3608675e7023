//! Reads and edits text files, preserving their encoding and line endings.
//!
//! - [`Encoding`] converts between raw bytes and UTF-8; `detection` guesses it, and `offset_map`
//!   converts offsets.
//! - [`BinaryCause`] is the reason that a file is not treated as text.
//! - [`TextReader`] streams a file of any size, and [`pager`] splits it into pages.
//! - [`Document`] holds a whole file and replaces ranges of it, leaving all other bytes unchanged.
//! - [`NormalizedText`] lets LF in an argument match CRLF in the file.
//!
//! `raw` always means bytes in the file's encoding, and `text` means UTF-8.

mod binary;
mod detection;
mod document;
mod encoding;
mod guesses;
mod line_alignment;
mod line_endings;
mod offset_map;
pub mod pager;
mod reader;
mod scan;
mod suggestion;

pub use binary::BinaryCause;
pub use detection::{EncodingSource, FileEncoding, decode_content};
pub use document::{Document, Replacement};
pub use encoding::{Encoding, EncodingError, UnsupportedLabel};
pub use guesses::EncodingGuesses;
pub use line_endings::{LineEndings, NormalizedText, convert_to_crlf, get_first_line};
pub use reader::TextReader;
pub(crate) use reader::{Block, MAX_LINE_BYTES};
pub(crate) use scan::count_line_feeds;
pub use suggestion::format_nearest_lines;
