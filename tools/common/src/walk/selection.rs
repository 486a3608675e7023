//! Selects entries by the `glob` and `exclude` arguments.

use std::borrow::Cow;

use file_manager_sdk::prelude::*;
use schemars::{Schema, SchemaGenerator, json_schema};

use super::pattern::{Case, Pattern, SANDBOX_PREFIX, normalize_path};
use crate::format::{MAX_ECHO_BYTES, truncate};
use crate::fs::FileKind;

/// A glob argument. The host converts a host path at its start to a sandbox path.
#[derive(Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Glob(String);

impl Glob {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the pattern after a leading `!`, or `None` if the glob is not negated.
    pub fn strip_negation(&self) -> Option<&str> {
        self.0.strip_prefix('!').filter(|pattern| !pattern.is_empty())
    }

    /// Formats the glob for a reply.
    pub fn format_echo(&self) -> String {
        truncate(self.0.trim_prefix(SANDBOX_PREFIX), MAX_ECHO_BYTES).into()
    }
}

impl JsonSchema for Glob {
    fn schema_name() -> Cow<'static, str> {
        "Glob".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "x-glob": true })
    }
}

struct ExcludeRule {
    pattern: Pattern,
    /// A match cancels the earlier rules.
    is_exception: bool,
}

/// The default selects every entry.
#[derive(Default)]
pub struct Selection {
    include: Option<Pattern>,
    /// The last rule that matches decides.
    exclude_rules: Vec<ExcludeRule>,
}

impl Selection {
    /// Ignores empty globs. Fails if a glob is invalid.
    pub fn new(walk_root: &str, glob: Option<&Glob>, exclude: &[Glob]) -> Result<Self> {
        let parse_pattern = |source: &str| Pattern::parse(source, walk_root, Case::Sensitive);
        let parse_rule = |source: &str, is_exception| {
            parse_pattern(source).map(|pattern| ExcludeRule { pattern, is_exception })
        };
        let mut selection = Self::default();
        // With nothing to be an exception to, `!dist` can only be ripgrep's way to exclude `dist`.
        let mut allows_exceptions = false;
        for glob in exclude.iter().filter(|glob| !glob.0.is_empty()) {
            match glob.strip_negation() {
                Some(source) => {
                    selection.exclude_rules.push(parse_rule(source, allows_exceptions)?)
                }
                None => allows_exceptions = true,
            }
            // A name can also start with a literal `!`.
            selection.exclude_rules.push(parse_rule(&glob.0, false)?);
        }
        if let Some(glob) = glob.filter(|glob| !glob.0.is_empty()) {
            match glob.strip_negation() {
                Some(source) => selection.exclude_rules.push(parse_rule(source, false)?),
                None => selection.include = Some(parse_pattern(&glob.0)?),
            }
        }
        Ok(selection)
    }

    /// Whether the walk visits the entry at the sandbox `path`. `include` applies only to files.
    pub fn contains(&self, path: &str, kind: FileKind) -> bool {
        if self.include.is_none() && self.exclude_rules.is_empty() {
            return true;
        }
        let path = normalize_path(path, Case::Sensitive);
        let last_match = self.exclude_rules.iter().rfind(|rule| rule.pattern.is_match(&path, kind));
        if last_match.is_some_and(|rule| !rule.is_exception) {
            return false;
        }
        kind != FileKind::File
            || self.include.as_ref().is_none_or(|pattern| pattern.selects_file(&path))
    }
}
