//! The schema of `config.toml`. The field names are the keys that users write.

mod narrowing;

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use file_manager_policy::{DenySettings, RightSet};
use serde::{Deserialize, Serialize};

use super::limits::{LimitOverrides, Limits, MIB};
use super::plugins::PluginsConfig;
use super::tool_settings::ToolSettings;

const VERSION: u32 = 1;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    version: Option<u32>,
    limits: LimitOverrides,
    pub deny: DenySettings,
    pub history: HistoryConfig,
    pub audit: AuditConfig,
    pub http: HttpConfig,
    pub confinement: ConfinementConfig,
    pub documents: DocumentsConfig,
    pub index: IndexConfig,
    pub extractors: BTreeMap<String, ExtractorConfig>,
    pub tools: BTreeMap<String, ToolConfig>,
    pub plugins: PluginsConfig,
    /// The administrator's config that this one narrows.
    #[serde(skip)]
    upper_bound: Option<Box<Config>>,
    /// The administrator's files that bound this config, outermost first.
    #[serde(skip)]
    pub admin_files: Vec<PathBuf>,
    /// A message for each value that would have widened an administrator's config.
    #[serde(skip)]
    pub ignored_values: Vec<String>,
}

impl Config {
    pub fn parse(text: &str) -> Result<Self> {
        let config: Self = toml::from_str(text)?;
        let version = config.version.unwrap_or(VERSION);
        ensure!(version == VERSION, "unsupported config `version` {version}; expected {VERSION}");
        Ok(config)
    }

    pub fn is_tool_enabled(&self, tool_name: &str) -> bool {
        self.tools.get(tool_name).and_then(|tool| tool.enabled).unwrap_or(true)
    }

    pub fn is_tool_disabled_by_admin(&self, tool_name: &str) -> bool {
        self.upper_bound.as_ref().is_some_and(|config| !config.is_tool_enabled(tool_name))
    }

    pub fn is_extractor_enabled(&self, name: &str) -> bool {
        self.extractors.get(name).and_then(|extractor| extractor.enabled).unwrap_or(true)
    }

    /// Returns whether the config disables the tool or bounds its rights.
    pub fn is_tool_restricted(&self, tool_name: &str) -> bool {
        !self.is_tool_enabled(tool_name) || !self.list_right_bounds(tool_name).is_empty()
    }

    /// Returns the `rights` that the administrator and the user have set for the tool.
    pub fn list_right_bounds(&self, tool_name: &str) -> Vec<&RightSet> {
        let configs = std::iter::successors(Some(self), |config| config.upper_bound.as_deref());
        configs.filter_map(|config| config.tools.get(tool_name)?.rights.as_ref()).collect()
    }

    /// Returns the limits that apply without a per-tool override, or before a tool's name is known.
    pub fn get_global_limits(&self) -> Limits {
        self.compute_limits(None).1
    }

    pub fn get_tool_limits(&self, tool_name: &str) -> Limits {
        self.compute_limits(Some(tool_name)).1
    }

    /// Returns the limits that this file asks for, and those that its upper bound leaves of them.
    fn compute_limits(&self, tool_name: Option<&str>) -> (Limits, Limits) {
        let bound = self.upper_bound.as_ref().map(|config| config.compute_limits(tool_name).1);
        let mut limits = self.limits.apply_to(bound.unwrap_or_default());
        if let Some(tool) = tool_name.and_then(|name| self.tools.get(name)) {
            limits = tool.limits.apply_to(limits);
        }
        (limits, bound.map_or(limits, |bound| limits.cap_at(bound)))
    }

    /// Returns the size limit of a transport message. It is twice the largest argument limit, so
    /// that a call that exceeds the argument limit reaches the dispatcher and gets its error.
    pub fn get_max_message_bytes(&self) -> usize {
        let global_bytes = self.get_global_limits().max_argument_bytes;
        let tool_bytes =
            self.tools.keys().map(|name| self.get_tool_limits(name).max_argument_bytes);
        2 * tool_bytes.fold(global_bytes, u64::max) as usize
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolConfig {
    enabled: Option<bool>,
    /// An upper bound on the tool's rights.
    rights: Option<RightSet>,
    limits: LimitOverrides,
    pub settings: ToolSettings,
    /// Offers the tool although its input schema has a keyword like `oneOf` at the top level.
    pub allow_composed_schema: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExtractorConfig {
    enabled: Option<bool>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DocumentsConfig {
    cache_mib: u32,
}

impl DocumentsConfig {
    pub fn max_cache_bytes(&self) -> u64 {
        u64::from(self.cache_mib) * MIB
    }
}

impl Default for DocumentsConfig {
    fn default() -> Self {
        Self { cache_mib: 512 }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IndexConfig {
    pub enabled: bool,
}

impl Default for IndexConfig {
    fn default() -> Self {
        Self { enabled: true }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HistoryConfig {
    pub days: u32,
    size_mib: u32,
}

impl HistoryConfig {
    pub fn max_bytes(&self) -> u64 {
        u64::from(self.size_mib) * MIB
    }
}

impl Default for HistoryConfig {
    fn default() -> Self {
        Self { days: 30, size_mib: 2048 }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditConfig {
    pub enabled: bool,
    /// `None` keeps a record until the size limit drops it.
    pub days: Option<NonZeroU16>,
    size_mib: u32,
}

impl AuditConfig {
    pub fn max_bytes(&self) -> u64 {
        u64::from(self.size_mib.max(1)) * MIB
    }
}

impl Default for AuditConfig {
    fn default() -> Self {
        Self { enabled: true, days: None, size_mib: 64 }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpConfig {
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConfinementConfig {
    pub landlock: bool,
}

impl Default for ConfinementConfig {
    fn default() -> Self {
        Self { landlock: true }
    }
}
