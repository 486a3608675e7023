//! A component with a validated manifest, whose machine code is loaded on its first use.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fmt, thread};

use file_manager_policy::PluginManifest;
use parking_lot::Mutex;

use super::cache::{Cache, compute_digest};
use super::compiler::compile_in_child;
use super::error::LoadError;
use super::extractor_manifest::ExtractorManifest;
use super::manifest::Manifest;
use super::progress::show_compiling;
use crate::config::Config;
use crate::runtime::{CompiledComponent, Link, LinkedComponent, LinkedExtractor};
use crate::{confinement, process};

/// An extractor that is not used for one whole interval is unloaded.
const IDLE_CHECK_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub enum Origin {
    BuiltIn(&'static [u8]),
    File(PathBuf),
}

impl Origin {
    pub(super) fn read_wasm(&self) -> Result<Cow<'static, [u8]>, LoadError> {
        match self {
            Self::BuiltIn(wasm) => Ok(Cow::Borrowed(wasm)),
            Self::File(path) => {
                confinement::read_own_file(path).map(Cow::Owned).map_err(LoadError::Io)
            }
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::BuiltIn(_) => formatter.write_str("built-in"),
            // Only the file name, so that `inspect --json` is identical on every machine.
            Self::File(path) => path.file_name().unwrap_or_default().display().fmt(formatter),
        }
    }
}

pub type ToolComponent = Component<Manifest, LinkedComponent>;
pub type ExtractorComponent = Component<ExtractorManifest, LinkedExtractor>;

#[derive(Clone)]
pub(super) enum AnyComponent {
    Tool(Arc<ToolComponent>),
    Extractor(Arc<ExtractorComponent>),
}

impl AnyComponent {
    pub fn name(&self) -> &str {
        match self {
            Self::Tool(tool) => &tool.manifest.name,
            Self::Extractor(extractor) => &extractor.manifest.name,
        }
    }

    pub fn digest(&self) -> &str {
        match self {
            Self::Tool(tool) => &tool.digest,
            Self::Extractor(extractor) => &extractor.digest,
        }
    }
}

pub struct Component<M, L> {
    pub origin: Origin,
    /// The SHA-256 of the `.wasm` file.
    pub digest: String,
    pub manifest: M,
    cache: Cache,
    linked: Mutex<Option<Arc<L>>>,
    /// Since the last check for idleness.
    was_used: AtomicBool,
    /// Prevents concurrent first calls from each loading the machine code.
    load_lock: Arc<tokio::sync::Mutex<()>>,
}

impl ToolComponent {
    pub(super) fn to_plugin_manifest(&self) -> PluginManifest {
        PluginManifest {
            tool_name: self.manifest.name.clone(),
            requested_rights: self.manifest.requested_rights.clone(),
        }
    }
}

impl<M, L> Component<M, L> {
    pub(super) fn new(
        origin: Origin,
        digest: &str,
        manifest: M,
        cache: &Cache,
        linked: Option<Arc<L>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            origin,
            digest: digest.into(),
            manifest,
            cache: cache.clone(),
            linked: linked.into(),
            was_used: AtomicBool::new(false),
            load_lock: Arc::default(),
        })
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self.origin, Origin::BuiltIn(_))
    }

    pub(super) fn is_allowed_by(&self, config: &Config) -> bool {
        self.is_built_in() || config.plugins.allows_digest(&self.digest)
    }
}

impl<M: Send + Sync + 'static, L: Link> Component<M, L> {
    /// Returns the machine code, from memory, from the cache, or by compiling it.
    pub async fn get_or_load(self: &Arc<Self>) -> Result<Arc<L>, LoadError> {
        self.was_used.store(true, Ordering::Relaxed);
        if let Some(linked) = self.linked.lock().clone() {
            return Ok(linked);
        }
        let lock = self.load_lock.clone().lock_owned().await;
        if let Some(linked) = self.linked.lock().clone() {
            return Ok(linked);
        }
        let component = self.clone();
        let task = tokio::task::spawn_blocking(move || {
            let _lock = lock;
            let linked = Arc::new(L::link(component.load_machine_code()?)?);
            *component.linked.lock() = Some(linked.clone());
            if L::IS_UNLOADED_WHEN_IDLE && component.cache.has_machine_code(&component.digest) {
                thread::spawn(move || component.unload_when_idle());
            }
            Ok(linked)
        });
        task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    fn load_machine_code(&self) -> Result<CompiledComponent, LoadError> {
        if let Some(compiled) = self.cache.get_machine_code(&self.digest) {
            return Ok(compiled);
        }
        let _progress = show_compiling(&format!(
            "a {} component",
            if self.is_built_in() { "built-in" } else { "drop-in" }
        ));
        if self.is_built_in() {
            compile_in_child(&self.digest);
            if let Some(compiled) = self.cache.get_machine_code(&self.digest) {
                return Ok(compiled);
            }
        }
        let wasm = self.origin.read_wasm()?;
        // The manifest and any grant apply only to the content with this digest.
        if compute_digest(&wasm) != self.digest {
            return Err(LoadError::Replaced { file_name: self.origin.to_string() });
        }
        let compiled = self.cache.compile_and_store(&self.digest, &wasm)?;
        process::release_free_memory();
        Ok(compiled)
    }

    fn unload_when_idle(&self) {
        loop {
            thread::sleep(IDLE_CHECK_INTERVAL);
            let was_used = self.was_used.swap(false, Ordering::Relaxed);
            let is_idle = |linked: &mut Arc<L>| !was_used && Arc::strong_count(linked) == 1;
            if self.linked.lock().take_if(is_idle).is_some() {
                break;
            }
        }
        process::release_free_memory();
    }
}
