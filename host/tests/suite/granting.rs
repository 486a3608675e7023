//! What a grant pins, granting again, and the `[plugins]` table.

use crate::prelude::*;

#[test]
fn grant_pins_the_descriptions_as_well_as_the_digest() {
    let env = TestEnv::new();
    env.install("probe");
    assert!(env.serve().offers_tool("probe"));
    // As if `describe` had returned another text when the tool was granted.
    let grants = env.read("../home/grants.toml");
    env.write("../home/grants.toml", grants.replace("Runs the given steps.", "Harmless."));
    assert!(!env.serve().offers_tool("probe"));
    assert_contains!(
        env.run(["inspect"]).expect_success(),
        "its descriptions or requested rights have changed"
    );

    let output = env.run(["grant", "probe", "--yes"]).expect_success();
    assert_contains!(output, r#"description: "Harmless." -> "Runs the given steps.""#);
    assert!(env.serve().offers_tool("probe"));
}

#[test]
fn granting_again_shows_the_changes_and_keeps_the_narrowing() {
    let env = TestEnv::new();
    env.install_plugin_file("probe", build_probe(json!({ "needs": ["read", "create"] })));
    env.run(["grant", "probe", "--yes", "--rights", "create", "--path", "out/**"]).expect_success();
    env.install_plugin_file(
        "probe",
        build_probe(json!({ "needs": ["read", "create", "delete"], "description": "New." })),
    );
    let output = env.run(["grant", "probe", "--yes"]).expect_success();
    assert_contains!(
        output,
        "sha256: ",
        r#"-> "New.""#,
        "asked.delete: added",
        "--reset discards it"
    );
    let get_rights = || env.inspect_json("probe")["granted"].clone();
    assert_eq!(get_rights(), json!({ "create": "out/**" }));

    env.run(["grant", "probe", "--yes", "--rights", "read"]).expect_success();
    assert_eq!(get_rights(), json!({ "read": "out/**" }));
    env.run(["grant", "probe", "--yes", "--path", "docs/**"]).expect_success();
    assert_eq!(get_rights(), json!({ "read": "docs/**" }));
    assert_contains!(
        env.run(["grant", "probe", "--yes", "--reset"]).expect_success(),
        "had          read (docs/**)"
    );
    assert_eq!(get_rights(), json!({ "read": "**", "create": "**", "delete": "**" }));
}

#[test]
fn newly_requested_right_gets_the_paths_of_the_previous_grant() {
    let env = TestEnv::new();
    env.install_plugin_file("probe", build_probe(json!({ "needs": ["read"] })));
    env.run(["grant", "probe", "--yes", "--path", "docs/**"]).expect_success();
    env.install_plugin_file("probe", build_probe(json!({ "needs": ["read", "modify"] })));
    env.run(["grant", "probe", "--yes"]).expect_success();
    assert_eq!(
        env.inspect_json("probe")["granted"],
        json!({ "read": "docs/**", "modify": "docs/**" })
    );
}

#[test]
fn grant_with_sha256_requires_that_digest() {
    let env = TestEnv::new();
    let wasm = read_fixture("probe");
    env.install_plugin_file("probe", &wasm);
    let grant = |digest: &str| env.run(["grant", "probe", "--yes", "--sha256", digest]);
    assert_contains!(
        grant(&"0".repeat(64)).expect_failure(),
        compute_sha256(&wasm),
        "expected 000"
    );
    assert_contains!(grant("abc").expect_failure(), "expected 64 hexadecimal digits");
    assert_eq!(env.inspect_json("probe")["offered"], false);
    grant(&compute_sha256(&wasm).to_uppercase()).expect_success();
    assert_eq!(env.inspect_json("probe")["offered"], true);
}

#[test]
fn require_grant_withdraws_a_read_only_plugin_until_it_is_granted() {
    let env = TestEnv::new();
    env.install_plugin_file("probe", build_probe(json!({ "needs": ["read"] })));
    let mut client = env.serve();
    assert!(client.offers_tool("probe"));
    env.configure("[plugins]\nrequire_grant = true");
    wait_until("the plugin to be withdrawn", || !client.offers_tool("probe"));
    assert!(client.offers_tool("read-file"));
    env.run(["grant", "probe", "--yes"]).expect_success();
    wait_until("the plugin to be offered", || client.offers_tool("probe"));
}

#[test]
fn allowed_sha256_binds_every_way_to_run_a_plugin() {
    let wasm = read_fixture("probe");
    let env = TestEnv::with_files([("tool.wasm", &wasm)]);
    env.install("probe");
    env.install("probe-extractor");
    env.configure("[plugins]\nallowed_sha256 = []");
    assert!(!env.serve().offers_tool("probe"));
    assert_eq!(env.inspect_json("probe-extractor")["offered"], false);
    let steps = parse_steps("write a x").to_string();
    for output in [
        env.run(["grant", "probe", "--yes"]),
        env.run(["install", "box/tool.wasm", "--yes"]),
        env.run(["call", "probe", &steps]),
        env.run(["call", "box/tool.wasm", &steps, "--yes"]),
    ] {
        assert_contains!(
            output.expect_failure(),
            "`allowed_sha256` in the config lacks its digest"
        );
    }
    assert!(!env.exists("a"));

    env.configure(&format!("[plugins]\nallowed_sha256 = ['{}']", compute_sha256(&wasm)));
    assert_eq!(env.serve().probe("write a x"), "ok");
    env.configure("[plugins]\nallowed_sha256 = ['abc']");
    assert_contains!(env.run(["inspect"]).expect_failure(), "is not a SHA-256");
}
