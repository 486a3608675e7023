//! A component built from a frozen copy of the 0.1.0 WIT, without the SDK. It stands in for the
//! plugins that users have already compiled, so neither `wit/` nor the imports may change.
//!
//! The `scenario` argument selects the interface to call. The reply has one line per result.
#![cfg(target_arch = "wasm32")]
#![expect(unsafe_code, reason = "the generated exports use the C ABI")]

use bindings::exports::file_manager::tool::tool::{self, Content, Manifest, Need, Reply, Right};
use bindings::exports::file_manager::tool::worker;
use bindings::file_manager::tool::{budget, files, history, progress, workers};
use serde_json::Value;

mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "
            package test:frozen;

            world frozen {
                include file-manager:tool/extended-plugin@0.1.0;
                include file-manager:tool/parallel@0.1.0;
            }
        ",
        world: "test:frozen/frozen",
        generate_all,
    });
}

const ALL_RIGHTS: [Right; 7] = [
    Right::List,
    Right::Read,
    Right::Create,
    Right::Modify,
    Right::Move,
    Right::Delete,
    Right::Undo,
];

struct FrozenWit;

impl tool::Guest for FrozenWit {
    fn describe() -> Manifest {
        Manifest {
            name: "frozen-wit".into(),
            version: "0.1.0".into(),
            description: "Calls every import of the 0.1.0 WIT.".into(),
            input_schema: r#"{"type":"object","properties":{"scenario":{"type":"string"}}}"#.into(),
            output_schema: None,
            needs: ALL_RIGHTS.map(|right| Need { right, paths: vec!["**".into()] }).into(),
        }
    }

    fn call(arguments: String) -> Result<Reply, String> {
        let lines = match parse_scenario(&arguments).as_str() {
            "progress" => call_progress(),
            "budget" => call_budget(),
            "files" => call_files().map_err(|failure| format!("{failure:?}"))?,
            "history" => call_history()?,
            "worker-count" => vec![workers::count().to_string()],
            "workers" => vec![run_job("echo")?],
            "worker-error" => vec![run_job("error")?],
            "worker-trap" => {
                std::fs::write("new", "text").map_err(|error| error.to_string())?;
                vec![run_job("trap")?]
            }
            scenario => return Err(format!("unknown scenario {scenario:?}")),
        };
        Ok(Reply { content: vec![Content::Text(lines.join("\n"))], structured: None })
    }
}

impl worker::Guest for FrozenWit {
    fn work(arguments: String, job: Vec<u8>) -> Result<Vec<u8>, String> {
        match job.as_slice() {
            b"trap" => std::arch::wasm32::unreachable(),
            b"error" => Err("requested job error".into()),
            _ => Ok([parse_scenario(&arguments).as_bytes(), b" ", &job].concat()),
        }
    }
}

fn parse_scenario(arguments: &str) -> String {
    let arguments: Value = serde_json::from_str(arguments).unwrap();
    arguments["scenario"].as_str().unwrap_or_default().into()
}

fn call_progress() -> Vec<String> {
    // The host rate-limits reports, so an immediate one would be dropped.
    std::thread::sleep(std::time::Duration::from_millis(150));
    progress::report(1, Some(2), "in progress");
    vec!["reported".into()]
}

fn call_budget() -> Vec<String> {
    vec![budget::milliseconds_left().to_string(), budget::bytes_left().to_string()]
}

fn call_files() -> Result<Vec<String>, files::Failure> {
    let listing = files::entries(".")?;
    files::copy_symlink("link", "link-copy")?;
    std::fs::write("new", "text").unwrap();
    files::copy_mode("a", "new")?;
    files::remove_tree("d")?;
    Ok(vec![
        format!("entries {} {}", listing.entries, listing.unnamed),
        format!("is-protected {} {}", files::is_protected(".env"), files::is_protected("a")),
        format!("mode {:o}", files::mode("a")?),
        format!("missing {}", matches!(files::entries("absent"), Err(files::Failure::Missing))),
        format!("refused {}", matches!(files::entries(".."), Err(files::Failure::Refused))),
        format!("other {}", matches!(files::entries("a"), Err(files::Failure::Other(_)))),
    ])
}

fn call_history() -> Result<Vec<String>, String> {
    let latest = history::recent(1)?.remove(0);
    let undone = history::undo(Some(&latest.id))?;
    Ok(vec![
        format!("recent {} {} {:?}", latest.tool, latest.undone, latest.changes),
        format!("utc {}", latest.time.ends_with('Z')),
        format!("undo {} {}", undone.id == latest.id, undone.change_count),
    ])
}

fn run_job(job: &str) -> Result<String, String> {
    let started_id = workers::start(job.as_bytes());
    let (finished_id, output) = workers::finish()?;
    assert_eq!(finished_id, started_id);
    Ok(String::from_utf8_lossy_owned(output))
}

bindings::export!(FrozenWit with_types_in bindings);
