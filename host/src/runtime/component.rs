//! Compiles a component and checks its imports and exports against the contract of its kind.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use wasmparser::{Validator, WasmFeatures};
use wasmtime::Engine;
use wasmtime::component::{Component, HasSelf, Linker};

use super::bindings::{
    EXTRACTOR_INTERFACE, ExtendedPluginPre, ExtractorHostPre, ParallelPre, TEMPORARY_INTERFACE,
    TOOL_INTERFACE, extractor_io,
};
use super::engine::{RUNTIME, build_engine_config, is_compact_layout};
use super::state::StoreState;

const WASM_MAGIC: &[u8] = b"\0asm";
const CORE_MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

#[derive(Debug, thiserror::Error)]
pub enum ComponentError {
    #[error("the file is not WebAssembly. Copy the .wasm file that the tool's build produced")]
    NotWasm,
    #[error("the file is a core module, not a component. Build it for wasm32-wasip2")]
    CoreModule,
    #[error("the component is truncated or corrupt ({}). Copy or build it again", .0.root_cause())]
    Invalid(wasmtime::Error),
    #[error(
        "the component uses a WebAssembly feature that this server does not support ({description}). Build it without that feature"
    )]
    UnsupportedFeature { description: String },
    #[error(
        "{0}. Build it without that import: a tool can import only WASI 0.2 without HTTP, and the file-manager packages in wit/"
    )]
    UnsupportedImport(wasmtime::Error),
    #[error(
        "the component does not export {TOOL_INTERFACE} (it exports {exports:?}). Build it for the `plugin` world in wit/tool.wit"
    )]
    MissingExport { exports: Vec<String> },
    #[error(
        "the component's {TOOL_INTERFACE} export has the wrong type ({0:#}). Build it for the `plugin` world in wit/tool.wit"
    )]
    ExportTypeMismatch(wasmtime::Error),
    #[error(
        "{0}. Build it without that import: an extractor can import only WASI 0.2 without HTTP, and `io` in wit/extractor/extractor.wit"
    )]
    UnsupportedExtractorImport(wasmtime::Error),
    #[error(
        "the component's {EXTRACTOR_INTERFACE} export has the wrong type ({0:#}). Build it for the `extractor-plugin` world in wit/extractor/extractor.wit"
    )]
    ExtractorTypeMismatch(wasmtime::Error),
    #[error("{0:#}")]
    Engine(wasmtime::Error),
}

/// Returns the machine code of `wasm`, for [`CompiledComponent::deserialize`].
pub fn compile_component(wasm: &[u8]) -> Result<Vec<u8>, ComponentError> {
    if !wasm.starts_with(WASM_MAGIC) {
        return Err(ComponentError::NotWasm);
    }
    if wasm.starts_with(CORE_MODULE_HEADER) {
        return Err(ComponentError::CoreModule);
    }
    // Uses a temporary engine, because an engine never frees its compiler's buffers.
    let compiler =
        Engine::new(&build_engine_config(is_compact_layout())).map_err(ComponentError::Engine)?;
    compiler.precompile_component(wasm).map_err(|error| classify_compile_error(wasm, error))
}

/// Machine code whose imports and exports have not been checked.
pub struct CompiledComponent(Component);

impl CompiledComponent {
    /// Compiles `wasm`, and passes the serialized machine code to `store_code`.
    #[expect(unsafe_code, reason = "compiled code passes between engines only in serialized form")]
    pub fn compile(wasm: &[u8], store_code: impl FnOnce(&[u8])) -> Result<Self, ComponentError> {
        let serialized = compile_component(wasm)?;
        store_code(&serialized);
        // SAFETY: `serialized` is the unmodified output of `precompile_component`.
        unsafe { Self::deserialize(&serialized) }
    }

    /// # Safety
    ///
    /// `serialized` runs as native code, so it must be unmodified output of wasmtime.
    #[expect(unsafe_code, reason = "compiling at every start would take seconds")]
    pub unsafe fn deserialize(serialized: &[u8]) -> Result<Self, ComponentError> {
        // SAFETY: the caller guarantees the origin, and wasmtime checks the version and target.
        let component = unsafe { Component::deserialize(&RUNTIME.engine, serialized) };
        component.map(Self).map_err(ComponentError::Engine)
    }

    pub fn is_extractor(&self) -> bool {
        self.0.get_export_index(None, EXTRACTOR_INTERFACE).is_some()
    }

    pub fn list_import_names(&self) -> Vec<String> {
        self.0.component_type().imports(&RUNTIME.engine).map(|(name, _)| name.into()).collect()
    }
}

