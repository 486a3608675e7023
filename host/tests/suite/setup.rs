use crate::prelude::*;

fn read_json(env: &TestEnv, file: &str) -> Value {
    serde_json::from_str(&fs::read_to_string(env.temp_directory.join(file)).unwrap()).unwrap()
}

#[test]
fn setup_writes_working_entry_and_warms_cache() {
    let env = TestEnv::with_private_cache();
    env.write("a", "text");
    // The other components stay cached, because the extractors take long to compile.
    fs::remove_file(env.find_machine_code("read-file").unwrap()).unwrap();
    env.run(["setup", "cursor", "box"]).expect_success();
    assert!(env.find_machine_code("read-file").is_some());
    let cache = take_snapshot(&env.home.join("cache"));

    let entry = &read_json(&env, ".cursor/mcp.json")["mcpServers"]["file-manager"];
    let mut command = std::process::Command::new(entry["command"].as_str().unwrap());
    command.args(entry["args"].as_array().unwrap().iter().filter_map(Value::as_str));
    command.env("FILE_MANAGER_HOME", entry["env"]["FILE_MANAGER_HOME"].as_str().unwrap());
    command.current_dir(&env.outside_directory).stderr(std::process::Stdio::null());
    assert_eq!(Client::start(command).call_ok("read-file", json!({ "filename": "a" })), "text");
    assert!(!cache.is_empty() && take_snapshot(&env.home.join("cache")) == cache);
}

#[test]
fn setup_uses_config_path_and_key_of_each_client() {
    let env = TestEnv::new();
    let mut clients =
        vec![("claude-code", ".mcp.json", "mcpServers"), ("vscode", ".vscode/mcp.json", "servers")];
    if cfg!(target_os = "linux") {
        clients.push(("claude-desktop", "out/Claude/claude_desktop_config.json", "mcpServers"));
    }
    for (client, file, key) in clients {
        run_command(
            env.command()
                .args(["setup", client, "box"])
                .env("XDG_CONFIG_HOME", &env.outside_directory),
        )
        .expect_success();
        assert_eq!(read_json(&env, file)[key]["file-manager"]["args"], json!([env.root]));
    }
}

#[test]
fn setup_preserves_unrelated_content() {
    let before = "\u{feff}{\r\n  // Comment.\r\n  \"servers\": {\r\n    \
                  \"other\": { \"command\": \"x\" }, /* inline */\r\n    \
                  \"file-manager\": { \"args\": [\"old\", \"--read-only\"] },\r\n  },\r\n}";
    let env = TestEnv::with_files([("../.vscode/mcp.json", before)]);
    env.run(["setup", "vscode", "box"]).expect_success();
    let after = env.read("../.vscode/mcp.json");
    let (unrelated_prefix, _) = before.split_once("\"file-manager").unwrap();
    assert!(after.starts_with(unrelated_prefix), "{after}");
    assert!(after.contains("\"--read-only\"") && !after.contains("\"old\""));
    assert_eq!(after.matches('\n').count(), after.matches("\r\n").count());
    env.run(["setup", "vscode", "box"]).expect_success();
    assert_eq!(env.read("../.vscode/mcp.json"), after);
}

#[test]
fn setup_leaves_invalid_or_more_restrictive_config_unchanged() {
    for text in [
        "{ \"mcpServers\": ",
        "[]",
        r#"{ "mcpServers": 5 }"#,
        r#"{ "mcpServers": {}, "mcpServers": {} }"#,
        r#"{ "mcpServers": { "file-manager": { "args": ["--root", "box:ro"] } } }"#,
        r#"{ "mcpServers": { "file-manager": { "url": "http://localhost/mcp" } } }"#,
    ] {
        let env = TestEnv::with_files([("../.mcp.json", text)]);
        let error = env.run(["setup", "claude-code", "box"]).expect_failure();
        assert_contains!(error, "so it is unchanged");
        assert_eq!(env.read("../.mcp.json"), text);
    }
}

#[test]
fn cli_prints_version_help_and_completions() {
    let env = TestEnv::new();
    assert_eq!(
        env.run(["--version"]).expect_success(),
        concat!("file-manager-mcp ", env!("CARGO_PKG_VERSION"), "\n")
    );
    assert_contains!(env.run(["--help"]).expect_success(), "Examples:", "setup cursor");
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_contains!(env.run(["completions", shell]).expect_success(), "revoke");
    }
}
