//! Generated bindings for `file-manager:index@0.1.0`.

wasmtime::component::bindgen!({
    path: ["../wit/paging", "../wit/index"],
    world: "file-manager:index/index-imports",
    with: { "file-manager:paging/listings": super::listings },
});
