//! Compiles and describes the plugins.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::built_in::list_built_in_code;
use super::cache::{Cache, EntryKind, compute_digest};
use super::component::{AnyComponent, Component, ExtractorComponent, Origin, ToolComponent};
use super::error::LoadError;
use super::extractor_manifest::ExtractorManifest;
use super::manifest::Manifest;
use super::plugin_scanner::scan_plugins;
use super::progress::show_compiling;
use crate::config::{Config, Directories, FileStamp, Limits, ToolSettings};
use crate::deadline::Deadline;
use crate::guard::{CallContext, Guard};
use crate::runtime::{
    CompiledComponent, ExecutionError, Import, Instance, InstanceSlot, Invocation, Link,
    LinkedComponent, LinkedExtractor, describe_extractor,
};
use crate::text;

/// Shorter than the timeout of a call, because the first `tools/list` waits for every `describe`.
const DESCRIBE_TIMEOUT_SECONDS: u64 = 5;

/// An error message can quote a component's own text, so its length is bounded.
pub(super) const MAX_LOAD_ERROR_BYTES: usize = 2000;

type PluginResult = Result<AnyComponent, Arc<LoadError>>;

#[derive(Default)]
pub(super) struct LoadedComponents {
    pub built_ins: Vec<Arc<ToolComponent>>,
    pub built_in_extractors: Vec<Arc<ExtractorComponent>>,
    pub plugins: Vec<Plugin>,
    /// Whether the initial load has finished.
    pub is_complete: bool,
}

/// A file in the plugin directory, and the result of loading it.
#[derive(Clone)]
pub(super) struct Plugin {
    pub path: PathBuf,
    pub result: PluginResult,
    /// The version of the file that `result` is for. `None` makes the next scan retry the file.
    cache_key: Option<String>,
}

/// A plugin that has to be compiled.
struct PendingPlugin {
    index: usize,
    size: u64,
    cache_key: String,
}

pub(super) struct Loader {
    pub cache: Cache,
    directories: Directories,
    executor: Handle,
}

impl Loader {
    pub fn new(directories: &Directories, executor: Handle) -> Self {
        let cache = Cache::new(directories.cache_directory().into());
        Self { cache, directories: directories.clone(), executor }
    }

    /// Scans the plugin directory, reusing the unchanged results in `previous`.
    /// Calls `publish_partial` with the current results before each compilation.
    pub fn load_plugins(
        &self,
        config: &Config,
        previous: &[Plugin],
        publish_partial: impl Fn(&[Plugin]),
    ) -> Vec<Plugin> {
        let limits = config.get_global_limits();
        let mut plugins = Vec::new();
        let mut pending = Vec::new();
        for file in scan_plugins(&self.directories) {
            let cache_key = file.compute_cache_key(&limits);
            let previous_version = previous.iter().find(|plugin| plugin.path == file.path);
            if let Some(plugin) = self.reuse_plugin(&file.path, &cache_key, previous_version) {
                plugins.push(plugin);
                continue;
            }
            pending.push(PendingPlugin { index: plugins.len(), size: file.size(), cache_key });
            // The previous version stays available until the new one is compiled.
            plugins.push(match previous_version {
                Some(plugin) => plugin.clone(),
                None => Plugin {
                    path: file.path,
                    result: Err(Arc::new(LoadError::Compiling)),
                    cache_key: None,
                },
            });
        }
        if pending.is_empty() {
            return plugins;
        }
        pending.sort_by_key(|plugin| plugin.size);
        for PendingPlugin { index, cache_key, .. } in pending {
            publish_partial(&plugins);
            plugins[index] = self.compile_plugin(&plugins[index].path, cache_key, config);
        }
        self.remove_expired_cache_entries(&plugins);
        plugins
    }

