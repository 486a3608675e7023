//! The administrator's config, which users can only narrow.

use std::process::Command;

use crate::prelude::*;

const ADMIN_CONFIG: &str = r#"
[limits]
seconds = 10
[deny]
allow = ["fixtures/**"]
rules = [{ name = "tax", paths = ["tax"] }]
[audit]
days = 90
[plugins]
require_grant = true
allowed_sha256 = ["aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"]
[tools.delete-file]
enabled = false
[tools.create-file]
rights = { create = ["out/**"] }
[extractors.image-extractor]
enabled = false
"#;

const WIDENING_CONFIG: &str = r#"
[limits]
seconds = 99
[deny]
secrets = false
runs_code = false
allow = ["**"]
[history]
days = 0
[audit]
enabled = false
days = 1
size_mib = 1
[http]
allowed_hosts = ["files.example"]
[plugins]
require_grant = false
allowed_sha256 = [
    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
    "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb",
]
[tools.delete-file]
enabled = true
[tools.create-file]
rights = { create = ["**"], modify = ["**"] }
limits = { seconds = 999 }
[extractors.image-extractor]
enabled = true
"#;

fn build_command(env: &TestEnv) -> Command {
    let mut command = env.command();
    command.env("FILE_MANAGER_ADMIN_CONFIG", env.path("admin.toml"));
    command
}

fn run_inspect(env: &TestEnv, arguments: &[&str]) -> CommandOutput {
    run_command(build_command(env).arg("inspect").args(arguments))
}

#[test]
fn user_config_cannot_widen_any_key() {
    let env = TestEnv::with_files([
        ("admin.toml", ADMIN_CONFIG),
        (".env", ""),
        ("tax", ""),
        ("fixtures/.env", "text"),
    ]);
    let expected = run_inspect(&env, &["--json"]).expect_success();
    env.configure(WIDENING_CONFIG);
    assert_eq!(run_inspect(&env, &["--json"]).expect_success(), expected);
    let overview = run_inspect(&env, &[]).expect_success();
    assert_contains!(
        overview,
        "admin.toml",
        "`deny.secrets` in",
        "`tools.create-file.limits` in",
        "`audit.days` in"
    );

    let mut client = Client::start(build_command(&env));
    assert!(!client.offers_tool("delete-file"));
    let mut read = |path: &str| client.call("read-file", json!({ "filename": path })).full_text();
    assert_contains!(read(".env"), "`secrets` rule", "Only the administrator");
    assert_contains!(read("tax"), "`tax` rule");
    assert_contains!(read("admin.toml"), "belongs to the server");
    assert_eq!(read("fixtures/.env"), "text\n");
    client.call_err("create-file", json!({ "filename": "a", "content": "" }));
    assert_eq!(env.list_audited_calls().len(), 5);
}

#[test]
fn user_config_can_narrow() {
    let env = TestEnv::with_files([("admin.toml", ADMIN_CONFIG)]);
    env.configure(
        "[limits]\nseconds = 3\n[deny]\nallow = ['fixtures/a/**']\nrules = [{ name = 'own', paths = ['own'] }]\n\
         [audit]\ndays = 365\n[plugins]\nallowed_sha256 = []\n[tools.create-file]\nrights.create = ['**/*.md']",
    );
    let report: Value =
        serde_json::from_str(&run_inspect(&env, &["--json"]).expect_success()).unwrap();
    assert_eq!(report["deny"]["allow"], json!(["fixtures/a/**"]));
    assert_eq!(report["audit"]["days"], 365);
    assert_eq!(report["plugins"], json!({ "require_grant": true, "allowed_sha256": [] }));
    assert_contains!(
        run_inspect(&env, &["create-file"]).expect_success(),
        "create (**/*.md within out/**)",
        "3 s,"
    );
    let overview = run_inspect(&env, &[]).expect_success();
    assert_contains!(overview, "runs-code, tax, own");
    assert!(!overview.contains("is overridden"), "{overview}");
}

#[test]
fn running_server_follows_the_admin_config_and_fails_closed() {
    let env = TestEnv::with_files([("admin.toml", ""), ("a", "text")]);
    let mut client = Client::start(build_command(&env));
    assert!(client.offers_tool("delete-file"));
    env.write("admin.toml", ADMIN_CONFIG);
    wait_until("the tool to be withdrawn", || !client.offers_tool("delete-file"));

    env.write("admin.toml", "[deny]\nallow = ['[é]']");
    wait_until("every path to be denied", || {
        client.call("read-file", json!({ "filename": "a" })).is_error
    });
    assert_contains!(run_inspect(&env, &[]).expect_failure(), "admin.toml is not valid");
    fs::remove_file(env.path("admin.toml")).unwrap();
    assert_contains!(run_inspect(&env, &[]).expect_failure(), "admin.toml does not exist");
}

/// Mounts a directory of the test over `/etc`, in a namespace that only the command sees.
#[cfg(target_os = "linux")]
#[test]
fn system_config_applies_and_the_environment_cannot_replace_it() {
    let env = TestEnv::with_files([
        ("../etc/file-manager-mcp/config.toml", ADMIN_CONFIG),
        ("admin.toml", WIDENING_CONFIG),
    ]);
    if run_command(env.command_for("unshare").args(["-rm", "true"])).code != Some(0) {
        report_skipped("mounting over /etc requires user namespaces");
        return;
    }
    let inspect = |extra_config: &str| {
        let mut command = env.command_for("unshare");
        let script = "mount --bind etc /etc && exec \"$SERVER\" inspect --json";
        command.args(["-rm", "sh", "-c", script]).env("FILE_MANAGER_ADMIN_CONFIG", extra_config);
        serde_json::from_str::<Value>(&run_command(&mut command).expect_success()).unwrap()
    };
    let report = inspect("");
    assert_eq!(report["plugins"]["require_grant"], true);
    assert_eq!(inspect("box/admin.toml"), report);
}

#[test]
fn plugin_that_the_administrator_disabled_cannot_be_called_by_its_path() {
    let env = TestEnv::with_files([("admin.toml", "[tools.probe]\nenabled = false")]);
    env.write("tool.wasm", read_fixture("probe"));
    let steps = parse_steps("write a x").to_string();
    let output = run_command(build_command(&env).args(["call", "box/tool.wasm", &steps, "--yes"]));
    assert_contains!(output.expect_failure(), "probe is disabled");
    assert!(!env.exists("a"));
}
