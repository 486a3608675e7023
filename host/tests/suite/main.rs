//! Black-box tests of the real binary and real components. One test target, since linking is slow.

#[path = "../support/mod.rs"]
mod support;

mod admin_config;
mod archives;
mod arguments;
mod audit_events;
mod audit_queries;
mod audit_retention;
mod authoring;
mod binary_files;
#[cfg(target_os = "linux")]
mod blocking;
mod bounds;
mod clients;
mod compressed_files;
#[cfg(target_os = "linux")]
mod confinement;
mod conformance;
mod containment;
mod copying;
mod crashes;
mod deny_config;
mod deny_lists;
mod deny_rules;
mod differential;
mod docs;
mod document_cache;
mod document_formats;
mod document_tools;
mod editing;
mod encoding_argument;
mod encodings;
mod examples;
mod extractor_limits;
mod extractor_plugins;
mod file_lists;
mod finding;
mod first_start;
mod formats;
mod frozen_wit;
mod git_ignore;
mod granting;
mod hints;
#[cfg(target_os = "linux")]
mod history_concurrency;
#[cfg(target_os = "linux")]
mod history_filesystems;
mod history_scope;
mod http;
mod images;
#[cfg(unix)]
mod index;
#[cfg(unix)]
mod index_faults;
#[cfg(unix)]
mod index_properties;
mod inspect_and_audit;
mod inspect_review;
mod installing;
mod limits;
mod listing;
mod match_ranges;
mod misleading_replies;
mod moving;
#[cfg(unix)]
mod net_change_properties;
mod paging;
mod patch_properties;
mod patching;
#[cfg(unix)]
mod path_resolution;
mod pdf_documents;
#[cfg(unix)]
mod permissions;
mod plugin_replacement;
mod plugins;
mod prepared_instances;
mod protocol;
mod reading;
mod replacing;
#[cfg(unix)]
mod replay;
mod rights;
mod roots;
mod searching;
mod selection;
mod selection_differential;
mod settings;
mod setup;
mod temporary_directory;
mod transactions;
#[cfg(unix)]
mod tutorials;
mod undo;
mod wasi_preopens;
mod whole_tasks;

mod prelude {
    pub use std::fs;

    pub use serde_json::{Value, json};

    pub use crate::assert_contains;
    pub use crate::support::plugins::{build_probe, compute_sha256, parse_steps, read_fixture};
    pub use crate::support::*;
}
