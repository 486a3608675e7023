//! An immutable snapshot of the tools and extractors, with name conflicts resolved.

use std::fmt;
use std::sync::Arc;

use file_manager_policy::{PluginManifest, Policy};
use serde::Serialize;

use super::ToolOrExtractor;
use super::component::{AnyComponent, ExtractorComponent, Origin, ToolComponent};
use super::error::LoadError;
use super::extractor::Extractor;
use super::loader::{LoadedComponents, MAX_LOAD_ERROR_BYTES, Plugin};
use super::tool::{Tool, ToolStatus};
use crate::config::{Config, Directories, Settings};
use crate::roots::Roots;
use crate::runtime::{DocumentCache, ExtractorSet};
use crate::text;

pub struct Catalog {
    pub config: Arc<Config>,
    pub policy: Arc<Policy>,
    /// Sorted by name. Names are unique.
    pub tools: Vec<Arc<Tool>>,
    /// Sorted by name. Names are unique.
    pub extractors: Vec<Extractor>,
    /// The enabled extractors.
    pub extractor_set: Arc<ExtractorSet>,
    /// Sorted by file name.
    pub load_failures: Vec<LoadFailure>,
    pub(super) is_complete: bool,
    /// Whether no plugin that is yet to be loaded can change what a file is extracted with.
    pub(super) has_all_extractors: bool,
}

/// A plugin that is not loaded. The serialized keys are part of `inspect --json`.
#[derive(Serialize)]
pub struct LoadFailure {
    pub file: String,
    pub reason: String,
}

/// What to remember of a plugin, in order to check the file that replaces it.
pub(super) struct PluginRecord {
    pub file_name: String,
    pub manifest: PluginManifest,
    /// Whether it may run, or the user has made a decision under its name.
    pub is_accepted: bool,
}

impl LoadFailure {
    fn new(plugin: &Plugin, error: &LoadError) -> Self {
        Self {
            file: Origin::File(plugin.path.clone()).to_string(),
            reason: text::truncate(&error.to_string(), MAX_LOAD_ERROR_BYTES).into(),
        }
    }
}

impl fmt::Display for LoadFailure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} is not loaded: {}.", self.file, self.reason)
    }
}

impl Catalog {
    pub(super) fn new(
        settings: &Settings,
        components: &LoadedComponents,
        roots: &Roots,
        directories: &Directories,
    ) -> Self {
        let build_tool = |component: &Arc<ToolComponent>| {
            Arc::new(Tool::new(component.clone(), settings, &components.built_ins, roots))
        };
        let mut tools: Vec<_> = components.built_ins.iter().map(build_tool).collect();
        let build_extractor =
            |component: &Arc<ExtractorComponent>| Extractor::new(component.clone(), settings);
        let mut extractors: Vec<_> =
            components.built_in_extractors.iter().map(build_extractor).collect();
        let mut load_failures = Vec::new();

        // The first plugin with a name gets it: the granted one, and otherwise the oldest.
        let (granted, ungranted): (Vec<_>, Vec<_>) =
            components.plugins.iter().partition(|plugin| is_granted(plugin, settings));
        for plugin in granted.into_iter().chain(ungranted) {
            let result = match &plugin.result {
                Ok(AnyComponent::Tool(component)) => {
                    check_input_schema(component, &settings.config)
                        .and_then(|()| check_name(&component.manifest.name, &[], &extractors))
                        .and_then(|()| insert_tool(&mut tools, build_tool(component)))
                }
                Ok(AnyComponent::Extractor(component)) => {
                    check_name(&component.manifest.name, &tools, &extractors)
                        .map(|()| extractors.push(build_extractor(component)))
                }
                Err(error) => {
                    load_failures.push(LoadFailure::new(plugin, error));
                    continue;
                }
            };
            if let Err(error) = result {
                load_failures.push(LoadFailure::new(plugin, &error));
            }
        }
        extractors.sort_by(|left, right| left.name().cmp(right.name()));
        tools.sort_by(|left, right| left.name().cmp(right.name()));
        load_failures.sort_by(|left, right| left.file.cmp(&right.file));
        Self {
            config: settings.config.clone(),
            policy: settings.policy.clone(),
            tools,
            extractor_set: build_extractor_set(&extractors, &settings.config, directories).into(),
            extractors,
            load_failures,
            has_all_extractors: components.is_complete
                || has_granted_extractors(components, settings),
            is_complete: components.is_complete,
        }
    }

    pub fn find_tool(&self, name: &str) -> Option<Arc<Tool>> {
        let index = self.tools.binary_search_by(|tool| tool.name().cmp(name)).ok()?;
        Some(self.tools[index].clone())
    }

    pub fn find_extractor(&self, name: &str) -> Option<&Extractor> {
        self.extractors.iter().find(|extractor| extractor.name() == name)
    }

    /// Fails if a built-in component would keep the name of `plugin`, were that installed.
    pub fn check_installable(&self, plugin: &ToolOrExtractor) -> Result<(), LoadError> {
        let mut tools = self.tools.clone();
        tools.retain(|tool| tool.is_built_in());
        let mut extractors = self.extractors.clone();
        extractors.retain(|extractor| extractor.component.is_built_in());
        match plugin {
            ToolOrExtractor::Tool(tool) => {
                check_name(tool.name(), &[], &extractors)?;
                insert_tool(&mut tools, tool.clone())
            }
            ToolOrExtractor::Extractor(extractor) => {
                check_name(extractor.name(), &tools, &extractors)
            }
        }
    }

