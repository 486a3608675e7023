//! The deny rules, which bind every tool whatever it was granted.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use crate::Right::{Create, Delete, Modify, Move, Read};
use crate::backup_names::{list_original_paths, strip_backup_affix};
use crate::path_aliases::may_be_short_name;
use crate::pattern_table::{Pattern, PatternTable, Relation};
use crate::{FoldedPath, GlobError, GlobList, Right};

/// A built-in rule, or one part of it.
#[derive(Debug)]
struct BuiltInPaths {
    table: PatternTable,
    exceptions: Option<PatternTable>,
    includes_backups: bool,
    exempts_public_content: bool,
}

impl BuiltInPaths {
    fn parse_secrets(text: &'static str) -> Self {
        let table = PatternTable::parse(text);
        Self { table, exceptions: None, includes_backups: true, exempts_public_content: false }
    }
}

static ENV_FILES: LazyLock<BuiltInPaths> = LazyLock::new(|| BuiltInPaths {
    exceptions: Some(PatternTable::parse(include_str!("../rules/env-examples.txt"))),
    ..BuiltInPaths::parse_secrets(include_str!("../rules/env-files.txt"))
});
static SECRETS: LazyLock<BuiltInPaths> =
    LazyLock::new(|| BuiltInPaths::parse_secrets(include_str!("../rules/secrets.txt")));
static KEY_FILES: LazyLock<BuiltInPaths> = LazyLock::new(|| BuiltInPaths {
    exempts_public_content: true,
    ..BuiltInPaths::parse_secrets(include_str!("../rules/key-files.txt"))
});
/// No program runs a backup.
static RUNS_CODE: LazyLock<BuiltInPaths> = LazyLock::new(|| BuiltInPaths {
    table: PatternTable::parse(include_str!("../rules/runs-code.txt")),
    exceptions: None,
    includes_backups: false,
    exempts_public_content: false,
});

/// Returns true only if no built-in rule matches `path` or continues beneath it, in any spelling.
/// This one pass decides nearly every path, which a search does for each file.
pub(crate) fn is_ordinary_path(path: &FoldedPath) -> bool {
    let tables = [&ENV_FILES.table, &SECRETS.table, &KEY_FILES.table, &RUNS_CODE.table];
    let path = path.as_str();
    if path.bytes().fold(false, |is_found, byte| is_found | matches!(byte, b'~' | b':')) {
        return false;
    }
    let mut last_name = "";
    for name in path.split(['/']) {
        if name.ends_with(['.', ' '])
            || strip_backup_affix(name).is_some()
            || tables.iter().any(|table| table.has_directories() && table.has_first_name(name))
        {
            return false;
        }
        last_name = name;
    }
    !tables
        .iter()
        .any(|table| table.has_first_name(last_name) || table.matches_wildcard_name(last_name))
}

/// The `[deny]` table of `config.toml`.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DenySettings {
    pub secrets: bool,
    pub runs_code: bool,
    /// Exceptions to the two built-in rules, anchored at the root.
    pub allow: GlobList,
    pub rules: Vec<CustomRule>,
}

impl Default for DenySettings {
    fn default() -> Self {
        Self { secrets: true, runs_code: true, allow: GlobList::default(), rules: Vec::new() }
    }
}

/// An entry of `[[deny.rules]]` in `config.toml`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CustomRule {
    pub name: String,
    #[serde(default = "get_all_rights")]
    pub rights: Vec<Right>,
    /// As in `.gitignore`, a glob matches at any depth unless it has a leading or inner `/`.
    pub paths: Vec<String>,
}

fn get_all_rights() -> Vec<Right> {
    Right::ALL.into()
}

/// Removes some rights on some paths.
#[derive(Debug)]
pub struct DenyRule {
    pub name: String,
    pub denied_rights: Vec<Right>,
    paths: RulePaths,
}