    /// Returns the result for `path` if it is known without compiling.
    fn reuse_plugin(
        &self,
        path: &Path,
        cache_key: &str,
        previous: Option<&Plugin>,
    ) -> Option<Plugin> {
        if let Some(plugin) = previous
            && plugin.cache_key.as_deref() == Some(cache_key)
        {
            return Some(plugin.clone());
        }
        if let Some(result) = self.get_cached_result(path, cache_key) {
            return Some(Plugin { path: path.into(), result, cache_key: Some(cache_key.into()) });
        }
        if previous.is_some() {
            return None;
        }
        // The first scan skips a file whose `describe` timed out before, so that it does not delay
        // `tools/list`. The next scan retries it.
        let message = self.cache.get_json(cache_key, EntryKind::DescribeTimeout)?;
        Some(Plugin {
            path: path.into(),
            result: Err(Arc::new(LoadError::Cached { message })),
            cache_key: None,
        })
    }

    fn compile_plugin(&self, path: &Path, cache_key: String, config: &Config) -> Plugin {
        let result = self.load_file(path, config);
        // An I/O error is always retried, because fixing permissions does not change the cache key.
        let is_cacheable = !matches!(result, Err(LoadError::Io(_)));
        if is_cacheable {
            self.cache_result(&cache_key, &result);
        }
        Plugin {
            path: path.into(),
            result: result.map_err(Arc::new),
            cache_key: is_cacheable.then_some(cache_key),
        }
    }

    fn cache_result(&self, cache_key: &str, result: &Result<AnyComponent, LoadError>) {
        let to_message = |error: &LoadError| {
            text::truncate(&error.to_string(), MAX_LOAD_ERROR_BYTES).into_owned()
        };
        if let Err(error @ LoadError::Describe(ExecutionError::Timeout { .. })) = result {
            self.cache.put_json(cache_key, EntryKind::DescribeTimeout, &to_message(error));
            return;
        }
        let digest_or_message = result.as_ref().map(AnyComponent::digest).map_err(to_message);
        self.cache.put_json(cache_key, EntryKind::LoadResult, &digest_or_message);
    }

    fn get_cached_result(&self, path: &Path, cache_key: &str) -> Option<PluginResult> {
        match self.cache.get_json::<Result<String, String>>(cache_key, EntryKind::LoadResult)? {
            Ok(digest) => self.get_cached_plugin(path, &digest).map(Ok),
            Err(message) => Some(Err(Arc::new(LoadError::Cached { message }))),
        }
    }

    pub fn remove_expired_cache_entries(&self, plugins: &[Plugin]) {
        let mut digests: Vec<_> = list_built_in_code().iter().map(|code| code.digest).collect();
        let components = plugins.iter().filter_map(|plugin| plugin.result.as_ref().ok());
        digests.extend(components.map(AnyComponent::digest));
        self.cache.remove_expired(&digests);
    }

    /// Loads the component at `path`, compiling it unless its digest is in the cache.
    pub fn load_file(&self, path: &Path, config: &Config) -> Result<AnyComponent, LoadError> {
        let mut limits = config.get_global_limits();
        limits.timeout_seconds = limits.timeout_seconds.min(DESCRIBE_TIMEOUT_SECONDS);
        let max_bytes = limits.max_component_bytes;
        if FileStamp::from_path(path).map_err(LoadError::Io)?.size > max_bytes {
            return Err(LoadError::TooLarge { max_bytes });
        }
        let origin = Origin::File(path.into());
        let wasm = origin.read_wasm()?;
        let digest = compute_digest(&wasm);
        if let Some(component) = self.get_cached_plugin(path, &digest) {
            return Ok(component);
        }
        let compiled = self.get_or_compile(&origin, &digest, &wasm)?;
        if compiled.is_extractor() {
            let describe = |linked, imports| self.describe_extractor(linked, imports, limits);
            let kind = EntryKind::ExtractorManifest;
            let component = self.link_and_describe(origin, &digest, compiled, kind, describe);
            return component.map(AnyComponent::Extractor);
        }
        let describe = |linked, imports| self.describe_tool(linked, imports, limits);
        let component =
            self.link_and_describe(origin, &digest, compiled, EntryKind::Manifest, describe);
        component.map(AnyComponent::Tool)
    }

