//! With an empty cache, nothing waits for a component that it does not need.

use std::path::Path;

use crate::prelude::*;

fn count_compiled_components(env: &TestEnv) -> usize {
    let entries = fs::read_dir(env.home.join("cache")).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().to_string_lossy().ends_with(".cwasm")).count()
}

#[test]
fn inspect_and_call_compile_only_what_they_need() {
    let env = TestEnv::without_cache();
    assert_contains!(env.run(["inspect"]).expect_success(), "read-file");
    assert_eq!(count_compiled_components(&env), 0);
    env.run(["call", "create-directory", r#"{"directory": "a"}"#]).expect_success();
    assert_eq!(count_compiled_components(&env), 1);
}

#[test]
fn tool_list_is_complete_without_any_machine_code() {
    let env = TestEnv::without_cache();
    fs::create_dir(env.home.join("cache")).unwrap();
    // Excludes the background compiler.
    let lock = fs::File::create(env.home.join("cache/compiler.lock")).unwrap();
    lock.lock().unwrap();
    assert_eq!(env.serve().list_tools(), TestEnv::new().serve().list_tools());
    assert_eq!(count_compiled_components(&env), 0);
}

#[test]
fn server_compiles_missing_components_in_background() {
    let env = TestEnv::with_private_cache();
    let machine_code = env.find_machine_code("create-directory").unwrap();
    fs::remove_file(&machine_code).unwrap();
    let _client = env.serve();
    wait_until("the background compiler", || machine_code.exists());
}

#[test]
#[cfg(unix)]
fn compiling_an_extractor_does_not_use_the_time_of_the_call() {
    let env = TestEnv::with_private_cache();
    env.write("a.probe", "echo text");
    let mut client = env.serve_probe_extractor();
    client.list_tools();
    env.configure("[tools.probe.limits]\nseconds = 2");
    // Loading the extractor blocks on this FIFO for longer than the time limit.
    let machine_code = env.find_machine_code("probe-extractor").unwrap();
    fs::remove_file(&machine_code).unwrap();
    run_command(env.command_for("mkfifo").arg(&machine_code)).expect_success();
    let id = client.send_call("probe", parse_steps("extract text a.probe"));
    let writer = fs::File::options().write(true).open(&machine_code).unwrap();
    fs::remove_file(&machine_code).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(3));
    drop(writer);
    assert_eq!(client.wait_for_reply(id).text, "ok text");
}

/// Loading a file runs `describe` in wasmtime, and validates the result in full.
#[test]
fn embedded_manifests_equal_those_that_the_components_return() {
    let env = TestEnv::new();
    let artifact_directory =
        Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("tools/wasm32-wasip2/tool");
    let report: Value =
        serde_json::from_str(&env.run(["inspect", "--json"]).expect_success()).unwrap();
    for embedded in ["tools", "extractors"].iter().flat_map(|key| report[key].as_array().unwrap()) {
        let name = embedded["name"].as_str().unwrap();
        let path = artifact_directory.join(format!("{}.wasm", name.replace('-', "_")));
        let described = env.inspect_json(path.to_str().unwrap());
        for key in [
            "name",
            "version",
            "description",
            "input_schema",
            "output_schema",
            "asked",
            "formats",
            "imports",
        ] {
            assert_eq!(embedded[key], described[key], "{key} of {name}");
        }
    }
}