/// The globs are folded.
#[derive(Debug)]
enum RulePaths {
    BuiltIn { paths: &'static BuiltInPaths, allowed: GlobList },
    Custom(GlobList),
}

impl DenyRule {
    /// Returns the built-in rules that `settings` enables.
    pub(crate) fn build_defaults(settings: &DenySettings) -> Result<Vec<Self>, GlobError> {
        let allowed = GlobList::new_folded(settings.allow.patterns())?;
        let build_rule = |name: &str, rights: &[Right], paths: &'static BuiltInPaths| Self {
            name: name.into(),
            denied_rights: rights.into(),
            paths: RulePaths::BuiltIn { paths, allowed: allowed.clone() },
        };
        let mut rules = Vec::new();
        if settings.secrets {
            for paths in [&ENV_FILES, &SECRETS, &KEY_FILES] {
                rules.push(build_rule("secrets", &[Read, Modify, Delete], paths));
            }
        }
        if settings.runs_code {
            rules.push(build_rule("runs-code", &[Create, Modify, Move, Delete], &RUNS_CODE));
        }
        Ok(rules)
    }

    /// A custom rule also covers the contents of a matching directory.
    pub(crate) fn from_custom(rule: &CustomRule) -> Result<Self, GlobError> {
        // A hidden path must not be changed blindly either.
        let rights = if rule.rights.contains(&Right::List) { &Right::ALL } else { &*rule.rights };
        let mut patterns = Vec::new();
        for pattern in &rule.paths {
            let pattern = pattern.trim_suffix('/');
            let depth_prefix = if pattern.contains('/') { "" } else { "**/" };
            let directory = pattern.trim_prefix('/').trim_suffix("/**");
            patterns.push(format!("{depth_prefix}{directory}"));
            patterns.push(format!("{depth_prefix}{directory}/**"));
        }
        let paths = RulePaths::Custom(GlobList::new_folded(&patterns)?);
        Ok(Self { name: rule.name.clone(), denied_rights: rights.into(), paths })
    }

    pub(crate) fn denies(&self, right: Right) -> bool {
        self.denied_rights.contains(&right)
    }

    pub(crate) fn is_built_in(&self) -> bool {
        matches!(self.paths, RulePaths::BuiltIn { .. })
    }

    pub(crate) fn exempts_public_content(&self) -> bool {
        matches!(self.paths, RulePaths::BuiltIn { paths, .. } if paths.exempts_public_content)
    }

    /// Returns whether the config's `allow` list exempts `path` from this rule.
    pub(crate) fn is_lifted_for(&self, path: &FoldedPath) -> bool {
        matches!(&self.paths, RulePaths::BuiltIn { allowed, .. } if allowed.matches(path.as_str()))
    }

    /// Returns whether the rule applies to `path` under any of its spellings.
    pub(crate) fn matches(&self, path: &FoldedPath) -> bool {
        let is_match = path.windows_aliases().any(|alias| {
            let matches_pattern = match &self.paths {
                RulePaths::BuiltIn { paths, .. } => paths.has_relation(&alias, Relation::Matches),
                RulePaths::Custom(globs) => globs.matches(&alias),
            };
            matches_pattern || self.may_match_short_name(&alias)
        });
        is_match && !self.is_lifted_for(path)
    }

    /// Returns whether a pattern names `directory` in order to match beneath it, as `.cursor`.
    pub(crate) fn continues_beneath(&self, directory: &FoldedPath) -> bool {
        directory.windows_aliases().any(|alias| match &self.paths {
            RulePaths::BuiltIn { paths, .. } => {
                paths.has_relation(&alias, Relation::ContinuesBeneath)
            }
            RulePaths::Custom(globs) => {
                let name = crate::split_path(&alias).1;
                let directories = globs.patterns().iter().map(|glob| crate::split_path(glob).0);
                directories
                    .flat_map(|path| path.split('/'))
                    .any(|part| part.replace('*', "") == name)
            }
        })
    }

    /// Returns whether the rule is built in, and matches everything beneath `directory`, as `.ssh`.
    pub(crate) fn covers_descendants(&self, directory: &FoldedPath) -> bool {
        self.is_built_in() && self.matches(&directory.join(&FoldedPath::new("\0")))
    }

