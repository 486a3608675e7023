//! The probe on plain wasmtime-wasi, with a read-only preopen and no guard.

use std::sync::LazyLock;

use wasmtime::component::{Component, Linker, ResourceTable};
use wasmtime::{Engine, Store};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};

use self::exports::file_manager::tool::tool::Content;
use crate::support::TestEnv;
use crate::support::plugins::{parse_steps, read_fixture};

wasmtime::component::bindgen!({ path: "../wit", world: "plugin" });

struct State {
    wasi: WasiCtx,
    table: ResourceTable,
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

pub fn run_without_guard(env: &TestEnv, script: &str) -> String {
    static PROBE: LazyLock<PluginPre<State>> = LazyLock::new(|| {
        let component = Component::new(&Engine::default(), read_fixture("probe")).unwrap();
        let mut linker = Linker::new(component.engine());
        wasmtime_wasi::p2::add_to_linker_sync(&mut linker).unwrap();
        // The server's own interfaces need the guard, and the measured steps use none of them.
        linker.define_unknown_imports_as_traps(&component).unwrap();
        PluginPre::new(linker.instantiate_pre(&component).unwrap()).unwrap()
    });
    let mut wasi = WasiCtx::builder();
    wasi.allow_blocking_current_thread(true);
    wasi.preopened_dir(&env.root, "/", FsPerms::ReadOnly).unwrap();
    let mut store =
        Store::new(PROBE.engine(), State { wasi: wasi.build(), table: ResourceTable::new() });
    let probe = PROBE.instantiate(&mut store).unwrap();
    let reply =
        probe.file_manager_tool_tool().call_call(&mut store, &parse_steps(script).to_string());
    let Content::Text(text) = reply.unwrap().unwrap().content.remove(0) else { unreachable!() };
    text
}
