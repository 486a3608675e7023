//! The restrictions that apply to every tool.

use std::cell::OnceCell;
use std::sync::Arc;

use crate::deny_rules::is_ordinary_path;
use crate::reserved_paths::ReservedPaths;
use crate::{
    DenyRule, DenySettings, FileKind, FoldedPath, GlobError, Right, RootPath, Target,
    strip_directory,
};

/// What the policy needs to know about a root.
pub struct RootPolicy {
    pub is_writable: bool,
    /// The root's own name on disk, so that serving `.cursor` still protects its `mcp.json`.
    pub directory_name: String,
    /// The paths inside the root that belong to the server.
    pub reserved_paths: Vec<String>,
}

/// A symlink directly in a root, whose name [`Policy::protects_link`].
pub struct ProtectedLink {
    pub path: RootPath,
    /// Each path that the link leads through, up to its final target. They need not exist.
    pub targets: Vec<RootPath>,
}

/// Another name of `path`. The rules that match `name` apply to `path`, and likewise beneath them.
#[derive(Clone, PartialEq)]
struct Alias {
    path: FoldedPath<'static>,
    name: FoldedPath<'static>,
}

#[derive(Clone, PartialEq)]
struct Root {
    is_writable: bool,
    reserved_paths: ReservedPaths,
    /// The root's own name, if a built-in rule has it as a directory.
    protected_name: Option<FoldedPath<'static>>,
    /// The protected links and their targets.
    link_aliases: Vec<Alias>,
}

/// The deny rules, reserved paths and read-only roots of one server.
#[derive(Clone, Default)]
pub struct Policy {
    rules: Arc<[DenyRule]>,
    roots: Vec<Root>,
    /// Whether a glob comes from the config, so that its directories may be wildcards.
    has_custom_globs: bool,
    is_suspended: bool,
}

impl Policy {
    /// Builds the policy for `roots`, which are in the order of [`RootPath::root_index`].
    ///
    /// # Errors
    ///
    /// [`GlobError`] if a glob in `settings` is invalid, or could not match what it names.
    pub fn new(settings: &DenySettings, roots: &[RootPolicy]) -> Result<Self, GlobError> {
        let mut rules = DenyRule::build_defaults(settings)?;
        let build_root = |root: &RootPolicy| {
            let name = FoldedPath::new(&root.directory_name);
            let is_protected = rules
                .iter()
                .any(|rule| rule.continues_beneath(&name) || rule.covers_descendants(&name));
            Root {
                is_writable: root.is_writable,
                reserved_paths: ReservedPaths::new(&root.reserved_paths),
                protected_name: is_protected.then(|| name.into_owned()),
                link_aliases: Vec::new(),
            }
        };
        let roots = roots.iter().map(build_root).collect();
        for custom_rule in &settings.rules {
            rules.push(DenyRule::from_custom(custom_rule)?);
        }
        let has_custom_globs = !settings.rules.is_empty() || !settings.allow.patterns().is_empty();
        Ok(Self { rules: rules.into(), roots, has_custom_globs, is_suspended: false })
    }

    /// Returns a policy that denies every path, for as long as the user's rules are unknown.
    #[must_use]
    pub fn to_suspended(&self) -> Self {
        Self { is_suspended: true, ..self.clone() }
    }

    /// Returns whether a rule applies to the symlink at `path`, or to a path through it.
    pub fn protects_link(&self, path: &RootPath) -> bool {
        let location = self.locate(path);
        self.rules.iter().any(|rule| location.matches(rule) || location.leads_to(rule))
    }

    /// Returns this policy, with the rules of each of `links` extended to its targets.
    #[must_use]
    pub fn with_links(&self, links: &[ProtectedLink]) -> Self {
        let mut policy = self.clone();
        for link in links {
            let location = self.locate(&link.path);
            for target in link.targets.iter().chain([&link.path]) {
                let path = FoldedPath::new(target.as_str()).into_owned();
                let aliases = location
                    .names()
                    .map(|name| Alias { path: path.clone(), name: name.clone().into_owned() });
                policy.roots[target.root_index()].link_aliases.extend(aliases);
            }
        }
        policy
    }

