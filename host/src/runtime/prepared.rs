//! Instances that are created after a reply, so that the next call of the tool need not wait for one.
//!
//! A prepared instance is as fresh as any other: it has served no call, and is used at most once.

use std::sync::{Arc, Weak};

use futures::FutureExt;
use parking_lot::Mutex;
use wasmtime::Store;

use super::bindings::ExtendedPlugin;
use super::component::LinkedComponent;
use super::engine::RUNTIME;
use super::state::StoreState;
use crate::config::Limits;
use crate::deadline::Deadline;
use crate::guard::{CallContext, Guard};

/// One for each of the tools that were called last. Windows commits memory for every pool slot.
pub(super) const MAX_PREPARED_COUNT: usize = if cfg!(windows) { 2 } else { 6 };

/// Oldest first.
static PREPARED_INSTANCES: Mutex<Vec<PreparedInstance>> = Mutex::new(Vec::new());

pub(super) struct PreparedInstance {
    component: Weak<LinkedComponent>,
    limits: Limits,
    pub store: Store<StoreState>,
    pub plugin: ExtendedPlugin,
}

impl PreparedInstance {
    fn is_for(&self, component: &Arc<LinkedComponent>, limits: &Limits) -> bool {
        self.component.as_ptr() == Arc::as_ptr(component) && self.limits == *limits
    }

    pub fn take(component: &Arc<LinkedComponent>, limits: &Limits) -> Option<Self> {
        // A call must not wait for a preparation on another thread.
        let mut instances = PREPARED_INSTANCES.try_lock()?;
        let index = instances.iter().position(|instance| instance.is_for(component, limits))?;
        Some(instances.remove(index))
    }
}

/// Does nothing if the start code of `component` takes long or calls the host, since that call
/// would see none of the files of the later call.
pub fn prepare_instance(component: &Arc<LinkedComponent>, limits: Limits) {
    let Some(mut instances) = PREPARED_INSTANCES.try_lock() else { return };
    if instances.iter().any(|instance| instance.is_for(component, &limits)) {
        return;
    }
    if instances.len() == MAX_PREPARED_COUNT {
        instances.remove(0);
    }
    let Ok(guard) = Guard::open_read_only(CallContext::without_files(limits)) else { return };
    let deadline = Deadline::after(limits.timeout());
    let _ticker_guard = RUNTIME.epoch_ticker.activate(&deadline);
    let mut store = StoreState::new(guard, deadline.clone()).into_tool_store();
    if let Some(Ok(plugin)) = component.plugin.instantiate_async(&mut store).now_or_never()
        && !store.data().has_called_host
    {
        instances.push(PreparedInstance {
            component: Arc::downgrade(component),
            limits,
            store,
            plugin,
        });
    }
}
