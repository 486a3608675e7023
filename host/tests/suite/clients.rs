//! The official clients, from `tests/clients`.

use std::path::PathBuf;
use std::process::Command;

use crate::prelude::*;

#[derive(PartialEq)]
enum Transport {
    Stdio,
    Http,
}

fn get_client_path(path: &str) -> PathBuf {
    get_repository_path().join("host/tests/clients").join(path)
}

pub fn build_node_command(env: &TestEnv, script: &str) -> Command {
    let mut command = env.command_for("node");
    command.arg(get_client_path(script));
    command
}

/// The script installs `plugin.wasm`, and waits for the `tools/list_changed` notification.
fn run_typescript_workflow(sdk_version: &str, transport: Transport) {
    let env = TestEnv::new();
    fs::write(env.temp_directory.join("plugin.wasm"), read_fixture("find-duplicates")).unwrap();
    let server = (transport == Transport::Http).then(|| env.serve_http());
    let mut command = build_node_command(&env, "workflow.mjs");
    command.arg(sdk_version);
    if let Some(server) = &server {
        command.arg(&server.url);
    }
    run_command(&mut command).expect_success();
    assert_eq!(env.read("txt/hello.txt"), "Hello, world!");
    assert_eq!(env.read("md/notes.md"), "# Notes");
}

#[test]
fn typescript_sdk_v1_completes_workflow_over_stdio() {
    run_typescript_workflow("v1", Transport::Stdio);
}

#[test]
fn typescript_sdk_v2_completes_workflow_over_stdio() {
    run_typescript_workflow("v2", Transport::Stdio);
}

#[test]
fn typescript_sdk_v1_completes_workflow_over_http() {
    run_typescript_workflow("v1", Transport::Http);
}

#[test]
fn typescript_sdk_v2_completes_workflow_over_http() {
    run_typescript_workflow("v2", Transport::Http);
}

#[test]
fn python_sdk_completes_workflow() {
    let env = TestEnv::new();
    let python =
        get_client_path(if cfg!(windows) { ".venv/Scripts/python" } else { ".venv/bin/python" });
    run_command(env.command_for(python).arg(get_client_path("workflow.py"))).expect_success();
    assert_eq!(env.read("txt/hello.txt"), "Hello, world!");
}

#[test]
fn inspector_reports_no_warning() {
    let env = TestEnv::with_files([("a", "text")]);
    let run_inspector = |arguments: &[&str]| {
        let mut inspector = build_node_command(
            &env,
            "node_modules/@modelcontextprotocol/inspector/clients/launcher/build/index.js",
        );
        inspector.args(["--cli", env!("CARGO_BIN_EXE_file-manager-mcp"), "box"]);
        inspector.arg("-e").arg(format!("FILE_MANAGER_HOME={}", env.home.display()));
        run_command(inspector.env("HOME", &env.temp_directory).args(arguments))
    };
    let listing = run_inspector(&["--method", "tools/list", "--strict"]);
    assert!(!listing.stderr.to_lowercase().contains("warn"), "{}", listing.stderr);
    assert_contains!(listing.expect_success(), "\"search-content\"");
    let call = ["--method", "tools/call", "--tool-name", "read-file", "--tool-arg", "filename=a"];
    assert_contains!(run_inspector(&call).expect_success(), "\"text\": \"text\"");
}
