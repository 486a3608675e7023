//! Documents that are zip archives.

use std::io::Write;

use flate2::Compression;
use flate2::write::DeflateEncoder;

const ZIP_VERSION: u16 = 20;
const DEFLATE_METHOD: u16 = 8;
/// 1 January 1980.
const DOS_DATE: u16 = 0x21;

/// The name and the content of each part.
pub struct Package(pub(super) Vec<(String, String)>);

impl Package {
    /// Adds or replaces a part.
    pub fn with_part(mut self, name: &str, content: impl Into<String>) -> Self {
        self.0.retain(|(part_name, _)| part_name != name);
        self.0.push((name.into(), content.into()));
        self
    }

    /// Replaces the first `old` in the part `name`.
    pub fn with_edit(mut self, name: &str, old: &str, new: &str) -> Self {
        let (_, content) = self.0.iter_mut().find(|(part_name, _)| part_name == name).unwrap();
        assert!(content.contains(old), "expected {old:?} in {name}");
        *content = content.replacen(old, new, 1);
        self
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut archive = Vec::new();
        let mut directory = Vec::new();
        for (name, content) in &self.0 {
            let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(content.as_bytes()).unwrap();
            let data = encoder.finish().unwrap();
            let checksum = crc32fast::hash(content.as_bytes());
            let fields = [
                [ZIP_VERSION, 0, DEFLATE_METHOD, 0, DOS_DATE].map(u16::to_le_bytes).concat(),
                [checksum, data.len() as u32, content.len() as u32].map(u32::to_le_bytes).concat(),
                [name.len() as u16, 0].map(u16::to_le_bytes).concat(),
            ]
            .concat();
            let offset = (archive.len() as u32).to_le_bytes();
            let name = name.as_bytes();
            directory.extend([b"PK\x01\x02\x14\0", &*fields, &[0; 10], &offset, name].concat());
            archive.extend([b"PK\x03\x04", &*fields, name, &data].concat());
        }
        let counts =
            [0, 0, self.0.len() as u16, self.0.len() as u16].map(u16::to_le_bytes).concat();
        let extent = [directory.len() as u32, archive.len() as u32].map(u32::to_le_bytes).concat();
        [&*archive, &directory, b"PK\x05\x06", &counts, &extent, &[0; 2]].concat()
    }
}
