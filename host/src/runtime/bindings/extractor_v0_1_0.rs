//! Generated bindings for `file-manager:extractor@0.1.0`.

/// The interface that every extractor exports.
pub const EXTRACTOR_INTERFACE: &str = "file-manager:extractor/extractor@0.1.0";

// One world for both sides, so that they share their types. Each linker gets only its own side.
wasmtime::component::bindgen!({
    path: "../wit/extractor",
    inline: "
        package file-manager:host;
        world extractor-host {
            include file-manager:extractor/extractor-plugin@0.1.0;
            include file-manager:extractor/imports@0.1.0;
        }
    ",
    world: "file-manager:host/extractor-host",
    imports: {
        "file-manager:extractor/io.write": async | trappable,
        "file-manager:extractor/documents.open": async | trappable,
        "file-manager:extractor/documents.[method]extraction.read-at": async | trappable,
        default: trappable,
    },
    exports: { default: async },
    with: { "file-manager:extractor/documents.extraction": crate::runtime::documents::Extraction },
    additional_derives: [serde::Serialize, serde::Deserialize],
});