    fn get_or_compile(
        &self,
        origin: &Origin,
        digest: &str,
        wasm: &[u8],
    ) -> Result<CompiledComponent, LoadError> {
        if let Some(compiled) = self.cache.get_machine_code(digest) {
            return Ok(compiled);
        }
        tracing::info!("compiling {}, which happens once", text::escape_line(&origin.to_string()));
        let _progress = show_compiling(&origin.to_string());
        Ok(self.cache.compile_and_store(digest, wasm)?)
    }

    fn get_cached_plugin(&self, path: &Path, digest: &str) -> Option<AnyComponent> {
        if let Some(tool) = self.get_cached_component(path, digest, EntryKind::Manifest) {
            return Some(AnyComponent::Tool(tool));
        }
        self.get_cached_component(path, digest, EntryKind::ExtractorManifest)
            .map(AnyComponent::Extractor)
    }

    fn get_cached_component<M: DeserializeOwned, L>(
        &self,
        path: &Path,
        digest: &str,
        manifest_kind: EntryKind,
    ) -> Option<Arc<Component<M, L>>> {
        let manifest = self.cache.get_json(digest, manifest_kind)?;
        Some(Component::new(Origin::File(path.into()), digest, manifest, &self.cache, None))
    }

    fn link_and_describe<M: Serialize, L: Link>(
        &self,
        origin: Origin,
        digest: &str,
        compiled: CompiledComponent,
        manifest_kind: EntryKind,
        describe: impl FnOnce(Arc<L>, Vec<Import>) -> Result<M, LoadError>,
    ) -> Result<Arc<Component<M, L>>, LoadError> {
        let imports = L::classify_imports(&compiled.list_import_names());
        let linked = Arc::new(L::link(compiled)?);
        let manifest = describe(linked.clone(), imports)?;
        let is_cached = self.cache.has_machine_code(digest);
        if is_cached {
            self.cache.put_json(digest, manifest_kind, &manifest);
        }
        // Cached machine code is dropped, so that a plugin uses no memory until it is called.
        let retained = if is_cached { None } else { Some(linked) };
        Ok(Component::new(origin, digest, manifest, &self.cache, retained))
    }

    /// Calls `describe` in an instance without filesystem access, and validates the result.
    fn describe_tool(
        &self,
        component: Arc<LinkedComponent>,
        imports: Vec<Import>,
        limits: Limits,
    ) -> Result<Manifest, LoadError> {
        let guard =
            Guard::open_read_only(CallContext::without_files(limits)).map_err(LoadError::Io)?;
        let slot = self.executor.block_on(InstanceSlot::acquire());
        let invocation = Invocation {
            component,
            arguments: Arc::default(),
            cancellation: CancellationToken::new(),
            deadline: Deadline::after(limits.timeout()),
            history: None,
            client: None,
            tool_settings: ToolSettings::default(),
            extractors: None,
            indexes: None,
        };
        let describe = async { Instance::new(slot, invocation, guard, None).describe_tool().await };
        let raw_manifest = self.executor.block_on(describe).map_err(LoadError::Describe)?;
        let manifest = Manifest::from_raw(raw_manifest, imports).map_err(LoadError::Manifest)?;
        manifest.check_schemas().map_err(LoadError::Manifest)?;
        Ok(manifest)
    }

    fn describe_extractor(
        &self,
        extractor: Arc<LinkedExtractor>,
        imports: Vec<Import>,
        limits: Limits,
    ) -> Result<ExtractorManifest, LoadError> {
        let raw_manifest = self.executor.block_on(describe_extractor(extractor, limits));
        ExtractorManifest::from_raw(raw_manifest.map_err(LoadError::Describe)?, imports)
            .map_err(LoadError::Manifest)
    }
}
