//! The components that the build script embedded, with the results of their `describe` exports.

use std::sync::Arc;

use super::cache::Cache;
use super::component::{Component, ExtractorComponent, Origin, ToolComponent};
use super::error::LoadError;
use super::extractor_manifest;
use super::manifest::{self, ManifestError};
#[allow(unused_imports, reason = "the generated lists need not use every type")]
use crate::runtime::{
    ExtractorManifest, Format, FormatKind, Import, Link, Manifest, Need, Right, Signature,
};

static TOOLS: &[BuiltIn<Manifest>] = include!(concat!(env!("OUT_DIR"), "/tools.rs"));
static EXTRACTORS: &[BuiltIn<ExtractorManifest>] =
    include!(concat!(env!("OUT_DIR"), "/extractors.rs"));

struct BuiltIn<M> {
    digest: &'static str,
    wasm: &'static [u8],
    imports: &'static [&'static str],
    describe: fn() -> M,
}

pub(super) struct BuiltInCode {
    pub digest: &'static str,
    pub wasm: &'static [u8],
}

/// Returns the code of all tools and extractors, smallest first.
pub(super) fn list_built_in_code() -> Vec<BuiltInCode> {
    let tools = TOOLS.iter().map(BuiltIn::get_code);
    let mut code: Vec<_> = tools.chain(EXTRACTORS.iter().map(BuiltIn::get_code)).collect();
    code.sort_by_key(|code| code.wasm.len());
    code
}

pub(super) fn load_built_in_tools(cache: &Cache) -> Vec<Arc<ToolComponent>> {
    TOOLS.iter().filter_map(|tool| tool.load(cache, manifest::Manifest::from_raw)).collect()
}

pub(super) fn load_built_in_extractors(cache: &Cache) -> Vec<Arc<ExtractorComponent>> {
    let validate = extractor_manifest::ExtractorManifest::from_raw;
    EXTRACTORS.iter().filter_map(|extractor| extractor.load(cache, validate)).collect()
}

impl<Raw> BuiltIn<Raw> {
    fn get_code(&self) -> BuiltInCode {
        BuiltInCode { digest: self.digest, wasm: self.wasm }
    }

    /// Logs and omits a component whose manifest is invalid.
    fn load<M, L: Link>(
        &self,
        cache: &Cache,
        validate: fn(Raw, Vec<Import>) -> Result<M, ManifestError>,
    ) -> Option<Arc<Component<M, L>>> {
        let manifest = validate((self.describe)(), L::classify_imports(self.imports))
            .map_err(LoadError::Manifest)
            .inspect_err(|error| tracing::error!("cannot load a built-in component: {error}"))
            .ok()?;
        Some(Component::new(Origin::BuiltIn(self.wasm), self.digest, manifest, cache, None))
    }
}
