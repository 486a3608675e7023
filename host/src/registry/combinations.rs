//! Finds the ways in which a model can get around the narrowing of one tool by using others.
//!
//! Globs are compared by their literal prefixes, so a combination that is reported may be harmless.

use std::fmt;

use file_manager_policy::{EffectiveRights, Right};
use serde::Serialize;

use super::tool::{Tool, ToolStatus};

/// The rights that act on a file that exists, wherever it came from.
const SCOPED_RIGHTS: [Right; 3] = [Right::Read, Right::Modify, Right::Delete];

/// The serialized keys are part of `inspect --json`.
#[derive(Serialize)]
pub struct Combination<'a> {
    /// The narrowed tool.
    pub name: &'a str,
    right: Right,
    /// Where it has `right`. `None` if it is disabled.
    scope: Option<String>,
    /// The tools that can move a file from outside `scope` into it.
    moved_in_by: Vec<&'a str>,
    /// The tools that can read a file outside `scope`, and create one inside.
    copied_in_by: Vec<&'a str>,
    /// The tools that have `right` outside `scope` themselves.
    exceeded_by: Vec<&'a str>,
}

pub fn list_combinations(tools: &[Tool]) -> Vec<Combination<'_>> {
    let mut combinations = Vec::new();
    for tool in tools {
        let rights = tool.get_granted_rights();
        for right in Right::ALL.into_iter().filter(|&right| is_narrowed(tool, right)) {
            let list_others = |predicate: &dyn Fn(&EffectiveRights) -> bool| {
                let others =
                    tools.iter().filter(|other| other.is_enabled() && other.name() != tool.name());
                others
                    .filter(|other| predicate(other.authorizer.rights()))
                    .map(Tool::name)
                    .collect()
            };
            let can_transfer = |other: &EffectiveRights, source_right, destination_right| {
                other.may_exceed(source_right, &rights, right)
                    && other.may_overlap(destination_right, &rights, right)
            };
            let is_scoped = SCOPED_RIGHTS.contains(&right);
            let combination = Combination {
                name: tool.name(),
                right,
                scope: rights.format_scope(right),
                moved_in_by: list_others(&|other| {
                    is_scoped && can_transfer(other, Right::Move, Right::Move)
                }),
                copied_in_by: list_others(&|other| {
                    right == Right::Read && can_transfer(other, Right::Read, Right::Create)
                }),
                exceeded_by: list_others(&|other| other.may_exceed(right, &rights, right)),
            };
            if combination.has_routes() {
                combinations.push(combination);
            }
        }
    }
    combinations
}

/// Returns whether someone may rely on the limits of the tool's `right`: it has that right on only
/// some paths, or it was disabled and would have destroyed data with it. The globs that a built-in
/// tool requests are no such promise.
fn is_narrowed(tool: &Tool, right: Right) -> bool {
    let requested = tool.get_requested_rights();
    if tool.status == ToolStatus::Disabled {
        return requested.contains(right) && right.is_write() && right != Right::Create;
    }
    let granted = tool.get_granted_rights();
    let has_scope = granted.contains(right) && !granted.covers_all_paths(right);
    has_scope && (!tool.is_built_in() || requested.may_exceed(right, &granted, right))
}

impl Combination<'_> {
    /// Keeps the routes through the tool `name`. Returns `None` if there are none.
    pub fn select_routes_through(mut self, name: &str) -> Option<Self> {
        for names in [&mut self.moved_in_by, &mut self.copied_in_by, &mut self.exceeded_by] {
            names.retain(|other| *other == name);
        }
        self.has_routes().then_some(self)
    }

    fn has_routes(&self) -> bool {
        self.list_routes().next().is_some()
    }

    fn list_routes(&self) -> impl Iterator<Item = (&'static str, String)> {
        let routes = [
            ("can move a file there", &self.moved_in_by),
            ("can copy a file there", &self.copied_in_by),
            (if self.scope.is_some() { "can do so elsewhere" } else { "can" }, &self.exceeded_by),
        ];
        routes
            .into_iter()
            .filter(|(_, names)| !names.is_empty())
            .map(|(route, names)| (route, names.join(", ")))
    }
}

impl fmt::Display for Combination<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { name, right, .. } = self;
        let routes =
            Vec::from_iter(self.list_routes().map(|(route, names)| format!("{names} {route}")));
        match &self.scope {
            Some(scope) => write!(formatter, "{name} may {right} only {scope}")?,
            None => write!(formatter, "{name} may not {right}")?,
        }
        write!(formatter, ", but {}.", routes.join("; "))
    }
}
