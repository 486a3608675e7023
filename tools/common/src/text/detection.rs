//! Determines the encoding of a file from its byte order mark (BOM) or from a sample.

use std::sync::LazyLock;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use file_manager_sdk::host::settings;
use file_manager_sdk::prelude::*;

use super::Encoding;
use super::scan::find_non_ascii;

/// The detector also scores the ASCII letters that precede the first non-ASCII byte.
const SAMPLE_PREFIX_BYTES: usize = 2;

/// One invalid byte in the sample rules out UTF-8, so a larger sample is not a more reliable one.
pub const SAMPLE_BYTES: usize = SAMPLE_PREFIX_BYTES + 1024;

/// The encoding of a file, and how it was determined.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FileEncoding {
    pub encoding: Encoding,
    pub source: EncodingSource,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum EncodingSource {
    Bom,
    /// The BOM contradicts the `encoding` argument, and takes precedence as WHATWG specifies.
    BomOverArgument,
    Argument,
    Guess,
}

impl FileEncoding {
    /// Whether a reply that relies on this encoding must name it as a guess.
    pub fn is_legacy_guess(self) -> bool {
        self.source == EncodingSource::Guess && self.encoding != Encoding::UTF_8
    }

    /// Names the encoding, unless it is the default or the one that the caller specified.
    pub fn format_remark(self) -> Option<String> {
        let suffix = match self.source {
            EncodingSource::Argument => return None,
            EncodingSource::BomOverArgument => " Its BOM takes precedence over encoding.",
            EncodingSource::Bom => "",
            EncodingSource::Guess => " This is a guess; if it is wrong, set encoding.",
        };
        if self.encoding == Encoding::UTF_8 && self.source != EncodingSource::BomOverArgument {
            return None;
        }
        Some(format!("The file's encoding is {}.{suffix}", self.encoding.name()))
    }
}

/// Returns the encoding that the BOM at the start of `head` specifies, and the BOM's length.
pub fn detect_bom(head: &[u8]) -> Option<(FileEncoding, usize)> {
    let (encoding, bom_length) = encoding_rs::Encoding::for_bom(head)?;
    Some((FileEncoding { encoding: Encoding(encoding), source: EncodingSource::Bom }, bom_length))
}

/// Returns the offset of the sample for [`guess_encoding`], or `None` if `raw` is all ASCII.
pub fn find_sample_start(raw: &[u8]) -> Option<usize> {
    Some(find_non_ascii(raw)?.saturating_sub(SAMPLE_PREFIX_BYTES))
}

/// Guesses the encoding. `sample` is shorter than [`SAMPLE_BYTES`] only at the end of the file.
pub fn guess_encoding(sample: &[u8]) -> FileEncoding {
    /// The detector takes the region as a top-level domain.
    static DOMAIN_HINT: LazyLock<Option<String>> =
        LazyLock::new(|| settings::get_region().map(|region| region.to_ascii_lowercase()));

    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, sample.len() < SAMPLE_BYTES);
    let encoding = detector.guess(DOMAIN_HINT.as_deref().map(str::as_bytes), Utf8Detection::Allow);
    FileEncoding { encoding: Encoding(encoding), source: EncodingSource::Guess }
}

/// Decodes the whole content of a file. Returns `None` if it is binary.
pub fn decode_content(raw: &[u8]) -> Option<String> {
    if let Some((FileEncoding { encoding, .. }, bom_length)) = detect_bom(raw) {
        return Some(encoding.decode(&raw[bom_length..]).into());
    }
    if raw.contains(&0) {
        return None;
    }
    let sample = &raw[find_sample_start(raw).unwrap_or(raw.len())..];
    let FileEncoding { encoding, .. } = guess_encoding(&sample[..sample.len().min(SAMPLE_BYTES)]);
    Some(encoding.decode(raw).into())
}
