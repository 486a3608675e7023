//! Formats an extractor's identity and formats, for `inspect` and `grant`.

use crate::cli::tool_summary::format_component;
use crate::registry::{Catalog, Extractor, get_kind_name};

pub fn format_extractor_identity(extractor: &Extractor) -> Vec<String> {
    let component = &extractor.component;
    let manifest = &component.manifest;
    let mut lines =
        format_component(component, &manifest.name, &manifest.version, &manifest.description);
    for format in &manifest.formats {
        let extensions = format.extensions.iter().map(|extension| format!(".{extension}"));
        let signatures = format.signatures.iter().map(|signature| {
            format!("\"{}\" at byte {}", signature.bytes.escape_ascii(), signature.offset)
        });
        let selectors: Vec<_> = extensions.chain(signatures).collect();
        lines.push(format!("{:13}{}", get_kind_name(format.kind), selectors.join(", ")));
    }
    lines
}

/// Returns a line for each other enabled extractor that declares an extension of `extractor`.
pub fn list_overlaps(extractor: &Extractor, catalog: &Catalog) -> Vec<String> {
    let extensions = list_extensions(extractor);
    let mut lines = Vec::new();
    for other in &catalog.extractors {
        let mut shared = list_extensions(other);
        shared.retain(|extension| extensions.contains(extension));
        if other.is_enabled() && other.name() != extractor.name() && !shared.is_empty() {
            let label = if other.component.is_built_in() { "replaces" } else { "overlaps" };
            lines.push(format!("{label:13}{} for {}", other.name(), shared.join(", ")));
        }
    }
    lines
}

pub fn list_extensions(extractor: &Extractor) -> Vec<&str> {
    let formats = extractor.component.manifest.formats.iter();
    formats.flat_map(|format| &format.extensions).map(String::as_str).collect()
}
