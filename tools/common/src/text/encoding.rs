//! Converts between a file's raw bytes and UTF-8.

use std::borrow::Cow;
use std::fmt;
use std::str::Utf8Error;

use encoding_rs::{ISO_2022_JP, UTF_8, UTF_16BE, UTF_16LE};
use file_manager_sdk::prelude::*;
use memchr::memchr_iter;

use super::count_line_feeds;
use crate::format::truncate;

const MAX_QUOTED_LABEL_BYTES: usize = 100;

/// A text encoding. Every supported one can be decoded from the start of any line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
pub struct Encoding(pub(super) &'static encoding_rs::Encoding);

/// The `encoding` argument names no supported encoding.
#[derive(Debug)]
pub struct UnsupportedLabel(String);

impl fmt::Display for UnsupportedLabel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(
            formatter,
            "encoding {:?} is not supported. Use a WHATWG label, such as utf-8, utf-16le, \
             windows-1252 or shift_jis.",
            truncate(&self.0, MAX_QUOTED_LABEL_BYTES)
        )
    }
}

impl std::error::Error for UnsupportedLabel {}

impl TryFrom<String> for Encoding {
    type Error = UnsupportedLabel;

    fn try_from(label: String) -> Result<Self, UnsupportedLabel> {
        Self::from_name(&label).ok_or(UnsupportedLabel(label))
    }
}

impl From<Encoding> for &str {
    fn from(encoding: Encoding) -> Self {
        encoding.name()
    }
}

/// The reason that an edit cannot be stored in a file's encoding.
#[derive(Debug)]
pub enum EncodingError {
    /// The new text is not valid UTF-8, so it cannot be transcoded.
    InvalidUtf8(Utf8Error),
    /// The character has no encoded form, or one that decodes to another character.
    UnmappableCharacter { encoding: Encoding, character: char },
    /// An offset in the decoded text has no exact counterpart in the raw bytes.
    UnmappableOffset { encoding: Encoding },
}

impl fmt::Display for EncodingError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::InvalidUtf8(error) => error.fmt(formatter),
            Self::UnmappableCharacter { encoding, character } => {
                let name = encoding.name();
                write!(
                    formatter,
                    "the file is in {name}, which cannot encode {character:?}. To convert the file, \
                     overwrite it using create-file with encoding utf-8"
                )
            }
            Self::UnmappableOffset { encoding } => {
                let name = encoding.name();
                write!(formatter, "the text is adjacent to bytes that are not valid {name}")
            }
        }
    }
}

impl std::error::Error for EncodingError {}

impl Encoding {
    pub const UTF_8: Self = Self(UTF_8);

    pub const BOM: char = '\u{feff}';

    /// Looks up a WHATWG label. Rejects ISO-2022-JP, which cannot be decoded from the middle.
    pub fn from_name(name: &str) -> Option<Self> {
        let encoding = encoding_rs::Encoding::for_label_no_replacement(name.as_bytes())?;
        (encoding != ISO_2022_JP).then_some(Self(encoding))
    }

    /// Parses the `encoding` argument. Models send `""` for an argument that they do not use.
    pub fn from_argument(label: Option<&str>) -> Result<Option<Self>, UnsupportedLabel> {
        match label {
            None | Some("") => Ok(None),
            Some(label) => Self::try_from(label.to_owned()).map(Some),
        }
    }

    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// Every other supported encoding represents ASCII text as ASCII bytes.
    pub fn is_utf16(self) -> bool {
        self.0 == UTF_16LE || self.0 == UTF_16BE
    }

    /// The size of a raw LF, which is also the maximum number of raw bytes per byte of UTF-8.
    pub fn code_unit_size(self) -> usize {
        if self.is_utf16() { 2 } else { 1 }
    }

    /// Iterates over the offset after each LF. `raw` must start at a code unit boundary.
    pub fn find_line_ends(self, raw: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
        let is_little_endian = self.0 == UTF_16LE;
        let is_big_endian = self.0 == UTF_16BE;
        memchr_iter(b'\n', raw).filter_map(move |offset| {
            // In UTF-16, the byte 0x0A is an LF only as the low byte of the code unit 0x000A.
            if is_little_endian {
                let is_lf = offset % 2 == 0 && raw.get(offset + 1) == Some(&0);
                return is_lf.then_some(offset + 2);
            }
            if is_big_endian {
                let is_lf = offset % 2 == 1 && raw[offset - 1] == 0;
                return is_lf.then_some(offset + 1);
            }
            Some(offset + 1)
        })
    }

    pub fn count_line_ends(self, raw: &[u8]) -> u64 {
        if self.is_utf16() {
            return self.find_line_ends(raw).count() as u64;
        }
        count_line_feeds(raw) as u64
    }

    /// Decodes `raw`, replacing invalid sequences with U+FFFD.
    pub fn decode(self, raw: &[u8]) -> Cow<'_, str> {
        let (text, _had_errors) = self.0.decode_without_bom_handling(raw);
        text
    }

    /// Like [`Self::decode`], but returns UTF-8 input unchanged, including any invalid bytes.
    pub fn decode_to_bytes(self, raw: &[u8]) -> Cow<'_, [u8]> {
        if self == Self::UTF_8 {
            return raw.into();
        }
        match self.decode(raw) {
            Cow::Borrowed(text) => text.as_bytes().into(),
            Cow::Owned(text) => text.into_bytes().into(),
        }
    }

    /// Encodes the UTF-8 `text` and appends it to `raw`, which is unchanged on error.
    pub fn encode(self, text: &[u8], raw: &mut Vec<u8>) -> Result<(), EncodingError> {
        if self == Self::UTF_8 {
            raw.extend(text);
            return Ok(());
        }
        let text = str::from_utf8(text).map_err(EncodingError::InvalidUtf8)?;
        // encoding_rs has no UTF-16 encoder.
        if self.0 == UTF_16LE {
            raw.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
            return Ok(());
        }
        if self.0 == UTF_16BE {
            raw.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
            return Ok(());
        }
        let Some(encoded) = self.encode_losslessly(text) else {
            let is_lossy = |character: &char| {
                let mut buffer = [0; char::MAX_LEN_UTF8];
                self.encode_losslessly(character.encode_utf8(&mut buffer)).is_none()
            };
            let character = text.chars().find(is_lossy).unwrap_or_default();
            return Err(EncodingError::UnmappableCharacter { encoding: self, character });
        };
        raw.extend(&*encoded);
        Ok(())
    }

    /// Encodes the whole content of a file. If `has_bom` is set, the result starts with one BOM.
    pub fn encode_file(self, mut text: String, has_bom: bool) -> Result<Vec<u8>, EncodingError> {
        if has_bom && !text.starts_with(Self::BOM) {
            text.insert(0, Self::BOM);
        }
        if self == Self::UTF_8 {
            return Ok(text.into_bytes());
        }
        let mut raw = Vec::new();
        self.encode(text.as_bytes(), &mut raw)?;
        Ok(raw)
    }

    /// Returns `None` unless the result decodes to `text`. The encoder reports no error for some
    /// substitutions, such as `\` for `¥` in Shift_JIS.
    fn encode_losslessly(self, text: &str) -> Option<Cow<'_, [u8]>> {
        let (encoded, ..) = self.0.encode(text);
        (self.decode(&encoded) == text).then_some(encoded)
    }
}
