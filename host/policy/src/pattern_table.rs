//! The patterns of the built-in rules, which are the files in `rules/`.
//!
//! A line is `PATTERN… | REASON`, or a comment that starts with `#`. A pattern is in lower case and
//! matches at any depth. Each of its names may contain one `*`, but the first name only if it is
//! also the last. A trailing `/` includes everything beneath.
//!
//! Compiling this many globs would take milliseconds. A table needs no compilation, and a match
//! costs one hash lookup for each component of the path.

use std::collections::HashMap;

use rustc_hash::FxBuildHasher;

use crate::path_aliases::may_be_short_name;
use crate::split_path;

#[derive(Debug)]
pub(crate) struct Pattern {
    /// Without a trailing `/`.
    pub(crate) path: &'static str,
    pub(crate) reason: &'static str,
    includes_descendants: bool,
}

/// How a pattern relates to a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Relation {
    /// The pattern matches the path.
    Matches,
    /// The path ends with the pattern's leading directories, as `.cursor` for `.cursor/mcp.json`.
    ContinuesBeneath,
}

#[derive(Debug)]
pub(crate) struct PatternTable {
    patterns: Vec<Pattern>,
    /// The indices of the patterns whose first name has no `*`, by that name.
    indices_by_first_name: HashMap<&'static str, Vec<usize>, FxBuildHasher>,
    /// The text before and after the `*` of each remaining pattern.
    wildcard_names: Vec<(&'static str, &'static str)>,
    has_directories: bool,
}

impl PatternTable {
    pub(crate) fn parse(text: &'static str) -> Self {
        let mut table = Self {
            patterns: Vec::new(),
            indices_by_first_name: HashMap::default(),
            wildcard_names: Vec::new(),
            has_directories: false,
        };
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (patterns, reason) = line.split_once(" | ").expect("every entry has a reason");
            for pattern in patterns.split(' ') {
                let path = pattern.trim_suffix('/');
                table.insert(Pattern { path, reason, includes_descendants: path != pattern });
            }
        }
        table
    }

    fn insert(&mut self, pattern: Pattern) {
        let first_name = pattern.get_first_name();
        self.has_directories |= first_name != pattern.path || pattern.includes_descendants;
        if let Some(affixes) = first_name.split_once('*') {
            assert!(first_name == pattern.path && !pattern.includes_descendants, "{pattern:?}");
            self.wildcard_names.push(affixes);
        } else {
            self.indices_by_first_name.entry(first_name).or_default().push(self.patterns.len());
        }
        self.patterns.push(pattern);
    }

    pub(crate) fn has_directories(&self) -> bool {
        self.has_directories
    }

    pub(crate) fn has_first_name(&self, name: &str) -> bool {
        self.indices_by_first_name.contains_key(name)
    }

    pub(crate) fn matches_wildcard_name(&self, name: &str) -> bool {
        self.wildcard_names.iter().any(|&affixes| has_affixes(name, affixes))
    }

    pub(crate) fn patterns(&self) -> &[Pattern] {
        &self.patterns
    }

    /// Returns the part of `path` on which a match depends.
    pub(crate) fn select_relevant_part<'a>(&self, path: &'a str) -> &'a str {
        if self.has_directories { path } else { split_path(path).1 }
    }

    /// Returns whether some pattern has `relation` to `path`, which must be folded.
    pub(crate) fn has_relation(&self, path: &str, relation: Relation) -> bool {
        let mut suffix = path;
        loop {
            let (name, remainder) = suffix.split_once('/').unwrap_or((suffix, ""));
            let indices = self.indices_by_first_name.get(name).map_or_default(Vec::as_slice);
            if indices.iter().any(|&index| self.patterns[index].relate(suffix) == Some(relation)) {
                return true;
            }
            if remainder.is_empty() {
                return relation == Relation::Matches && self.matches_wildcard_name(name);
            }
            suffix = remainder;
        }
    }
}

impl Pattern {
    pub(crate) fn get_first_name(&self) -> &'static str {
        self.path.split('/').next().unwrap_or_default()
    }

    /// Returns the equivalent globs.
    pub(crate) fn to_globs(&self) -> Vec<String> {
        let mut globs = vec![format!("**/{}", self.path)];
        if self.includes_descendants {
            globs.push(format!("**/{}/**", self.path));
        }
        globs
    }

    /// Compares the pattern with the start of `path`.
    fn relate(&self, path: &str) -> Option<Relation> {
        let mut names = path.split('/');
        for expected in self.path.split('/') {
            let Some(name) = names.next() else { return Some(Relation::ContinuesBeneath) };
            let is_match = match expected.split_once('*') {
                Some(affixes) => has_affixes(name, affixes),
                None => name == expected,
            };
            let is_alias =
                || name.contains('~') && may_be_short_name(name, &expected.replace('*', ""));
            if !is_match && !is_alias() {
                return None;
            }
        }
        (self.includes_descendants || names.next().is_none()).then_some(Relation::Matches)
    }
}

fn has_affixes(name: &str, (prefix, suffix): (&str, &str)) -> bool {
    // The last byte rules out most names, and needs no call of `memcmp`.
    let may_match = suffix.is_empty() || name.as_bytes().last() == suffix.as_bytes().last();
    may_match && name.strip_prefix(prefix).is_some_and(|remainder| remainder.ends_with(suffix))
}