    pub fn enabled_tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().map(Arc::as_ref).filter(|tool| tool.is_enabled())
    }

    pub(super) fn list_plugin_records(&self, settings: &Settings) -> Vec<PluginRecord> {
        let has_decision =
            |name| settings.grants.as_ref().is_some_and(|grants| grants.tools.contains_key(name));
        let plugins = self.tools.iter().filter(|tool| !tool.is_built_in());
        plugins
            .map(|tool| PluginRecord {
                file_name: tool.component.origin.to_string(),
                manifest: tool.component.to_plugin_manifest(),
                is_accepted: tool.is_enabled() || has_decision(tool.name()),
            })
            .collect()
    }

    /// Returns one escaped line for each condition that needs the operator's attention.
    pub fn list_warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> = self.load_failures.iter().map(ToString::to_string).collect();
        let tools = self.tools.iter().map(|tool| (tool.name(), tool.status));
        let extractors =
            self.extractors.iter().map(|extractor| (extractor.name(), extractor.status));
        for (name, status) in tools.chain(extractors) {
            if let ToolStatus::PendingGrant { .. } = status {
                warnings.push(format!("{name} {status}. Run: file-manager-mcp grant {name}"));
            } else if status == ToolStatus::DigestNotAllowed {
                warnings.push(format!("{name} {status}."));
            }
        }
        warnings.extend(self.list_unmatched_config());
        warnings.extend_from_slice(&self.config.ignored_values);
        warnings.iter().map(|warning| text::escape_line(warning).into()).collect()
    }

    /// Returns a message for each table of the config that names no tool or extractor.
    pub fn list_unmatched_config(&self) -> Vec<String> {
        let format_message = |name, kind| {
            format!("config.toml has settings for {name}, but there is no such {kind}.")
        };
        let extractors =
            self.config.extractors.keys().filter(|name| self.find_extractor(name).is_none());
        let tools = self.config.tools.keys().filter(|name| self.find_tool(name).is_none());
        let extractors = extractors.map(|name| format_message(name, "extractor"));
        extractors.chain(tools.map(|name| format_message(name, "tool"))).collect()
    }
}

/// One schema that a model API rejects would fail every request of the client, for all tools.
pub(super) fn check_input_schema(
    component: &ToolComponent,
    config: &Config,
) -> Result<(), LoadError> {
    let name = &component.manifest.name;
    let is_allowed = config.tools.get(name).is_some_and(|tool| tool.allow_composed_schema);
    match component.manifest.input_schema.find_composition_keyword() {
        Some(keyword) if !is_allowed => {
            Err(LoadError::ComposedSchema { name: name.clone(), keyword })
        }
        _ => Ok(()),
    }
}

/// Adds a plugin's tool. It may replace a disabled built-in tool, and no other.
fn insert_tool(tools: &mut Vec<Arc<Tool>>, tool: Arc<Tool>) -> Result<(), LoadError> {
    let Some(existing) = tools.iter_mut().find(|existing| existing.name() == tool.name()) else {
        tools.push(tool);
        return Ok(());
    };
    let name = tool.name().to_owned();
    if !existing.is_built_in() {
        return Err(LoadError::NameTakenByPlugin {
            name,
            file_name: existing.component.origin.to_string(),
        });
    }
    if existing.status != ToolStatus::Disabled {
        return Err(LoadError::NameTakenByBuiltIn { name });
    }
    *existing = tool;
    Ok(())
}

fn is_granted(plugin: &Plugin, settings: &Settings) -> bool {
    let Ok(component) = &plugin.result else { return false };
    let Some(grants) = &settings.grants else { return false };
    grants.is_granted(component.name(), component.digest())
}

/// Tools and extractors share one namespace, because a grant names either.
fn check_name(name: &str, tools: &[Arc<Tool>], extractors: &[Extractor]) -> Result<(), LoadError> {
    let tools = tools.iter().map(|tool| (tool.name(), &tool.component.origin));
    let extractors =
        extractors.iter().map(|extractor| (extractor.name(), &extractor.component.origin));
    let Some((_, origin)) = tools.chain(extractors).find(|(existing, _)| *existing == name) else {
        return Ok(());
    };
    let name = name.into();
    Err(match origin {
        Origin::BuiltIn(_) => LoadError::NameReserved { name },
        Origin::File(_) => LoadError::NameTakenByPlugin { name, file_name: origin.to_string() },
    })
}

/// A drop-in precedes the built-in extractors, since the user has granted it its formats.
fn build_extractor_set(
    extractors: &[Extractor],
    config: &Config,
    directories: &Directories,
) -> ExtractorSet {
    let enabled = extractors.iter().filter(|extractor| extractor.is_enabled());
    let mut extractors: Vec<_> = enabled.map(Extractor::to_available).collect();
    extractors.sort_by_key(|extractor| extractor.is_built_in);
    let directory = directories.document_cache_directory();
    let cache = DocumentCache { directory, max_bytes: config.documents.max_cache_bytes() };
    ExtractorSet { extractors, cache }
}

fn has_granted_extractors(components: &LoadedComponents, settings: &Settings) -> bool {
    let is_loaded = |digest: &str| {
        let mut loaded = components.plugins.iter().flat_map(|plugin| &plugin.result);
        loaded.any(|component| component.digest() == digest)
    };
    settings.grants.as_ref().is_none_or(|grants| grants.list_extractor_digests().all(is_loaded))
}
