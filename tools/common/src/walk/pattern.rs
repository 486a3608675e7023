//! One pattern of a `glob`, `exclude` or `query` argument, which is both a glob and a literal path.

use std::borrow::Cow;

use file_manager_sdk::prelude::*;
use unicode_normalization::UnicodeNormalization;

use crate::format::{MAX_ECHO_BYTES, truncate};
use crate::fs::{self, FileKind};
use crate::path;

/// The host starts a glob with this if the caller gave an absolute path or a URI inside a root.
pub const SANDBOX_PREFIX: &str = "//";
pub const WILDCARDS: [char; 2] = ['*', '?'];
const BRACKETS: &str = "[]";
const BRACKETS_AND_BRACES: &str = "[]{}\\";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Sensitive,
    Insensitive,
}

/// What a pattern is matched against.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Anchor {
    /// The file name, at any depth.
    Name,
    /// The path relative to the root of the walk, to the sandbox, or to one of several roots.
    Relative,
    Sandbox,
}

pub struct Pattern {
    /// The readings of the pattern, with its special characters as syntax or as literals.
    globs: Vec<String>,
    anchor: Anchor,
    is_directory_only: bool,
    has_wildcard: bool,
    has_named_roots: bool,
    walk_root: String,
}

impl Pattern {
    /// Fails if `source` is neither a valid glob nor the path of an existing entry.
    pub fn parse(source: &str, walk_root: &str, case: Case) -> Result<Self> {
        let components = path::normalize(source);
        if let Err(error) = fast_glob::validate(&components)
            && fs::lstat(&path::join(walk_root, &components)).is_err()
            && fs::lstat(&components).is_err()
        {
            bail!("{:?} is not a valid glob: {error}", truncate(source, MAX_ECHO_BYTES));
        }
        let anchor = if source.starts_with(SANDBOX_PREFIX) {
            Anchor::Sandbox
        } else if source.trim_end_matches('/').contains('/') {
            Anchor::Relative
        } else {
            Anchor::Name
        };
        let glob = if components == path::ROOT { "**" } else { &components };
        Ok(Self {
            globs: list_readings(&normalize_path(glob, case)),
            anchor,
            is_directory_only: source.ends_with('/') && components != path::ROOT,
            has_wildcard: source.contains(WILDCARDS),
            has_named_roots: fs::is_virtual_root(path::ROOT),
            walk_root: normalize_path(walk_root, case).into(),
        })
    }

    /// `path` is a sandbox path after [`normalize_path`].
    pub fn is_match(&self, path: &str, kind: FileKind) -> bool {
        // A symlink may stand for a directory, as `node_modules` often does.
        if self.is_directory_only && !matches!(kind, FileKind::Directory | FileKind::Symlink) {
            return false;
        }
        let matches = |text: &str| self.globs.iter().any(|glob| fast_glob::glob_match(glob, text));
        match self.anchor {
            Anchor::Name => matches(path::file_name(path)),
            Anchor::Sandbox => matches(path),
            Anchor::Relative => {
                let matches_in_root =
                    || path.split_once('/').is_some_and(|(_, rest)| matches(rest));
                matches(path)
                    || path::strip_prefix(path, &self.walk_root).is_some_and(matches)
                    || (self.has_named_roots && matches_in_root())
            }
        }
    }

    /// Whether the pattern matches the file at `path`, or is the path of a directory above it.
    /// `*.js` does not select the contents of a directory `chart.js`.
    pub(super) fn selects_file(&self, path: &str) -> bool {
        if self.is_match(path, FileKind::File) {
            return true;
        }
        let is_plain_path = self.anchor != Anchor::Name && !self.has_wildcard;
        let matches_ancestor = |(end, _)| self.is_match(&path[..end], FileKind::Directory);
        (self.is_directory_only || is_plain_path) && path.match_indices('/').any(matches_ancestor)
    }
}

/// Returns the distinct valid globs that `glob` can mean, given names like `[slug]` and `{{name}}`.
fn list_readings(glob: &str) -> Vec<String> {
    let (directory, name) = glob.split_at(glob.len() - path::file_name(glob).len());
    let mut readings = vec![
        glob.to_owned(),
        escape_characters(glob, BRACKETS),
        escape_characters(glob, BRACKETS_AND_BRACES),
        escape_characters(directory, BRACKETS_AND_BRACES) + name,
    ];
    for reading in &mut readings {
        // The caller has handled negation.
        if reading.starts_with('!') {
            reading.insert(0, '\\');
        }
    }
    readings.retain(|reading| fast_glob::validate(reading).is_ok());
    readings.sort_unstable();
    readings.dedup();
    readings
}

fn escape_characters(glob: &str, special_characters: &str) -> String {
    let mut escaped = String::new();
    for character in glob.chars() {
        if special_characters.contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Returns the form in which paths are compared: without `..`, and after [`normalize_text`].
pub fn normalize_path(path: &str, case: Case) -> Cow<'_, str> {
    if path.contains("../") || path.ends_with("..") {
        return normalize_text(&path::normalize(path), case).into_owned().into();
    }
    normalize_text(path, case)
}

/// Converts `text` to NFC with ASCII spaces, as the host compares the names of a path argument.
pub fn normalize_text(text: &str, case: Case) -> Cow<'_, str> {
    if text.is_ascii() {
        let needs_folding =
            case == Case::Insensitive && text.bytes().any(|byte| byte.is_ascii_uppercase());
        return if needs_folding { text.to_ascii_lowercase().into() } else { text.into() };
    }
    let composed = text.nfc().collect::<String>().replace(['\u{a0}', '\u{202f}'], " ");
    if case == Case::Insensitive { composed.to_lowercase().into() } else { composed.into() }
}
