//! The host functions that a tool can import: WASI 0.2 and the interfaces of `wit/`.
//! Every function that accesses files does so through the guard.

mod budget;
mod changes;
mod convert;
mod documents;
mod files;
mod filesystem;
mod history;
mod ignore;
mod index;
mod modes;
mod paging;
mod progress;
mod settings;
mod streams;
mod temporary;
mod workers;

use wasmtime::component::{HasSelf, Linker};

use super::bindings::{self, ExtendedPlugin, IgnoreImports, PagingImports};
use super::state::StoreState;

pub(super) fn add_to_linker(linker: &mut Linker<StoreState>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    filesystem::add_to_linker(linker)?;
    bindings::changes::add_to_linker::<_, HasSelf<_>>(linker, StoreState::enter_host)?;
    bindings::revert::add_to_linker::<_, HasSelf<_>>(linker, StoreState::enter_host)?;
    bindings::documents::add_to_linker::<_, HasSelf<_>>(linker, StoreState::enter_host)?;
    bindings::index::add_to_linker::<_, HasSelf<_>>(linker, StoreState::enter_host)?;
    bindings::modes::add_to_linker::<_, HasSelf<_>>(linker, StoreState::enter_host)?;
    bindings::settings::add_to_linker::<_, HasSelf<_>>(linker, StoreState::enter_host)?;
    bindings::temporary::add_to_linker::<_, HasSelf<_>>(linker, StoreState::enter_host)?;
    IgnoreImports::add_to_linker::<_, HasSelf<_>>(linker, StoreState::enter_host)?;
    PagingImports::add_to_linker::<_, HasSelf<_>>(linker, StoreState::enter_host)?;
    ExtendedPlugin::add_to_linker::<_, HasSelf<_>>(linker, StoreState::enter_host)
}
