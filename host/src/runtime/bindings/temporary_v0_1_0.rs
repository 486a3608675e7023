//! Generated bindings for `file-manager:temporary@0.1.0`.

pub const TEMPORARY_INTERFACE: &str = "file-manager:temporary/temporary@0.1.0";

wasmtime::component::bindgen!({ path: "../wit/temporary", world: "imports" });
