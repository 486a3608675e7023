//! The last accepted manifest of each plugin file, against which its replacement is checked.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::grants::Version;
use crate::{PendingReason, RightSet};

/// The contents of `known-plugins.toml`, which the server writes.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KnownPlugins {
    version: Version,
    /// By file name.
    #[serde(default)]
    files: BTreeMap<String, PluginManifest>,
}

/// What a plugin declares about itself.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginManifest {
    pub tool_name: String,
    pub requested_rights: RightSet,
}

impl KnownPlugins {
    /// Returns why the plugin `file_name` needs a grant even if it only reads, or `None` if it is
    /// new or gains nothing over its predecessors. `is_restricted` returns whether the user has
    /// revoked, narrowed or disabled a tool name.
    pub fn check_replacement(
        &self,
        file_name: &str,
        manifest: &PluginManifest,
        is_restricted: impl Fn(&str) -> bool,
    ) -> Option<PendingReason> {
        for predecessor in self.list_predecessors(file_name, manifest) {
            if predecessor.tool_name != manifest.tool_name && is_restricted(&predecessor.tool_name)
            {
                return Some(PendingReason::ReplacesRestrictedTool);
            }
            if !predecessor.requested_rights.includes(&manifest.requested_rights) {
                return Some(PendingReason::RightsWidened);
            }
        }
        None
    }

    /// Records a plugin. It replaces its predecessors only if it `is_accepted`, so that a pending
    /// plugin stays pending.
    pub fn record(&mut self, file_name: &str, manifest: PluginManifest, is_accepted: bool) {
        if is_accepted || self.list_predecessors(file_name, &manifest).next().is_none() {
            self.forget(&manifest.tool_name);
            self.files.insert(file_name.into(), manifest);
        }
    }

    /// Removes the records of `tool_name`, so that the next plugin with its file name counts as new.
    pub fn forget(&mut self, tool_name: &str) {
        self.files.retain(|_, known| known.tool_name != tool_name);
    }

    /// Yields the plugins that had the same file name or the same tool name.
    fn list_predecessors(
        &self,
        file_name: &str,
        manifest: &PluginManifest,
    ) -> impl Iterator<Item = &PluginManifest> {
        self.files.iter().filter_map(move |(known_file_name, known)| {
            let is_same_file = known_file_name.eq_ignore_ascii_case(file_name);
            (is_same_file || known.tool_name == manifest.tool_name).then_some(known)
        })
    }
}
