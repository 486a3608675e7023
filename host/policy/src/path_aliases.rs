//! The spellings that a filesystem may accept for one name: letter case, Unicode normalization,
//! NTFS suffixes and 8.3 short names. Deny rules apply to all of them on every platform.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

/// A path or glob in the one spelling that represents all case and normalization variants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FoldedPath<'a>(Cow<'a, str>);

impl<'a> FoldedPath<'a> {
    /// Folds the case of `path`, and normalizes it to NFC.
    pub fn new(path: &'a str) -> Self {
        if !path.is_ascii() {
            let characters = path.chars().filter(|&character| !is_ignored_by_hfs(character));
            // Upper case first, so that `ſ` becomes `s`.
            let folded = characters.flat_map(char::to_uppercase).flat_map(char::to_lowercase);
            return Self(folded.nfc().collect());
        }
        if path.bytes().any(|byte| byte.is_ascii_uppercase()) {
            return Self(path.to_ascii_lowercase().into());
        }
        Self(path.into())
    }

    /// Returns the folded text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Copies the text if it is borrowed.
    pub fn into_owned(self) -> FoldedPath<'static> {
        FoldedPath(self.0.into_owned().into())
    }

    pub(crate) fn join(&self, relative_path: &FoldedPath) -> FoldedPath<'static> {
        FoldedPath(crate::join_paths(&self.0, &relative_path.0).into())
    }

    pub(crate) fn components(&self) -> impl Iterator<Item = FoldedPath<'_>> {
        self.0.split_terminator('/').map(|name| FoldedPath(name.into()))
    }

    /// Yields this path and, if it differs, the path that Windows would open for it:
    /// `.env.` and `.env::$DATA` both open `.env`.
    pub(crate) fn windows_aliases(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let has_suffix =
            self.0.contains(':') || self.0.split('/').any(|name| name.ends_with(['.', ' ']));
        let stripped = has_suffix.then(|| {
            let names: Vec<_> = self.0.split('/').map(strip_ntfs_suffix).collect();
            names.join("/").into()
        });
        std::iter::once(self.as_str().into()).chain(stripped)
    }
}

fn is_ignored_by_hfs(character: char) -> bool {
    matches!(
        character,
        '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}'
    )
}

/// Removes a stream name, and trailing dots and spaces.
fn strip_ntfs_suffix(name: &str) -> &str {
    let file_name = name.split_once(':').map_or(name, |(file_name, _stream)| file_name);
    file_name.trim_end_matches(['.', ' '])
}

/// Returns whether `name`, such as `git~1`, may be the 8.3 short name of `long_name`.
pub(crate) fn may_be_short_name(name: &str, long_name: &str) -> bool {
    /// Eight characters, less the `~`.
    const MAX_BASE_LENGTH: usize = 7;
    const MAX_EXTENSION_LENGTH: usize = 3;

    let Some((stem, suffix)) = name.split_once('~') else { return false };
    let (number, extension) = suffix.split_once('.').unwrap_or((suffix, ""));
    let base_length = stem.len() + number.len();
    let is_short = base_length <= MAX_BASE_LENGTH && extension.len() <= MAX_EXTENSION_LENGTH;
    if stem.is_empty() || !is_short || number.parse::<u32>().is_err() {
        return false;
    }
    let long_name = long_name.trim_start_matches('.');
    let long_stem = long_name.rsplit_once('.').map_or(long_name, |(stem, _extension)| stem);
    let long_stem = long_stem.replace(['.', ' '], "");
    let may_be_truncated = base_length == MAX_BASE_LENGTH;
    long_stem == stem || (may_be_truncated && long_stem.starts_with(stem))
}
