//! Generated bindings for `file-manager:changes@0.1.0`.

wasmtime::component::bindgen!({
    path: "../wit/changes",
    world: "imports",
    imports: {
        "file-manager:changes/changes.list-changes": async,
        "file-manager:changes/revert": async,
    },
});
