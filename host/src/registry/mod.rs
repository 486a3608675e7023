//! Finds, compiles, caches and describes components.
//!
//! `built_in` lists the embedded components, and the `loader` turns each file in `plugins/` into a
//! [`Component`], from the `cache` if possible. A [`Catalog`] combines those with the config and the
//! grants to determine the status of each [`Tool`] and [`Extractor`]. The [`Registry`] publishes the
//! latest catalog; a call in progress keeps the tool that it started with.

mod built_in;
mod cache;
mod catalog;
mod combinations;
mod compiler;
mod component;
mod error;
mod extractor;
mod extractor_manifest;
mod loader;
mod manifest;
mod plugin_scanner;
mod progress;
mod references;
mod schema;
mod tool;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::cache::compute_digest;
pub use self::catalog::{Catalog, LoadFailure};
pub use self::combinations::list_combinations;
pub use self::compiler::{compile_built_ins, compile_built_ins_in_turn, run_compiler_process};
use self::component::AnyComponent;
pub use self::component::{Component, Origin, ToolComponent};
pub use self::error::LoadError;
pub use self::extractor::Extractor;
pub use self::extractor_manifest::get_kind_name;
use self::loader::{LoadedComponents, Loader};
pub use self::manifest::{MAX_NAME_BYTES, Manifest};
pub use self::schema::{GLOB_KEYWORD, PATH_KEYWORD, QUANTITY_KEYWORD, Schema};
pub use self::tool::{Tool, ToolStatus};
use crate::audit::{AuditLog, SetupAuditor};
use crate::config::{self, Directories, Settings};
use crate::roots::Roots;
use crate::runtime::{ExtractorSet, ExtractorSource};
use crate::{process, runtime};

pub struct Registry {
    directories: Directories,
    roots: Arc<Roots>,
    loader: Loader,
    inputs: Mutex<CatalogInputs>,
    catalog: watch::Sender<Arc<Catalog>>,
}

pub enum ToolOrExtractor {
    Tool(Arc<Tool>),
    Extractor(Extractor),
}

impl ToolOrExtractor {
    pub fn get_origin_and_digest(&self) -> (&Origin, &str) {
        match self {
            Self::Tool(tool) => (&tool.component.origin, &tool.component.digest),
            Self::Extractor(Extractor { component, .. }) => (&component.origin, &component.digest),
        }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Tool(tool) => tool.name(),
            Self::Extractor(extractor) => extractor.name(),
        }
    }

    pub fn get_status(&self) -> ToolStatus {
        match self {
            Self::Tool(tool) => tool.status,
            Self::Extractor(extractor) => extractor.status,
        }
    }

    /// Returns the part of the manifest that a grant pins.
    pub fn to_pinned_json(&self) -> serde_json::Value {
        match self {
            Self::Tool(tool) => tool.component.manifest.to_pinned_json(),
            Self::Extractor(extractor) => extractor.component.manifest.to_pinned_json(),
        }
    }
}

struct CatalogInputs {
    settings: Settings,
    components: LoadedComponents,
}

impl Registry {
    /// Loads the settings. The catalog is empty until loading is started.
    pub fn new(directories: Directories, roots: Arc<Roots>) -> Result<Arc<Self>> {
        let settings = Settings::load(&directories, &roots)?;
        let components = LoadedComponents::default();
        let catalog = Catalog::new(&settings, &components, &roots, &directories);
        let catalog = watch::Sender::new(Arc::new(catalog));
        let loader = Loader::new(&directories, tokio::runtime::Handle::current());
        let inputs = Mutex::new(CatalogInputs { settings, components });
        Ok(Arc::new(Self { directories, roots, loader, inputs, catalog }))
    }

    /// Loads the tools once, on a background thread.
    pub fn start_loading(self: &Arc<Self>) {
        let registry = self.clone();
        thread::spawn(move || registry.load_all());
        // In parallel, because a command usually runs a tool next.
        thread::spawn(runtime::initialize_engine);
    }

    /// Loads the tools on a background thread, and reloads after every change to the plugins, the
    /// config or the grants. Also compiles the built-in components that are not cached.
    pub fn start_watching(self: &Arc<Self>) {
        let registry = self.clone();
        thread::spawn(move || {
            registry.load_all();
            registry.compile_in_background();
            let audit_config = registry.catalog().config.audit;
            AuditLog::new(registry.directories.audit_directory()).expire_records(audit_config);
            let mut logged_warnings = Vec::new();
            config::watch_for_changes(&registry.directories, || {
                registry.reload_stale_settings();
                registry.audit_setup_changes();
                registry.load_plugins();
                let warnings = registry.catalog().list_warnings();
                for warning in &warnings {
                    if !logged_warnings.contains(warning) {
                        tracing::warn!("{warning}");
                    }
                }
                logged_warnings = warnings;
            });
        });
    }

    fn load_all(&self) {
        // First, because a command can exit as soon as a tool is published.
        self.audit_setup_changes();
        let tools = built_in::load_built_in_tools(&self.loader.cache);
        let extractors = built_in::load_built_in_extractors(&self.loader.cache);
        self.update_catalog(|inputs| {
            inputs.components.built_ins = tools;
            inputs.components.built_in_extractors = extractors;
        });
        self.load_plugins();
    }

