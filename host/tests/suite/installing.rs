//! The `install` and `uninstall` commands.

use crate::prelude::*;

fn list_plugin_files(env: &TestEnv) -> Vec<String> {
    let entries = fs::read_dir(env.home.join("plugins")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn installed_tool_is_offered_by_a_running_server_until_it_is_uninstalled() {
    let wasm = read_fixture("probe");
    let env = TestEnv::with_files([("download.wasm", &wasm)]);
    let mut client = env.serve();
    env.run(["install", "box/download.wasm", "--sha256", &compute_sha256(&wasm), "--yes"])
        .expect_success();
    assert_eq!(list_plugin_files(&env), ["probe.wasm"]);
    wait_until("the tool to be offered", || client.offers_tool("probe"));
    assert_eq!(client.probe("write a x"), "ok");

    env.run(["uninstall", "probe"]).expect_success();
    wait_until("the tool to be withdrawn", || !client.offers_tool("probe"));
    assert!(list_plugin_files(&env).is_empty());
    env.install_plugin_file("probe", &wasm);
    assert_eq!(env.inspect_json("probe")["offered"], false, "the grant is gone too");
}

#[test]
fn refused_install_changes_nothing() {
    let env = TestEnv::with_files([
        ("tool.wasm", read_fixture("probe")),
        ("text.wasm", "not wasm".into()),
        ("clash.wasm", build_probe(json!({ "name": "read-file" }))),
    ]);
    for (output, expected) in [
        (
            env.run(["install", "box/tool.wasm", "--yes", "--sha256", &"0".repeat(64)]),
            "expected 000",
        ),
        (env.run(["install", "box/tool.wasm"]), "pass --yes"),
        (env.run(["install", "box/text.wasm", "--yes"]), "is not a tool"),
        (env.run(["install", "box/missing.wasm", "--yes"]), "cannot read the file"),
        (env.run(["install", "box/clash.wasm", "--yes"]), "taken by a built-in tool"),
        (env.run(["uninstall", "read-file"]), "is built in"),
        (env.run(["uninstall", "../../box/tool.wasm"]), "there is no tool"),
    ] {
        assert_contains!(output.expect_failure(), expected);
    }
    assert!(list_plugin_files(&env).is_empty() && !env.exists("../home/grants.toml"));
    assert!(env.exists("tool.wasm"));
}

#[test]
fn update_replaces_the_link_of_the_old_version_and_keeps_its_narrowing() {
    let old_wasm = read_fixture("probe");
    let env = TestEnv::with_files([
        ("old.wasm", &old_wasm),
        ("new.wasm", &build_probe(json!({ "version": "2" }))),
    ]);
    create_symlink(env.path("old.wasm"), env.get_plugin_path("custom"));
    env.run(["grant", "probe", "--yes", "--rights", "read"]).expect_success();
    assert_contains!(
        env.run(["install", "box/new.wasm", "--yes"]).expect_success(),
        r#"version: "1" -> "2""#
    );
    assert_eq!(list_plugin_files(&env), ["custom.wasm"]);
    assert_eq!(fs::read(env.path("old.wasm")).unwrap(), old_wasm);
    let report = env.inspect_json("probe");
    assert_eq!([&report["version"], &report["granted"]], [&json!("2"), &json!({ "read": "**" })]);
}

#[test]
fn install_does_not_overwrite_another_file_and_uninstall_removes_it_by_name() {
    let env = TestEnv::with_files([("tool.wasm", read_fixture("probe-extractor"))]);
    env.install_plugin_file("probe-extractor", "not wasm");
    let error = env.run(["install", "box/tool.wasm", "--yes"]).expect_failure();
    assert_contains!(error, "uninstall probe-extractor.wasm");
    env.run(["uninstall", "probe-extractor.wasm"]).expect_success();
    env.run(["install", "box/tool.wasm", "--yes"]).expect_success();
    assert_eq!(env.inspect_json("probe-extractor")["offered"], true);
}

#[test]
fn uninstall_removes_every_copy_and_keeps_a_revocation() {
    let env = TestEnv::new();
    let wasm = build_probe(json!({ "needs": ["read"] }));
    env.install_plugin_file("a", &wasm);
    env.install_plugin_file("b", &wasm);
    env.run(["revoke", "probe"]).expect_success();
    env.run(["uninstall", "probe"]).expect_success();
    assert!(list_plugin_files(&env).is_empty());
    env.install_plugin_file("a", &wasm);
    assert_contains!(env.inspect_json("probe")["standing"].to_string(), "revoked");
}
