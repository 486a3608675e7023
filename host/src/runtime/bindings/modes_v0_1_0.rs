//! Generated bindings for `file-manager:modes@0.1.0`.

wasmtime::component::bindgen!({ path: "../wit/modes", world: "imports" });
