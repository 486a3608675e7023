//! The process-wide wasmtime engine, its linker and its instance pool.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use wasmtime::component::Linker;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use super::epoch_ticker::EpochTicker;
use super::imports;
use super::limiter::MAX_TABLE_ELEMENT_COUNT;
use super::prepared::MAX_PREPARED_COUNT;
use super::slot::SLOT_COUNT;
use super::state::StoreState;
use crate::process;

/// Pool capacity beyond the slots.
const SPARE_INSTANCE_COUNT: u32 = 8;

// Limits per component. A Python component has about 40 core instances.
const MAX_CORE_INSTANCE_COUNT: u32 = 256;
const MAX_MEMORY_COUNT: u32 = 4;
const MAX_TABLE_COUNT: u32 = 8;
const MAX_INSTANCE_METADATA_BYTES: usize = 16 << 20;

const MAX_WARM_SLOT_COUNT: u32 = 16;

// Zeroing this much of a reused slot is faster than faulting its pages in again.
const RESIDENT_TABLE_BYTES: usize = 16 << 10;
const RESIDENT_MEMORY_BYTES: usize = 1 << 20;

// The compact layout checks bounds explicitly, instead of reserving 4 GiB for each memory.
const COMPACT_GUARD_BYTES: u64 = 64 << 10;
const COMPACT_GROWTH_BYTES: u64 = 16 << 20;

/// A copy-on-write memory image is an in-memory file, to which `ulimit -f` applies.
const MAX_MEMORY_IMAGE_BYTES: u64 = 128 << 20;

static IS_POOL_NEEDED: AtomicBool = AtomicBool::new(true);

/// Initialized on first use, so that listing cached tools does not wait for it.
pub(super) static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Runtime::new().expect("wasmtime supports this machine"));

pub(super) struct Runtime {
    pub engine: Engine,
    pub linker: Linker<StoreState>,
    pub epoch_ticker: EpochTicker,
    is_compact_layout: bool,
}

impl Runtime {
    fn new() -> wasmtime::Result<Self> {
        let default_engine = create_default_engine();
        let is_compact_layout = default_engine.is_none();
        let engine = match default_engine {
            Some(engine) => engine,
            None => Engine::new(&build_engine_config(is_compact_layout))?,
        };
        let mut linker = Linker::new(&engine);
        imports::add_to_linker(&mut linker)?;
        Ok(Self {
            epoch_ticker: EpochTicker::spawn(engine.clone()),
            engine,
            linker,
            is_compact_layout,
        })
    }
}

/// For a process that makes one call, which takes less time than creating the pool.
pub fn skip_instance_pool() {
    IS_POOL_NEEDED.store(false, Ordering::Relaxed);
}

/// Creates the engine now instead of on first use.
pub fn initialize_engine() {
    LazyLock::force(&RUNTIME);
}

/// Returns whether resource limits rule out the pool. Machine code is specific to one layout.
pub fn is_compact_layout() -> bool {
    RUNTIME.is_compact_layout
}

/// The pool reserves address space, which `ulimit -v` or a small virtual machine may lack.
fn create_default_engine() -> Option<Engine> {
    if process::get_file_size_limit().is_some_and(|bytes| bytes < MAX_MEMORY_IMAGE_BYTES) {
        return None;
    }
    let mut config = build_engine_config(false);
    // Under a limit, only an attempt to create the pool shows whether its layout fits.
    if IS_POOL_NEEDED.load(Ordering::Relaxed) || process::has_address_space_limit() {
        config.allocation_strategy(build_pool_config());
    }
    Engine::new(&config).ok()
}

pub(super) fn build_engine_config(is_compact_layout: bool) -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_backtrace_max_frames(None).generate_address_map(false);
    if is_compact_layout {
        config
            .memory_reservation(0)
            .memory_reservation_for_growth(COMPACT_GROWTH_BYTES)
            .memory_guard_size(COMPACT_GUARD_BYTES)
            .memory_init_cow(false);
    }
    config
}

fn build_pool_config() -> PoolingAllocationConfig {
    let instance_count = (SLOT_COUNT + MAX_PREPARED_COUNT) as u32 + SPARE_INSTANCE_COUNT;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(instance_count)
        .total_stacks(instance_count)
        .total_core_instances(instance_count * MAX_CORE_INSTANCE_COUNT)
        .total_memories(instance_count * MAX_MEMORY_COUNT)
        .total_tables(instance_count * MAX_TABLE_COUNT)
        .max_core_instances_per_component(MAX_CORE_INSTANCE_COUNT)
        .max_memories_per_component(MAX_MEMORY_COUNT)
        .max_memories_per_module(MAX_MEMORY_COUNT)
        .max_tables_per_component(MAX_TABLE_COUNT)
        .max_tables_per_module(MAX_TABLE_COUNT)
        .table_elements(MAX_TABLE_ELEMENT_COUNT)
        .max_component_instance_size(MAX_INSTANCE_METADATA_BYTES)
        .max_unused_warm_slots(MAX_WARM_SLOT_COUNT)
        .table_keep_resident(RESIDENT_TABLE_BYTES)
        .pagemap_scan(Enabled::Auto);
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.linear_memory_keep_resident(RESIDENT_MEMORY_BYTES);
    }
    pool
}
