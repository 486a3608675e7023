//! Asks the host which extractor handles a file.

use std::collections::BTreeSet;

use file_manager_sdk::extractor::{FormatKind, Signature};
use file_manager_sdk::host::documents;

use crate::extension::split_extension;
use crate::path::file_name;

/// A signature starts within the first 1 KiB.
const MAX_HEAD_BYTES: usize = 2048;

/// Classifies the file at `path`, which starts with `head`. Makes one host call.
pub fn find_format(path: &str, head: &[u8]) -> Option<FormatKind> {
    documents::find_format(file_name(path), &head[..head.len().min(MAX_HEAD_BYTES)])
}

/// Returns `name` without the longest extension of a known format, such as `.tar.gz`.
pub fn strip_format_extension(name: &str) -> &str {
    let formats = documents::list_formats();
    let is_known = |suffix: &str| {
        let mut extensions = formats.iter().flat_map(|format| &format.extensions);
        extensions.any(|extension| extension.eq_ignore_ascii_case(suffix))
    };
    for (dot_index, _) in name.match_indices('.') {
        if dot_index > 0 && is_known(&name[dot_index + 1..]) {
            return &name[..dot_index];
        }
    }
    split_extension(name).0
}

/// Rules out most files of a tree without the host call of [`find_format`].
pub struct FormatFilter {
    /// The last component of each extension.
    extensions: BTreeSet<String>,
    signatures: Vec<Signature>,
}

impl FormatFilter {
    /// Covers the formats that have text.
    pub fn load() -> Self {
        let mut filter = Self { extensions: BTreeSet::new(), signatures: Vec::new() };
        for format in documents::list_formats() {
            if format.kind == FormatKind::Image {
                continue;
            }
            for extension in format.extensions {
                let last_start = extension.rfind('.').map_or(0, |dot_index| dot_index + 1);
                filter.extensions.insert(extension[last_start..].into());
            }
            filter.signatures.extend(format.signatures);
        }
        filter
    }

    pub fn find_by_name(&self, path: &str) -> Option<FormatKind> {
        let (_, extension) = file_name(path).rsplit_once('.')?;
        if !self.extensions.contains(&extension.to_lowercase()) {
            return None;
        }
        find_format(path, &[])
    }

    pub fn find_by_signature(&self, path: &str, head: &[u8]) -> Option<FormatKind> {
        let is_match = |Signature { offset, bytes }: &Signature| {
            // Comparing the first byte inline saves a call of `memcmp`.
            let rest = head.get(*offset as usize..).unwrap_or_default();
            rest.first() == bytes.first() && rest.starts_with(bytes)
        };
        if !self.signatures.iter().any(is_match) {
            return None;
        }
        find_format(path, head)
    }
}