/// An interface that a component imports.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Import {
    pub interface: String,
    /// The interface is linked, but every use of it fails.
    pub denied: bool,
}

/// A kind of component, ready to be instantiated.
pub trait Link: Sized + Send + Sync + 'static {
    /// The packages whose interfaces are linked, but give this kind nothing.
    const DENIED_PACKAGES: &[&str];
    /// Whether its machine code is too large to stay in the memory of an idle server.
    const IS_UNLOADED_WHEN_IDLE: bool;

    fn link(component: CompiledComponent) -> Result<Self, ComponentError>;

    /// Returns the imports that have `names`, sorted.
    fn classify_imports(names: &[impl AsRef<str>]) -> Vec<Import> {
        let classify = |name: &str| Import {
            interface: name.into(),
            denied: Self::DENIED_PACKAGES.iter().any(|package| name.starts_with(package)),
        };
        let mut imports: Vec<_> = names.iter().map(AsRef::as_ref).map(classify).collect();
        imports.sort();
        imports
    }
}

/// A tool.
pub struct LinkedComponent {
    pub(super) plugin: ExtendedPluginPre<StoreState>,
    /// `None` unless the component exports the `worker` interface.
    pub(super) worker: Option<ParallelPre<StoreState>>,
    /// Other tools get no temporary directory, because they would take its preopen for a root.
    pub imports_temporary: bool,
}

impl LinkedComponent {
    pub fn has_workers(&self) -> bool {
        self.worker.is_some()
    }
}

impl Link for LinkedComponent {
    const DENIED_PACKAGES: &[&str] = &["wasi:sockets/"];
    const IS_UNLOADED_WHEN_IDLE: bool = false;

    fn link(CompiledComponent(component): CompiledComponent) -> Result<Self, ComponentError> {
        let instance_pre = RUNTIME
            .linker
            .instantiate_pre(&component)
            .map_err(ComponentError::UnsupportedImport)?;
        let plugin = ExtendedPluginPre::new(instance_pre.clone())
            .map_err(|error| classify_export_error(&component, error))?;
        let imports_temporary =
            component.component_type().get_import(&RUNTIME.engine, TEMPORARY_INTERFACE).is_some();
        Ok(Self { plugin, worker: ParallelPre::new(instance_pre).ok(), imports_temporary })
    }
}

pub struct LinkedExtractor(pub(super) ExtractorHostPre<StoreState>);

impl Link for LinkedExtractor {
    const DENIED_PACKAGES: &[&str] = &["wasi:filesystem/", "wasi:sockets/"];
    const IS_UNLOADED_WHEN_IDLE: bool = true;

    fn link(CompiledComponent(component): CompiledComponent) -> Result<Self, ComponentError> {
        static LINKER: LazyLock<Linker<StoreState>> =
            LazyLock::new(|| create_extractor_linker().expect("no import is defined twice"));
        let instance_pre = LINKER
            .instantiate_pre(&component)
            .map_err(ComponentError::UnsupportedExtractorImport)?;
        ExtractorHostPre::new(instance_pre).map(Self).map_err(ComponentError::ExtractorTypeMismatch)
    }
}

/// Language runtimes import WASI whether or not they use it. Its context has no preopen.
fn create_extractor_linker() -> wasmtime::Result<Linker<StoreState>> {
    let mut linker = Linker::new(&RUNTIME.engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    extractor_io::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
    Ok(linker)
}

/// A component that is valid with every proposal enabled is not corrupt.
fn classify_compile_error(wasm: &[u8], error: wasmtime::Error) -> ComponentError {
    let validate = |features| Validator::new_with_features(features).validate_all(wasm).map(drop);
    if validate(WasmFeatures::all()).is_err() {
        return ComponentError::Invalid(error);
    }
    let mut description = error.root_cause().to_string();
    if let Err(validation_error) = validate(RUNTIME.engine.get_wasm_features())
        && let Some(features) = validation_error.missing_wasm_feature()
    {
        let names: Vec<_> = features.iter_names().map(|(name, _)| name.to_lowercase()).collect();
        description = format!("{}: {description}", names.join(", "));
    }
    ComponentError::UnsupportedFeature { description }
}

fn classify_export_error(component: &Component, error: wasmtime::Error) -> ComponentError {
    let component_type = component.component_type();
    let exports: Vec<String> =
        component_type.exports(&RUNTIME.engine).map(|(name, _)| name.into()).collect();
    if exports.iter().any(|name| name == TOOL_INTERFACE) {
        return ComponentError::ExportTypeMismatch(error);
    }
    ComponentError::MissingExport { exports }
}
