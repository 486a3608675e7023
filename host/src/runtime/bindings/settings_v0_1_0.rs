//! Generated bindings for `file-manager:settings@0.1.0`.

wasmtime::component::bindgen!({ path: "../wit/settings", world: "imports" });
