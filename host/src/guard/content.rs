//! Decides whether a file that is named like a private key holds something else.

use std::io;

use file_manager_policy::{FileContent, FileKind, Provenance};

use super::resolve::ResolvedPath;
use crate::fs::{File, OpenMode};

/// A larger PEM file stays protected. Mozilla's certificate bundle is a quarter of this.
const MAX_SAMPLE_BYTES: u64 = File::MAX_READ_BYTES as u64;

/// A Keynote presentation is a zip archive.
const ZIP_SIGNATURE: &[u8] = b"PK\x03\x04";
const PRIVATE_KEY_MARKER: &[u8] = b"PRIVATE KEY";
const PUBLIC_LABELS: [&str; 8] = [
    "CERTIFICATE",
    "TRUSTED CERTIFICATE",
    "CERTIFICATE REQUEST",
    "X509 CRL",
    "PUBLIC KEY",
    "RSA PUBLIC KEY",
    "PGP PUBLIC KEY BLOCK",
    "DH PARAMETERS",
];
/// What OpenSSL and certificate bundles write between blocks.
const COMMENT_PREFIXES: [&str; 4] = ["#", "subject=", "issuer=", "==="];

/// The verdict is never cached, so that it reflects each append.
impl FileContent for ResolvedPath {
    fn is_public(&self) -> bool {
        self.kind() == Some(FileKind::File)
            && self.provenance == Provenance::Preexisting
            && self
                .entry
                .open_file(OpenMode::Read)
                .and_then(|file| inspect_file(&file))
                .unwrap_or(false)
    }
}

fn inspect_file(file: &File) -> io::Result<bool> {
    let size = file.stat()?.size;
    let head = read_sample(file, 0, size)?;
    if head.starts_with(ZIP_SIGNATURE) {
        // A key can be concatenated only at either end.
        let tail = read_sample(file, size.saturating_sub(MAX_SAMPLE_BYTES), size)?;
        return Ok(!has_private_key(&head) && !has_private_key(&tail));
    }
    Ok(size <= MAX_SAMPLE_BYTES
        && !has_private_key(&head)
        && str::from_utf8(&head).is_ok_and(is_public_pem))
}

/// Fails on a short read, which could hide a key.
fn read_sample(file: &File, offset: u64, file_size: u64) -> io::Result<Vec<u8>> {
    let length = (file_size - offset).min(MAX_SAMPLE_BYTES);
    let bytes = file.read_at(offset, length)?;
    if bytes.len() as u64 != length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes)
}

fn has_private_key(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, PRIVATE_KEY_MARKER).is_some()
}

/// Returns whether `text` has a block with a public label, and otherwise only comments.
fn is_public_pem(text: &str) -> bool {
    let mut lines = text.trim_prefix('\u{feff}').lines().map(str::trim).peekable();
    let mut has_block = false;
    while let Some(line) = lines.next() {
        if let Some(label) = parse_boundary(line, "-----BEGIN ") {
            let end_line = lines.find(|line| !is_base64(line)).unwrap_or_default();
            if !PUBLIC_LABELS.contains(&label)
                || parse_boundary(end_line, "-----END ") != Some(label)
            {
                return false;
            }
            has_block = true;
            continue;
        }
        let is_comment = COMMENT_PREFIXES.iter().any(|prefix| line.starts_with(prefix));
        let is_underlined_heading = lines.peek().is_some_and(|next| next.starts_with("==="));
        if !(line.is_empty() || is_comment || is_underlined_heading) {
            return false;
        }
    }
    has_block
}

fn parse_boundary<'a>(line: &'a str, prefix: &str) -> Option<&'a str> {
    line.strip_prefix(prefix)?.strip_suffix("-----")
}

fn is_base64(line: &str) -> bool {
    line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte))
}
