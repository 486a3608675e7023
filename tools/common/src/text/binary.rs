//! Decides whether a file is binary.

use std::fmt;

/// The signatures that text cannot start with. The other matchers of `infer` accept text, such as
/// anything that starts with `BM`, `MZ` or `ID3`; real files of those formats contain a NUL byte.
const SIGNATURE_MATCHERS: [fn(&[u8]) -> bool; 15] = [
    is_pdf,
    is_bzip2,
    infer::app::is_elf,
    infer::archive::is_7z,
    infer::archive::is_ar,
    infer::archive::is_gz,
    infer::archive::is_lz4,
    infer::archive::is_msi,
    infer::archive::is_rar,
    infer::archive::is_xz,
    infer::archive::is_z,
    infer::archive::is_zip,
    infer::archive::is_zst,
    infer::image::is_jpeg,
    infer::image::is_png,
];

const UTF_32_BOMS: [&[u8]; 2] = [b"\xFF\xFE\0\0", b"\0\0\xFE\xFF"];

/// The reason that a file is classified as binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryCause {
    /// The file starts with the signature of a binary format.
    Signature,
    Utf32,
    /// The file may still be text, which the `encoding` argument makes accessible.
    NulByte {
        offset: usize,
    },
}

impl BinaryCause {
    /// Examines the signature at the start of `head`.
    pub(super) fn from_signature(head: &[u8]) -> Option<Self> {
        if UTF_32_BOMS.iter().any(|bom| head.starts_with(bom)) {
            return Some(Self::Utf32);
        }
        SIGNATURE_MATCHERS.iter().any(|is_match| is_match(head)).then_some(Self::Signature)
    }
}

impl fmt::Display for BinaryCause {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Signature => formatter.write_str("It has the signature of a binary format."),
            Self::Utf32 => formatter.write_str("Its BOM marks it as UTF-32, which is unsupported."),
            Self::NulByte { offset } => write!(
                formatter,
                "It has a NUL byte at offset {offset}. If it is text, set encoding: for example \
                 to utf-8, or to utf-16le or utf-16be for UTF-16 without a BOM."
            ),
        }
    }
}

/// Requires a header line, whereas `infer` accepts any text that mentions `%PDF`.
fn is_pdf(head: &[u8]) -> bool {
    let header = head.trim_prefix("\u{feff}".as_bytes()).trim_ascii_start();
    let Some([b'1'..=b'9', b'.', b'0'..=b'9', rest @ ..]) = header.strip_prefix(b"%PDF-") else {
        return false;
    };
    matches!(rest.iter().find(|&&byte| byte != b' '), Some(b'\r' | b'\n' | b'%'))
}

/// Also requires the magic number of the first block, since `BZh` can start a text.
fn is_bzip2(head: &[u8]) -> bool {
    infer::archive::is_bz2(head) && head.get(4..10) == Some(b"1AY&SY")
}
