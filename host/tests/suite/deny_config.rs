//! The `[deny]` table: its globs, its errors, and how the server finds it.

use crate::prelude::*;

fn configure_rule(env: &TestEnv, glob: &str) {
    env.configure(&format!("[[deny.rules]]\nname = 'custom'\npaths = ['{glob}']"));
}

#[cfg(unix)]
#[test]
fn denial_names_the_config_line_that_lifts_it() {
    for (tool, arguments) in [
        ("read-file", json!({ "filename": "app/[slug]/\"a\".env" })),
        ("create-file", json!({ "filename": ".cursor/hooks/a.sh", "content": "" })),
    ] {
        let env = TestEnv::new();
        env.write("app/[slug]/\"a\".env", "text");
        let error = env.serve().call_err(tool, arguments.clone());
        let config_file = env.home.join("config.toml");
        assert_eq!(error.matches(config_file.to_str().unwrap()).count(), 1, "{error}");
        let line = error.split('`').find(|part| part.starts_with("allow = ")).unwrap();
        env.configure(&format!("[deny]\n{line}"));
        env.serve().call_ok(tool, arguments);
    }
}

#[test]
fn deny_glob_matches_at_any_depth_unless_it_is_anchored() {
    let paths = ["a.log", "d/a.log", "d/d/a.log", "Z.txt", "d/_.txt", "1.txt"];
    let env = TestEnv::with_files(paths.map(|path| (path, "text")));
    for (glob, expected) in [
        ("*.log", "a.log d/a.log d/d/a.log"),
        ("/*.log", "a.log"),
        ("d/*.log", "d/a.log"),
        ("/d/d/", "d/d/a.log"),
        ("[A-_]*.txt", "Z.txt d/_.txt"),
    ] {
        configure_rule(&env, glob);
        let mut client = env.serve();
        let is_denied =
            |path: &&str| client.call("read-file", json!({ "filename": path })).is_error;
        let denied: Vec<_> = paths.into_iter().filter(is_denied).collect();
        assert_eq!(denied.join(" "), expected, "{glob}");
    }
}

#[test]
fn allow_glob_stays_anchored() {
    let env = TestEnv::with_files([("a.env", "text"), ("d/a.env", "text")]);
    env.configure("[deny]\nallow = ['*.env']");
    let mut client = env.serve();
    client.call_ok("read-file", json!({ "filename": "a.env" }));
    assert_contains!(client.call_err("read-file", json!({ "filename": "d/a.env" })), "`secrets`");
}

#[test]
fn rule_that_would_match_nothing_is_an_error() {
    let env = TestEnv::new();
    let get_error = || env.run(["call", "list-files"]).expect_failure();
    env.write("../home/config.toml", b"[[deny.rules]]\nname = 'a'\npaths = ['priv\xe9']");
    assert_contains!(get_error(), "config.toml is not valid UTF-8");
    for (glob, expected) in
        [("priv[éè]", "non-ASCII"), (r"private\tax", "backslash"), ("/", "can match nothing")]
    {
        configure_rule(&env, glob);
        assert_contains!(get_error(), expected);
    }
    configure_rule(&env, env.path("tax").to_str().unwrap());
    assert_contains!(get_error(), "host path");
}

#[test]
fn running_server_denies_every_path_while_its_config_is_invalid() {
    let env = TestEnv::with_files([("privé", "secret"), ("a", "text")]);
    let mut client = env.serve();
    let mut read = |path: &str| client.call("read-file", json!({ "filename": path }));
    assert_eq!(read("privé").text, "secret");
    env.write("../home/config.toml", b"[[deny.rules]]\nname = 'a'\npaths = ['priv\xe9']");
    wait_until("the config to reload", || read("privé").is_error);
    assert_contains!(read("a").full_text(), "config.toml is not valid", "must repair");
    configure_rule(&env, "privé");
    wait_until("the repaired config to load", || !read("a").is_error);
    assert_contains!(read("privé").full_text(), "the `custom` rule", "name = \"custom\"");
}

#[cfg(unix)]
#[test]
fn setup_passes_xdg_directories_to_the_server() {
    let env = TestEnv::with_files([
        ("tax", "secret"),
        ("../config/file-manager-mcp/config.toml", "[[deny.rules]]\nname = 'tax'\npaths = ['tax']"),
    ]);
    create_symlink(env.home.join("cache"), env.outside_directory.join("file-manager-mcp"));
    let user_home = env.temp_directory.join("user");
    let mut setup = env.command();
    setup.args(["setup", "cursor", "box"]).env_remove("FILE_MANAGER_HOME").env("HOME", &user_home);
    setup.env("XDG_CONFIG_HOME", env.temp_directory.join("config"));
    setup.env("XDG_STATE_HOME", env.temp_directory.join("state"));
    run_command(setup.env("XDG_CACHE_HOME", &env.outside_directory)).expect_success();

    let config: Value = serde_json::from_str(&env.read("../.cursor/mcp.json")).unwrap();
    let entry = &config["mcpServers"]["file-manager"];
    let mut command = std::process::Command::new(entry["command"].as_str().unwrap());
    command.arg(&env.root).env_clear().env("HOME", &user_home);
    for (name, value) in entry["env"].as_object().unwrap() {
        command.env(name, value.as_str().unwrap());
    }
    let error = Client::start(command).call_err("read-file", json!({ "filename": "tax" }));
    assert_contains!(error, "the `tax` rule");
    assert!(!user_home.exists());
}
