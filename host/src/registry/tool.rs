//! A component combined with the settings: its status, effective rights and limits.

use std::fmt;
use std::sync::Arc;

use file_manager_policy::{Authorizer, EffectiveRights, GrantStatus, PendingReason};

use super::component::ToolComponent;
use crate::config::{Limits, Settings, ToolSettings};
use crate::roots::Roots;

/// Without the version, so that it matches every one.
const CHANGES_INTERFACE: &str = "file-manager:changes/changes";

#[derive(Clone)]
pub struct Tool {
    pub component: Arc<ToolComponent>,
    pub status: ToolStatus,
    /// For a tool that is pending a grant, the rights that a full grant would give it.
    pub authorizer: Arc<Authorizer>,
    pub limits: Limits,
    pub settings: ToolSettings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolStatus {
    Enabled,
    PendingGrant {
        reason: PendingReason,
    },
    Disabled,
    /// `[plugins] allowed_sha256` lacks its digest. No grant changes that.
    DigestNotAllowed,
    /// The tool has a write right, and no root is writable.
    ReadOnlyServer,
}

impl Tool {
    pub(super) fn new(
        component: Arc<ToolComponent>,
        settings: &Settings,
        built_ins: &[Arc<ToolComponent>],
        roots: &Roots,
    ) -> Self {
        let config = &settings.config;
        let name = &component.manifest.name;
        let grant_status = get_grant_status(&component, settings);
        let granted_rights = match grant_status {
            GrantStatus::Allowed { bound } => bound,
            GrantStatus::Pending(_) => None,
        };
        let upper_bounds = granted_rights.into_iter().chain(config.list_right_bounds(name));
        let rights = EffectiveRights::intersect(&component.manifest.requested_rights, upper_bounds);

        // Disabling a built-in tool frees its name, so that setting does not apply to a plugin
        // that replaces it.
        let replaces_built_in = !component.is_built_in()
            && built_ins.iter().any(|built_in| built_in.manifest.name == *name);
        let status = if !component.is_allowed_by(config) {
            ToolStatus::DigestNotAllowed
        } else if !config.is_tool_enabled(name) && !replaces_built_in {
            ToolStatus::Disabled
        } else if let GrantStatus::Pending(reason) = grant_status {
            ToolStatus::PendingGrant { reason }
        } else {
            ToolStatus::Enabled
        };
        let authorizer = Arc::new(Authorizer::new(rights, settings.policy.clone()));
        let tool = Self {
            limits: config.get_tool_limits(name),
            settings: config.tools.get(name).map_or_default(|tool| tool.settings.clone()),
            component,
            status,
            authorizer,
        };
        tool.restrict_to_server(!roots.is_empty() && !roots.any_writable())
    }

    /// Returns the tool with the status that it has on a server that `is_read_only`.
    pub fn restrict_to_server(mut self, is_read_only: bool) -> Self {
        if is_read_only && self.is_enabled() && self.authorizer.rights().can_write() {
            self.status = ToolStatus::ReadOnlyServer;
        }
        self
    }

    pub fn name(&self) -> &str {
        &self.component.manifest.name
    }

    pub fn is_enabled(&self) -> bool {
        self.status == ToolStatus::Enabled
    }

    /// Returns the rights in the manifest, before any grant or config restricts them.
    pub fn get_requested_rights(&self) -> EffectiveRights {
        EffectiveRights::from(&self.component.manifest.requested_rights)
    }

    /// Returns the rights that a call would have now, which are none unless the tool is enabled.
    pub fn get_granted_rights(&self) -> EffectiveRights {
        if self.is_enabled() {
            self.authorizer.rights().clone()
        } else {
            EffectiveRights::default()
        }
    }

    pub fn is_built_in(&self) -> bool {
        self.component.is_built_in()
    }
}

fn get_grant_status<'a>(component: &ToolComponent, settings: &'a Settings) -> GrantStatus<'a> {
    if component.is_built_in() {
        return GrantStatus::Allowed { bound: None };
    }
    let Some(grants) = &settings.grants else {
        return GrantStatus::Pending(PendingReason::GrantsUnreadable);
    };
    let manifest = &component.manifest;
    let pinned_json = manifest.to_pinned_json().to_string();
    let status = grants.get_status(
        &manifest.name,
        &component.digest,
        &pinned_json,
        &manifest.requested_rights,
    );
    if !matches!(status, GrantStatus::Allowed { bound: None }) {
        return status;
    }
    if manifest.imports.iter().any(|import| import.interface.starts_with(CHANGES_INTERFACE)) {
        return GrantStatus::Pending(PendingReason::ReadsHistory);
    }
    if settings.config.plugins.require_grant {
        return GrantStatus::Pending(PendingReason::RequiredByConfig);
    }
    // It needs no grant of its own, unless it would escape a bound on the file that it replaces.
    let Some(known_plugins) = &settings.known_plugins else {
        return GrantStatus::Pending(PendingReason::KnownPluginsUnreadable);
    };
    let is_restricted =
        |name: &str| grants.tools.contains_key(name) || settings.config.is_tool_restricted(name);
    let file_name = component.origin.to_string();
    known_plugins
        .check_replacement(&file_name, &component.to_plugin_manifest(), is_restricted)
        .map_or(status, GrantStatus::Pending)
}

/// A predicate that follows the tool's name in a message.
impl fmt::Display for ToolStatus {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Enabled => formatter.write_str("is enabled"),
            Self::PendingGrant { reason } => {
                write!(formatter, "is pending a grant, because {reason}")
            }
            Self::Disabled => formatter.write_str("is disabled in config.toml"),
            Self::DigestNotAllowed => formatter
                .write_str("is blocked, because `allowed_sha256` in the config lacks its digest"),
            Self::ReadOnlyServer => {
                formatter.write_str("modifies files, and this server is read-only")
            }
        }
    }
}