    /// The table itself compares the names that follow the first of a pattern.
    fn may_match_short_name(&self, path: &str) -> bool {
        if !path.contains('~') {
            return false;
        }
        let is_alias_in = |pattern: &str| {
            let mut long_names = pattern.split('/').map(|name| name.replace('*', ""));
            long_names.any(|long| path.split('/').any(|name| may_be_short_name(name, &long)))
        };
        match &self.paths {
            RulePaths::BuiltIn { paths, .. } => {
                paths.table.patterns().iter().any(|pattern| is_alias_in(pattern.get_first_name()))
            }
            RulePaths::Custom(globs) => globs.patterns().iter().any(|glob| is_alias_in(glob)),
        }
    }
}

impl BuiltInPaths {
    fn has_relation(&self, path: &str, relation: Relation) -> bool {
        let path = self.table.select_relevant_part(path);
        let has_relation = |path: &str| {
            let is_exception = |table: &PatternTable| table.has_relation(path, relation);
            self.table.has_relation(path, relation)
                && !self.exceptions.as_ref().is_some_and(is_exception)
        };
        has_relation(path)
            || (self.includes_backups
                && list_original_paths(path).iter().any(|original| has_relation(original)))
    }
}

/// The keys are part of the output of `inspect --json`.
impl Serialize for DenyRule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut globs = Vec::new();
        let mut except = Vec::new();
        let mut reasons = BTreeMap::new();
        match &self.paths {
            RulePaths::Custom(custom) => globs.extend_from_slice(custom.patterns()),
            RulePaths::BuiltIn { paths, allowed } => {
                for pattern in paths.table.patterns() {
                    globs.extend(pattern.to_globs());
                    reasons.insert(format!("**/{}", pattern.path), pattern.reason);
                }
                let exceptions = paths.exceptions.iter().flat_map(PatternTable::patterns);
                except.extend(exceptions.flat_map(Pattern::to_globs));
                except.extend_from_slice(allowed.patterns());
            }
        }
        let mut rule = serializer.serialize_struct("DenyRule", 6)?;
        rule.serialize_field("name", &self.name)?;
        rule.serialize_field("denies", &self.denied_rights)?;
        rule.serialize_field("paths", &globs)?;
        rule.serialize_field("except", &except)?;
        rule.serialize_field("except_public_content", &self.exempts_public_content())?;
        rule.serialize_field("reasons", &reasons)?;
        rule.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config {
            cases: 4000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(0),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn no_built_in_rule_concerns_ordinary_path(
            path in "((src|\\.env|\\.git|git|id_rsa|\\.ssh|a\\.pem|\\.cursor|mcp\\.json)(|||x|~1|\\.bak|_2|:s|\\.| |#)/){1,3}"
        ) {
            let path = FoldedPath::new(path.trim_suffix('/'));
            for rule in DenyRule::build_defaults(&DenySettings::default()).unwrap() {
                assert!(!is_ordinary_path(&path) || !(rule.matches(&path) || rule.continues_beneath(&path)));
            }
        }
    }

    #[test]
    fn every_built_in_pattern_is_folded_and_agrees_with_its_globs() {
        for paths in [&ENV_FILES, &SECRETS, &KEY_FILES, &RUNS_CODE] {
            let patterns = paths.table.patterns();
            let globs = GlobList::new(patterns.iter().flat_map(Pattern::to_globs).collect());
            let globs = globs.unwrap();
            for pattern in patterns {
                assert_eq!(FoldedPath::new(pattern.path).as_str(), pattern.path);
                let example = pattern.path.replace('*', "x");
                assert!(paths.table.has_relation(&example, Relation::Matches), "{example}");
                for path in ["a/{}", "{}/a", "a{}", "{}a"].map(|form| form.replace("{}", &example))
                {
                    let is_match = paths.table.has_relation(&path, Relation::Matches);
                    assert_eq!(is_match, globs.matches(&path), "{path}");
                }
            }
        }
    }
}