    fn audit_setup_changes(&self) {
        SetupAuditor::new(&self.directories, self.catalog().config.audit).record_external_changes();
    }

    fn compile_in_background(self: &Arc<Self>) {
        let registry = self.clone();
        compiler::start_background_compiler(self.loader.cache.clone(), move || {
            let plugins = registry.inputs.lock().components.plugins.clone();
            registry.loader.remove_expired_cache_entries(&plugins);
        });
    }

    /// Publishes each plugin as soon as it is compiled, so that a slow one delays no other.
    fn load_plugins(&self) {
        let config = self.catalog().config.clone();
        let previous = self.inputs.lock().components.plugins.clone();
        // The settings are checked after each scan, so that a symlinked plugin is never published
        // before its target is a reserved path.
        let plugins = self.loader.load_plugins(&config, &previous, |partial| {
            self.reload_stale_settings();
            self.update_catalog(|inputs| inputs.components.plugins = partial.to_vec());
        });
        self.reload_stale_settings();
        self.update_catalog(|inputs| {
            inputs.components.plugins = plugins;
            inputs.components.is_complete = true;
        });
        process::release_free_memory();
    }

    /// Loads a component that is not installed, with the status that it would have if it were.
    pub async fn load_uninstalled(self: &Arc<Self>, path: &Path) -> Result<ToolOrExtractor> {
        let registry = self.clone();
        let path = path.to_owned();
        let load = move || registry.loader.load_file(&path, &registry.catalog().config);
        let component = tokio::task::spawn_blocking(load).await??;
        let inputs = self.inputs.lock();
        let CatalogInputs { settings, components } = &*inputs;
        match component {
            AnyComponent::Tool(component) => {
                catalog::check_input_schema(&component, &settings.config)?;
                let tool = Tool::new(component, settings, &components.built_ins, &self.roots);
                Ok(ToolOrExtractor::Tool(tool.into()))
            }
            AnyComponent::Extractor(component) => {
                Ok(ToolOrExtractor::Extractor(Extractor::new(component, settings)))
            }
        }
    }

    /// Publishes while holding the lock, so that catalogs appear in the order of their inputs.
    fn update_catalog(&self, update: impl FnOnce(&mut CatalogInputs)) {
        let mut inputs = self.inputs.lock();
        update(&mut inputs);
        let catalog =
            Catalog::new(&inputs.settings, &inputs.components, &self.roots, &self.directories);
        let plugins = catalog.list_plugin_records(&inputs.settings);
        inputs.settings.record_plugins(&self.directories, |known_plugins| {
            for plugin in &plugins {
                known_plugins.record(
                    &plugin.file_name,
                    plugin.manifest.clone(),
                    plugin.is_accepted,
                );
            }
        });
        self.catalog.send_replace(Arc::new(catalog));
    }

    /// Returns every plugin file that declares `name`, including those that lost it to another.
    pub fn list_files_declaring(&self, name: &str) -> Vec<PathBuf> {
        let mut plugins = self.inputs.lock().components.plugins.clone();
        plugins.retain(|plugin| {
            plugin.result.as_ref().is_ok_and(|component| component.name() == name)
        });
        plugins.into_iter().map(|plugin| plugin.path).collect()
    }

    pub fn directories(&self) -> &Directories {
        &self.directories
    }

    /// Returns the latest catalog, which is partial until the initial load completes.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Catalog>> {
        self.catalog.subscribe()
    }

    /// Waits until every component that existed at startup has been loaded.
    pub async fn wait_until_loaded(&self) -> Arc<Catalog> {
        self.wait_until(|catalog| catalog.is_complete).await
    }

    /// Waits until the tool `name` is enabled or the initial load completes, and looks it up.
    pub async fn find_tool(&self, name: &str) -> Option<Arc<Tool>> {
        let is_enabled =
            |catalog: &Catalog| catalog.find_tool(name).is_some_and(|tool| tool.is_enabled());
        let is_ready = |catalog: &Catalog| is_enabled(catalog) && catalog.has_all_extractors;
        let catalog = self.wait_until(|catalog| catalog.is_complete || is_ready(catalog)).await;
        let tool = catalog.find_tool(name)?;
        if tool.is_built_in() {
            return Some(tool);
        }
        // A revocation must take effect even if the watcher has not reported it yet.
        self.reload_stale_settings();
        self.catalog().find_tool(name)
    }

    /// Waits until the built-in extractors and those that the user has granted are loaded.
    pub async fn wait_for_extractors(&self) {
        self.wait_until(|catalog| !catalog.tools.is_empty() && catalog.has_all_extractors).await;
    }

    async fn wait_until(&self, predicate: impl Fn(&Catalog) -> bool) -> Arc<Catalog> {
        let mut receiver = self.subscribe();
        let catalog = receiver.wait_for(|catalog| predicate(catalog)).await;
        catalog.expect("the registry owns the sender").clone()
    }
}

impl ExtractorSource for Registry {
    fn get_extractors(&self) -> Arc<ExtractorSet> {
        self.catalog.borrow().extractor_set.clone()
    }

    fn reload_stale_settings(&self) {
        let is_stale = self.inputs.lock().settings.is_stale(&self.directories);
        if is_stale {
            self.update_catalog(|inputs| inputs.settings.reload(&self.directories, &self.roots));
            self.audit_setup_changes();
        }
    }
}
