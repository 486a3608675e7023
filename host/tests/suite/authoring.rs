//! What an author relies on: the library's walks and text, settings, errors, and `call --watch`.

use crate::prelude::*;
use crate::support::plugins::get_fixture_path;

#[test]
fn paged_walk_returns_each_file_once_and_applies_ignore_rules() {
    let env = TestEnv::with_files([(".gitignore", "dist/"), ("dist/a", "x"), (".env", "x")]);
    env.write(".git/HEAD", "");
    let mut expected = vec![String::from(".gitignore:dist/")];
    for index in 0..200 {
        let path = format!("d{}/{index:03}", index / 50);
        env.write(&path, "x".repeat(50));
        expected.push(format!("{path}:{}", "x".repeat(50)));
    }
    env.configure("[limits]\npage_kib = 4");
    env.install("probe-sdk");
    let mut client = env.serve();
    let pages = client.collect_pages("probe-sdk", json!({}));
    assert!(pages.len() > 3);
    assert_eq!(pages.join("\n"), expected.join("\n"));
    assert_contains!(client.call("probe-sdk", json!({})).notices, "denied", ".env");
    assert_contains!(client.call_err("probe-sdk", json!({ "cursor": "?" })), "cursor is invalid");
}

#[test]
fn read_text_decodes_text_converts_documents_and_omits_binary_files() {
    let env = TestEnv::with_files([
        ("binary", b"\0\x01\x02".as_slice()),
        ("document.rtf", br"{\rtf1 converted}"),
        ("legacy", b"Le caf\xe9 est tr\xe8s d\xe9licieux \xe0 No\xebl"),
        ("utf-16", b"\xff\xfe\xe9\0"),
    ]);
    env.install("probe-sdk");
    let text = env.serve().call_ok("probe-sdk", json!({}));
    assert_contains!(
        text,
        "document.rtf:converted",
        "Converted from",
        "legacy:Le café",
        "utf-16:é"
    );
    assert_contains!(text.to_lowercase(), "windows-1252");
    assert!(!text.contains("binary"));
}

#[test]
fn settings_are_deserialized_or_their_error_is_named() {
    let env = TestEnv::with_files([("a", "x")]);
    let wasm = get_fixture_path("probe-sdk");
    let call = || env.run(["call", wasm.to_str().unwrap(), "--yes"]);
    env.configure("[tools.probe-sdk.settings]\nseparator = ' = '");
    assert_eq!(call().expect_success(), "a = x");
    env.configure("[tools.probe-sdk.settings]\nseparator = 1");
    assert_contains!(call().expect_failure(), "`settings` table", "expected a string");
}

#[test]
fn panic_and_python_traceback_are_printed_once_with_their_line() {
    let env = TestEnv::new();
    for (fixture, arguments, message, position) in [
        ("probe-sdk", r#"{"steps": [["crash"]]}"#, "no step", "src/lib.rs:"),
        ("unclosed-file", r#"{"crash": true}"#, "RuntimeError: requested", r#""app.py", line 17"#),
    ] {
        let wasm = get_fixture_path(fixture);
        let error = env.run(["call", wasm.to_str().unwrap(), arguments, "--yes"]).expect_failure();
        let counts = [message, position].map(|text| error.matches(text).count());
        assert_eq!(counts, [1, 1], "{error}");
    }
}

#[test]
fn javascript_error_is_printed_once_with_its_line() {
    let env = TestEnv::with_files([("directory/a", "")]);
    let wasm = get_fixture_path("new-js");
    let error =
        env.run(["call", wasm.to_str().unwrap(), r#"{"filename": "directory"}"#]).expect_failure();
    let source =
        fs::read_to_string(get_repository_path().join("host/templates/js/tool.js")).unwrap();
    let line_number = source.lines().position(|line| line.contains("readFileSync(")).unwrap() + 1;
    let counts =
        ["EISDIR", &format!("tool.js:{line_number}")].map(|text| error.matches(text).count());
    assert_eq!(counts, [1, 1], "{error}");
}

#[test]
fn watch_calls_each_new_version_and_survives_a_broken_one() {
    let env = TestEnv::new();
    let mut command = env.command();
    command.args(["call", "box/tool.wasm", "--watch", "--yes"]);
    command.stdout(fs::File::create(env.path("../stdout")).unwrap());
    let mut process = command.spawn().unwrap();
    let build_version = |text| build_probe(json!({ "steps": [["echo", text]] }));
    wait_until("the start", || env.read_log().contains("Waiting for"));
    env.write("tool.wasm", build_version("one"));
    wait_until("the first call", || env.read("../stdout") == "one");
    env.write("tool.wasm", "broken");
    wait_until("the error", || env.read_log().contains("not WebAssembly"));
    env.write("tool.wasm", build_version("two"));
    wait_until("the second call", || env.read("../stdout") == "onetwo");
    process.kill().unwrap();
    process.wait().unwrap();
    assert_contains!(env.run(["call", "read-file", "--watch"]).expect_failure(), "a .wasm file");
}

#[test]
#[cfg(unix)]
fn compiling_shows_progress_on_a_terminal_only() {
    let run_on_terminal = |env: &TestEnv, arguments: &[&str]| {
        let script = "import os, pty, sys; pty.spawn([os.environ['SERVER'], *sys.argv[1:]])";
        let mut command = env.command_for("python3");
        run_command(command.env("TERM", "xterm").args(["-c", script]).args(arguments)).stdout
    };
    let wasm = get_fixture_path("frozen-wit");
    let output = run_on_terminal(&TestEnv::without_cache(), &["inspect", wasm.to_str().unwrap()]);
    assert_contains!(output, "Compiling frozen-wit.wasm (");
    let env = TestEnv::new();
    assert_contains!(run_on_terminal(&env, &["compile"]), "Compiled 0 of ");
    assert_eq!(env.run(["compile"]).stderr, "");
}

#[test]
fn vendored_library_has_a_manifest_that_works_outside_the_workspace() {
    let env = TestEnv::new();
    env.run(["new", "project"]).expect_success();
    let members = "[workspace]\nmembers = ['vendor/common']\nresolver = '3'";
    env.write("../project/Cargo.toml", members);
    let mut cargo = env.command_for(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--manifest-path", "project/Cargo.toml"]);
    assert_contains!(
        run_command(&mut cargo).expect_success(),
        "file-manager-common",
        "file-manager-sdk"
    );
}
