//! Globs over the paths inside a root.

use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use crate::FoldedPath;

pub(crate) const MATCH_ALL: &str = "**";

/// Globs that total fewer bytes than this never exceed the size limit of the regex engine.
const MAX_LAZY_BYTES: usize = 500;

/// Why a glob was rejected.
#[derive(Clone, Debug, thiserror::Error)]
pub enum GlobError {
    #[error("{0:?} can match nothing; expected a relative glob such as docs/** or **/*.md")]
    NotNormalized(String),
    #[error("{0:?} has a non-ASCII character between [ and ], which cannot match; use {{a,b}}")]
    NonAsciiClass(String),
    #[error("{0:?} has a backslash before a letter or digit; separate names with /")]
    BackslashSeparator(String),
    #[error(transparent)]
    Syntax(#[from] globset::Error),
}

/// A list of valid globs. They are compiled on first use, which keeps start-up fast.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct GlobList {
    patterns: Vec<String>,
    compiled: OnceLock<GlobSet>,
}

impl GlobList {
    /// Validates `patterns`.
    ///
    /// # Errors
    ///
    /// [`GlobError`] if a pattern is malformed, too large, or cannot match a normalized path.
    pub fn new(patterns: Vec<String>) -> Result<Self, GlobError> {
        for pattern in &patterns {
            check_normalized(pattern)?;
            parse_glob(pattern)?;
        }
        let compiled = OnceLock::new();
        if patterns.iter().map(String::len).sum::<usize>() >= MAX_LAZY_BYTES {
            _ = compiled.set(compile_globs(&patterns, parse_glob)?);
        }
        Ok(Self { patterns, compiled })
    }

    /// Compiles `patterns` for matching a [`FoldedPath`].
    pub(crate) fn new_folded(patterns: &[String]) -> Result<Self, GlobError> {
        let patterns: Vec<_> =
            patterns.iter().map(|glob| fold_glob(glob)).collect::<Result<_, _>>()?;
        let compiled = compile_globs(&patterns, parse_folded_glob)?.into();
        Ok(Self { patterns, compiled })
    }

    /// Skips validation, for patterns that are part of this crate and covered by its tests.
    pub(crate) fn from_constants(patterns: Vec<String>) -> Self {
        Self { patterns, compiled: OnceLock::new() }
    }

    /// Returns the globs as they were written.
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    /// Returns whether one of the globs is `**`.
    pub fn matches_all(&self) -> bool {
        self.patterns.iter().any(|pattern| pattern == MATCH_ALL)
    }

    /// Returns whether one of the globs matches the whole of `path`.
    pub fn matches(&self, path: &str) -> bool {
        if self.patterns.is_empty() {
            return false;
        }
        let compile =
            || compile_globs(&self.patterns, parse_glob).expect("the patterns were validated");
        self.compiled.get_or_init(compile).is_match(path)
    }

    /// Returns true only if every path that `other` matches is matched by this list too.
    pub(crate) fn includes(&self, other: &Self) -> bool {
        other.patterns.iter().all(|glob| self.includes_glob(glob))
    }

    /// Returns the globs of either list that the other one includes. Both lists match every path
    /// that the result matches.
    #[must_use]
    pub fn intersect(&self, other: &Self) -> Self {
        let mut common = Self { patterns: self.patterns.clone(), compiled: OnceLock::new() };
        common.patterns.retain(|glob| other.includes_glob(glob));
        for glob in &other.patterns {
            if self.includes_glob(glob) && !common.includes_glob(glob) {
                common.patterns.push(glob.clone());
            }
        }
        common
    }

    /// Returns false only if no path matches both lists.
    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        self.patterns.iter().map(|glob| get_literal_prefix(glob)).any(|own| {
            let mut prefixes = other.patterns.iter().map(|glob| get_literal_prefix(glob));
            prefixes.any(|prefix| prefix.starts_with(own) || own.starts_with(prefix))
        })
    }

    fn includes_glob(&self, glob: &str) -> bool {
        self.matches_all()
            || self.patterns.iter().any(|own| {
                let directory = own.strip_suffix(MATCH_ALL).filter(|prefix| prefix.ends_with('/'));
                own == glob || directory.is_some_and(|directory| glob.starts_with(directory))
            })
    }
}

fn get_literal_prefix(glob: &str) -> &str {
    &glob[..glob.find(['*', '?', '[', '{', '\\']).unwrap_or(glob.len())]
}

impl PartialEq for GlobList {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

fn check_normalized(pattern: &str) -> Result<(), GlobError> {
    let is_normalized = pattern.split('/').all(|name| !matches!(name, "" | "." | ".."));
    if !is_normalized || pattern.starts_with("~/") {
        return Err(GlobError::NotNormalized(pattern.into()));
    }
    Ok(())
}

/// Folds all but the character classes, where that would change or invalidate a range: `[A-_]`.
fn fold_glob(pattern: &str) -> Result<String, GlobError> {
    check_normalized(pattern)?;
    let unescaped = pattern.replace(r"\\", "");
    if unescaped.split('\\').skip(1).any(|escaped| escaped.starts_with(char::is_alphanumeric)) {
        return Err(GlobError::BackslashSeparator(pattern.into()));
    }
    let mut folded = String::new();
    for part in pattern.split_inclusive(['[', ']']) {
        let is_class = part.ends_with(']') && !part.ends_with(r"\]");
        if !is_class {
            folded.push_str(FoldedPath::new(part).as_str());
        } else if part.is_ascii() {
            folded.push_str(part);
        } else {
            return Err(GlobError::NonAsciiClass(pattern.into()));
        }
    }
    Ok(folded)
}

fn configure_glob(pattern: &str) -> GlobBuilder<'_> {
    let mut builder = GlobBuilder::new(pattern);
    builder.literal_separator(true).backslash_escape(true);
    builder
}

fn parse_glob(pattern: &str) -> Result<Glob, globset::Error> {
    configure_glob(pattern).build()
}

/// Only a class needs the option, which rules out globset's fast paths for literals.
fn parse_folded_glob(pattern: &str) -> Result<Glob, globset::Error> {
    configure_glob(pattern).case_insensitive(pattern.contains(']')).build()
}

fn compile_globs(
    patterns: &[String],
    parse: fn(&str) -> Result<Glob, globset::Error>,
) -> Result<GlobSet, globset::Error> {
    let mut builder = GlobSetBuilder::new();
    for pattern in patterns {
        builder.add(parse(pattern)?);
    }
    builder.build()
}

impl TryFrom<Vec<String>> for GlobList {
    type Error = GlobError;

    fn try_from(patterns: Vec<String>) -> Result<Self, GlobError> {
        Self::new(patterns)
    }
}

impl From<GlobList> for Vec<String> {
    fn from(globs: GlobList) -> Self {
        globs.patterns
    }
}
