//! Runs components: the engine, a new instance for each call, and the limits on that instance.
//!
//! A [`LinkedComponent`] is compiled and linked once. An [`Instance`] is a store whose only
//! capability is a guard: it has no environment variables and no network, and its output is
//! captured. It produces the tool's reply or an [`ExecutionError`]. `documents` runs the extractors.

mod bindings;
mod component;
mod documents;
mod engine;
mod epoch_ticker;
mod error;
mod imports;
mod instance;
mod limiter;
mod output;
mod prepared;
mod progress;
mod slot;
mod state;
mod watchdog;
mod worker_pool;

pub use self::bindings::extractor::Manifest as ExtractorManifest;
pub use self::bindings::extractor_types::{Format, FormatKind, Signature};
pub use self::bindings::tool::{Content, Manifest, Media, Need, Reply, Right};
pub use self::component::{
    CompiledComponent, ComponentError, Import, Link, LinkedComponent, LinkedExtractor,
    compile_component,
};
pub use self::documents::{
    AvailableExtractor, CachedConversions, DocumentCache, ExtractorSet, ExtractorSource,
    SIGNATURE_WINDOW_BYTES, describe_extractor,
};
pub use self::engine::{initialize_engine, is_compact_layout, skip_instance_pool};
pub use self::error::ExecutionError;
pub use self::instance::{Instance, Invocation};
pub use self::output::get_output_tail;
pub use self::prepared::prepare_instance;
pub use self::progress::{Progress, ProgressSender};
pub use self::slot::InstanceSlot;
