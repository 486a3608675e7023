//! Generated bindings for `file-manager:tool@0.1.0`.

use self::exports::file_manager::tool::tool;

/// The interface that every tool exports.
pub const TOOL_INTERFACE: &str = "file-manager:tool/tool@0.1.0";

wasmtime::component::bindgen!({
    path: "../wit",
    world: "extended-plugin",
    imports: {
        "file-manager:tool/files.remove-tree": async,
        "file-manager:tool/history": async,
        "file-manager:tool/workers.start": trappable,
        "file-manager:tool/workers.finish": async,
    },
    exports: { default: async },
});

pub mod parallel {
    wasmtime::component::bindgen!({ path: "../wit", world: "parallel", exports: { default: async } });
}

impl From<tool::Right> for file_manager_policy::Right {
    fn from(right: tool::Right) -> Self {
        match right {
            tool::Right::List => Self::List,
            tool::Right::Read => Self::Read,
            tool::Right::Create => Self::Create,
            tool::Right::Modify => Self::Modify,
            tool::Right::Move => Self::Move,
            tool::Right::Delete => Self::Delete,
            tool::Right::Undo => Self::Undo,
        }
    }
}
