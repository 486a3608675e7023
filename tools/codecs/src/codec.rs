//! The compression formats, and how each is recognized.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl Codec {
    pub const ALL: [Self; 4] = [Self::Gzip, Self::Zstd, Self::Xz, Self::Bzip2];

    /// Identifies the format of a stream that starts with `head`.
    pub fn detect(head: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|codec| {
            codec.list_signatures().iter().any(|signature| head.starts_with(signature))
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Zstd => "Zstandard",
            Self::Xz => "xz",
            Self::Bzip2 => "bzip2",
        }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Gzip => "gz",
            Self::Zstd => "zst",
            Self::Xz => "xz",
            Self::Bzip2 => "bz2",
        }
    }

    /// The extensions of a tar archive in this format.
    pub fn tar_extensions(self) -> &'static [&'static str] {
        match self {
            Self::Gzip => &["tar.gz", "tgz"],
            Self::Zstd => &["tar.zst", "tzst"],
            Self::Xz => &["tar.xz", "txz"],
            Self::Bzip2 => &["tar.bz2", "tbz2", "tbz"],
        }
    }

    /// Lists the prefixes that a stream can have.
    pub fn list_signatures(self) -> Vec<Vec<u8>> {
        match self {
            Self::Gzip => vec![b"\x1F\x8B\x08".into()],
            // `pzstd` starts with a skippable frame of four bytes.
            Self::Zstd => vec![b"\x28\xB5\x2F\xFD".into(), b"\x50\x2A\x4D\x18\x04\0\0\0".into()],
            Self::Xz => vec![b"\xFD7zXZ\0".into()],
            Self::Bzip2 => list_bzip2_signatures(),
        }
    }
}

/// Text can start with `BZh`, so each includes the magic number that follows the block size.
fn list_bzip2_signatures() -> Vec<Vec<u8>> {
    const BLOCK_MAGIC: &[u8] = b"1AY&SY";
    const END_MAGIC: &[u8] = b"\x17\x72\x45\x38\x50\x90";
    let mut signatures = Vec::new();
    for block_size in b'1'..=b'9' {
        for magic in [BLOCK_MAGIC, END_MAGIC] {
            signatures.push([b"BZh", &[block_size][..], magic].concat());
        }
    }
    signatures
}