    /// Returns true only if both protect the same paths. Rules that were loaded anew count as different.
    pub fn protects_same_paths(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.rules, &other.rules) && self.roots == other.roots
    }

    /// Returns the deny rules in force. Several entries may share a name.
    pub fn rules(&self) -> &[DenyRule] {
        &self.rules
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.is_suspended
    }

    /// Folds `path` once, for any number of queries.
    pub(crate) fn locate<'a>(&'a self, path: &'a RootPath) -> Location<'a> {
        let root = &self.roots[path.root_index()];
        let path = FoldedPath::new(path.as_str());
        let mut aliases = Vec::from_iter(root.protected_name.iter().map(|name| name.join(&path)));
        for alias in &root.link_aliases {
            if let Some(relative_path) = strip_directory(alias.path.as_str(), path.as_str()) {
                aliases.push(alias.name.join(&FoldedPath::new(relative_path)));
            }
        }
        Location { policy: self, root, path, aliases, is_ordinary: OnceCell::new() }
    }
}

/// A path, as the policy sees it.
pub(crate) struct Location<'a> {
    policy: &'a Policy,
    root: &'a Root,
    path: FoldedPath<'a>,
    /// The path with the root's own name, and through each protected link.
    aliases: Vec<FoldedPath<'a>>,
    is_ordinary: OnceCell<bool>,
}

impl<'a> Location<'a> {
    pub(crate) fn is_writable(&self) -> bool {
        self.root.is_writable
    }

    pub(crate) fn is_reserved(&self) -> bool {
        self.root.reserved_paths.contains(&self.path)
    }

    pub(crate) fn contains_reserved_path(&self) -> bool {
        self.root.reserved_paths.has_any_beneath(&self.path)
    }

    /// Returns the name of a protected link that is at or beneath this path, or leads there.
    pub(crate) fn find_dependent_link(&self) -> Option<&'a str> {
        let is_beneath =
            |path: &FoldedPath| strip_directory(self.path.as_str(), path.as_str()).is_some();
        let alias = self.root.link_aliases.iter().find(|alias| is_beneath(&alias.path))?;
        Some(alias.name.as_str())
    }

    /// Returns whether `rule` names this path, whatever is there.
    pub(crate) fn matches(&self, rule: &DenyRule) -> bool {
        self.may_concern(rule)
            && self.names().any(|name| rule.matches(name))
            && !rule.is_lifted_for(&self.path)
    }

    /// Returns whether `rule` would protect `entry` at this path. Reads its content only if that decides.
    pub(crate) fn protects(&self, rule: &DenyRule, entry: Target) -> bool {
        let is_public = || match entry.kind {
            Some(FileKind::Directory) => true,
            _ => entry.content.is_some_and(|content| content.is_public()),
        };
        self.matches(rule) && !(rule.exempts_public_content() && is_public())
    }

    /// Returns whether `rule` names this path as a directory, in order to match beneath it.
    pub(crate) fn leads_to(&self, rule: &DenyRule) -> bool {
        self.may_concern(rule) && self.names().any(|name| rule.continues_beneath(name))
    }

    /// Returns whether `rule` is built in, and matches everything beneath this path.
    pub(crate) fn covers_descendants(&self, rule: &DenyRule) -> bool {
        !rule.is_lifted_for(&self.path) && self.names().any(|name| rule.covers_descendants(name))
    }

    /// Returns the first rule that denies `right` on `entry` here.
    pub(crate) fn find_denying_rule(&self, right: Right, entry: Target) -> Option<&'a DenyRule> {
        self.policy.rules.iter().find(|rule| rule.denies(right) && self.protects(rule, entry))
    }

    /// Returns whether the rules that apply to a descendant can depend on this directory's path.
    pub(crate) fn may_affect_descendants(&self) -> bool {
        self.policy.has_custom_globs
            || !self.aliases.is_empty()
            || self.policy.rules.iter().any(|rule| self.matches(rule) || self.leads_to(rule))
    }

    fn may_concern(&self, rule: &DenyRule) -> bool {
        !rule.is_built_in() || !self.is_ordinary.get_or_init(|| self.names().all(is_ordinary_path))
    }

    fn names(&self) -> impl Iterator<Item = &FoldedPath<'a>> {
        std::iter::once(&self.path).chain(&self.aliases)
    }
}
