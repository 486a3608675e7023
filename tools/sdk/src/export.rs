//! Adapts an ordinary function to the component exports that the host calls.

use std::cell::RefCell;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{IntoReply, schema};

pub mod plugin {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "extended-plugin",
        pub_export_macro: true,
        export_macro_name: "export_plugin",
    });
}

pub mod parallel {
    wit_bindgen::generate!({
        path: "../../wit",
        world: "parallel",
        pub_export_macro: true,
        export_macro_name: "export_parallel",
    });
}

pub mod changes {
    wit_bindgen::generate!({ path: "../../wit/changes", world: "imports" });
}

pub mod modes {
    wit_bindgen::generate!({ path: "../../wit/modes", world: "imports" });
}

pub mod ignore {
    wit_bindgen::generate!({ path: "../../wit/ignore", world: "ignore-imports" });
}

pub mod paging {
    wit_bindgen::generate!({ path: "../../wit/paging", world: "paging-imports" });
}

pub mod index {
    wit_bindgen::generate!({
        path: ["../../wit/paging", "../../wit/index"],
        world: "file-manager:index/index-imports",
        with: {
            "file-manager:paging/listings@0.1.0":
                crate::export::paging::file_manager::paging::listings,
        },
    });
}

pub mod settings {
    wit_bindgen::generate!({ path: "../../wit/settings", world: "imports" });
}

pub mod temporary {
    wit_bindgen::generate!({ path: "../../wit/temporary", world: "imports" });
}

pub mod extractor_plugin {
    wit_bindgen::generate!({
        path: "../../wit/extractor",
        world: "extractor-plugin",
        pub_export_macro: true,
        export_macro_name: "export_extractor",
        additional_derives: [PartialEq, Eq],
    });
}

pub mod documents {
    wit_bindgen::generate!({
        path: "../../wit/extractor",
        world: "imports",
        with: {
            "file-manager:extractor/types@0.1.0":
                crate::export::extractor_plugin::file_manager::extractor::types,
        },
    });
}

pub use parallel::exports::file_manager::tool::worker;
pub use plugin::exports::file_manager::tool::tool;

/// Exports a function as this crate's tool.
///
/// A right applies to every path, unless globs follow it:
/// `tool!(run, needs: [List, Read("**/*.csv")])`.
#[macro_export]
macro_rules! tool {
    ($run:path, needs: [$($right:ident $(($($glob:expr),+))?),* $(,)?]) => {
        const _: () = {
            use $crate::export::{self, tool};

            struct Exported;

            impl tool::Guest for Exported {
                fn describe() -> tool::Manifest {
                    let needs =
                        vec![$(export::build_need(tool::Right::$right, &[$($($glob),+)?])),*];
                    let name = env!("CARGO_PKG_NAME");
                    export::build_manifest($run, name, env!("CARGO_PKG_VERSION"), needs)
                }

                fn call(arguments: String) -> ::std::result::Result<tool::Reply, String> {
                    export::call_tool($run, arguments)
                }
            }

            #[cfg(target_arch = "wasm32")]
            export::plugin::export_plugin!(Exported with_types_in export::plugin);
            let _ = Exported;
        };
    };
}

/// Runs the jobs that a call starts through [`crate::host::workers`].
pub trait Worker {
    /// Runs one serialized job. `workers::finish` returns its result or its error to the caller.
    fn work(&mut self, job: Vec<u8>) -> Result<Vec<u8>>;
}

/// Exports a function that builds a [`Worker`] from the call's arguments.
#[macro_export]
macro_rules! worker {
    ($build_worker:path) => {
        const _: () = {
            use $crate::export;

            struct Exported;

            impl export::worker::Guest for Exported {
                fn work(arguments: String, job: Vec<u8>) -> ::std::result::Result<Vec<u8>, String> {
                    export::run_job($build_worker, arguments, job)
                }
            }

            #[cfg(target_arch = "wasm32")]
    export::parallel::export_parallel!(Exported with_types_in export::parallel);
            let _ = Exported;
        };
    };
}

/// Requests `right` for `globs`, or for every path if `globs` is empty.
pub fn build_need(right: tool::Right, globs: &[&str]) -> tool::Need {
    let globs = if globs.is_empty() { &["**"] } else { globs };
    tool::Need { right, paths: globs.iter().map(|&glob| glob.into()).collect() }
}

/// `_run` only supplies the argument and reply types, from which the schemas are generated.
pub fn build_manifest<A: JsonSchema, R: IntoReply>(
    _run: fn(A) -> Result<R>,
    name: &str,
    version: &str,
    needs: Vec<tool::Need>,
) -> tool::Manifest {
    let (description, input_schema) = schema::generate_input_schema::<A>();
    tool::Manifest {
        name: name.into(),
        version: version.into(),
        description,
        input_schema,
        output_schema: R::schema(),
        needs,
    }
}

pub fn call_tool<A: DeserializeOwned, R: IntoReply>(
    run: fn(A) -> Result<R>,
    arguments: String,
) -> Result<tool::Reply, String> {
    let arguments = parse_arguments(arguments).map_err(format_error)?;
    let output = run(arguments).map_err(format_error)?;
    let reply = output.into_reply().map_err(format_error)?;
    Ok(reply.into())
}

/// Builds the worker for an instance's first job, and reuses it for later ones. All jobs of an
/// instance belong to one call, so their `arguments` are equal.
pub fn run_job<A: DeserializeOwned, W: Worker + 'static>(
    build_worker: fn(A) -> Result<W>,
    arguments: String,
    job: Vec<u8>,
) -> Result<Vec<u8>, String> {
    thread_local!(static WORKER: RefCell<Option<Box<dyn Worker>>> = const { RefCell::new(None) });
    WORKER.with_borrow_mut(|cached| {
        let worker = match cached {
            Some(worker) => worker,
            None => {
                let arguments = parse_arguments(arguments).map_err(format_error)?;
                cached.insert(Box::new(build_worker(arguments).map_err(format_error)?))
            }
        };
        worker.work(job).map_err(format_error)
    })
}

/// Takes `arguments` by value, so that the JSON text is freed before the tool runs.
fn parse_arguments<A: DeserializeOwned>(arguments: String) -> Result<A> {
    serde_json::from_str(&arguments).context("Invalid arguments")
}

/// Formats `error` with its chain of causes.
pub(crate) fn format_error(error: anyhow::Error) -> String {
    format!("{error:#}")
}
