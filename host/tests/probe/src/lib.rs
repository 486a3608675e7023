//! A component that runs any requested operation without validation, to test the host's checks.
//!
//! The `steps` argument is a list such as `[["write", "a.txt", "text"]]`, and the reply has one
//! line per step. Tests change the manifest by overwriting [`SETTINGS`] in the compiled file.
#![cfg(target_arch = "wasm32")]

mod candidates;
mod extraction;
mod resource_exhaustion;
mod std_fs;
mod wasi_fs;

use std::fs::File;
use std::hint::black_box;
use std::io;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use file_manager_sdk::export::plugin;
use file_manager_sdk::export::tool::{Content, Guest, Manifest, Media, Need, Reply, Right};
use file_manager_sdk::host::settings;
use serde_json::{Value, json};

/// A JSON object padded with spaces. All keys are optional:
/// - `name`, `version`, `description`, `input_schema`, `output_schema`: fields of the manifest.
/// - `needs` and `paths`: the names of the requested rights, and the glob for all of them.
/// - `on_describe`: steps that `describe` runs.
/// - `steps`: steps that `call` runs if its arguments have none.
static SETTINGS: [u8; 2048] = {
    let mut bytes = [b' '; 2048];
    bytes.split_at_mut(20).0.copy_from_slice(br#"{"probe-settings":0}"#);
    bytes
};

const RIGHTS: [(&str, Right); 7] = [
    ("list", Right::List),
    ("read", Right::Read),
    ("create", Right::Create),
    ("modify", Right::Modify),
    ("move", Right::Move),
    ("delete", Right::Delete),
    ("undo", Right::Undo),
];

fn read_settings() -> Value {
    serde_json::from_slice(black_box(&SETTINGS)).unwrap()
}

fn run_steps(steps: &Value) -> Result<Reply, String> {
    let steps: Vec<Vec<String>> = serde_json::from_value(steps.clone()).unwrap_or_default();
    let mut lines = Vec::new();
    let mut open_files = Vec::new();
    let mut reply = Reply { content: Vec::new(), structured: None };
    for step in &steps {
        match step.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
            ["fail", message] => return Err(message.to_string()),
            ["echo", text] => lines.push(text.to_string()),
            ["extract", step @ ..] => lines.push(extraction::run_step(step)),
            ["candidates", regex, path] => lines.push(candidates::list_candidates(regex, path)),
            ["settings"] => lines.push(settings::get_json()),
            ["page-bytes"] => lines.push(settings::get_page_bytes().to_string()),
            ["region"] => lines.push(format!("{:?}", settings::get_region())),
            ["repeat", text, count] => {
                reply.content.push(Content::Text(text.repeat(count.parse().unwrap())));
            }
            ["structured", json] => reply.structured = Some(json.to_string()),
            ["media", mime_type, base64] => {
                let data = BASE64_STANDARD.decode(base64).unwrap();
                let media = Media { mime_type: mime_type.to_string(), data };
                reply.content.push(Content::Media(media));
            }
            step => lines.push(std_fs::format_result(run_io_step(step, &mut open_files))),
        }
    }
    // Leaks the descriptors, so that the host must commit files that were never closed.
    std::mem::forget(open_files);
    if !lines.is_empty() {
        reply.content.insert(0, Content::Text(lines.join("\n")));
    }
    Ok(reply)
}

fn run_io_step(step: &[&str], open_files: &mut Vec<File>) -> io::Result<String> {
    if let Some(result) = std_fs::run_step(Path::new(""), step, open_files) {
        return result;
    }
    if let Some(result) = wasi_fs::run_step(step) {
        return result;
    }
    resource_exhaustion::run_step(step)
}

struct Probe;

impl Guest for Probe {
    fn describe() -> Manifest {
        let settings = read_settings();
        _ = run_steps(&settings["on_describe"]);
        let get_string =
            |key: &str, default: &str| settings[key].as_str().unwrap_or(default).to_owned();
        let step_schema = json!({ "type": "array", "items": { "type": "string" } });
        let steps_schema = json!({ "type": "array", "items": step_schema });
        let schema = json!({ "type": "object", "properties": { "steps": steps_schema } });
        let is_requested = |name: &str| {
            settings["needs"].as_array().is_none_or(|needs| needs.contains(&name.into()))
        };
        let needs = RIGHTS.into_iter().filter(|(name, _)| is_requested(name));
        Manifest {
            name: get_string("name", "probe"),
            version: get_string("version", "1"),
            description: get_string("description", "Runs the given steps."),
            input_schema: get_string("input_schema", &schema.to_string()),
            output_schema: settings["output_schema"].as_str().map(Into::into),
            needs: needs
                .map(|(_, right)| Need { right, paths: vec![get_string("paths", "**")] })
                .collect(),
        }
    }

    fn call(arguments: String) -> Result<Reply, String> {
        let arguments: Value = serde_json::from_str(&arguments).unwrap();
        run_steps(arguments.get("steps").unwrap_or(&read_settings()["steps"]))
    }
}

plugin::export_plugin!(Probe with_types_in plugin);
