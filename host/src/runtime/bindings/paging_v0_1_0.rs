//! Generated bindings for `file-manager:paging@0.1.0`.

wasmtime::component::bindgen!({ path: "../wit/paging", world: "paging-imports" });
