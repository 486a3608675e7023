//! Generated bindings for `file-manager:ignore@0.1.0`.

wasmtime::component::bindgen!({ path: "../wit/ignore", world: "ignore-imports" });
