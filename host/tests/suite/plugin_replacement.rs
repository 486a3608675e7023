//! A new file cannot escape the bounds on the plugin that it replaces.

use crate::prelude::*;

fn build_reader(name: &str, glob: &str) -> Vec<u8> {
    build_probe(json!({ "name": name, "needs": ["read"], "paths": glob }))
}

fn get_status(env: &TestEnv, name: &str) -> String {
    let report = env.run(["inspect", name, "--json"]).expect_success();
    serde_json::from_str::<Value>(&report).unwrap()["standing"].as_str().unwrap().into()
}

#[test]
fn renamed_replacement_of_restricted_plugin_is_pending() {
    let restrictions: [fn(&TestEnv); 3] = [
        |env| _ = env.run(["revoke", "a"]).expect_success(),
        |env| _ = env.run(["grant", "a", "--yes", "--path", "docs/**"]).expect_success(),
        |env| {
            env.configure("[tools.a]\nrights.read = ['docs/**']");
            assert_eq!(get_status(env, "a"), "is offered");
        },
    ];
    for restrict in restrictions {
        let env = TestEnv::new();
        env.install_plugin_file("a", build_reader("a", "**"));
        restrict(&env);
        env.install_plugin_file("a", build_reader("a2", "**"));
        assert_contains!(get_status(&env, "a2"), "replaces a tool that the user had restricted");
        assert!(!env.serve().offers_tool("a2"));
        env.run(["grant", "a2", "--yes"]).expect_success();
        assert_eq!(get_status(&env, "a2"), "is offered");
    }
}

#[test]
fn update_that_widens_rights_is_pending() {
    let env = TestEnv::new();
    env.install_plugin_file("a", build_reader("a", "docs/**"));
    let mut client = env.serve();
    assert!(client.offers_tool("a"));
    env.install_plugin_file("a", build_reader("a", "**"));
    wait_until("the update to be withdrawn", || !client.offers_tool("a"));
    drop(client);

    fs::rename(env.get_plugin_path("a"), env.get_plugin_path("a-2")).unwrap();
    for _ in 0..2 {
        assert_contains!(get_status(&env, "a"), "requests more rights");
    }
    env.install_plugin_file("a-2", build_reader("a", "docs/**"));
    assert_eq!(get_status(&env, "a"), "is offered");
}

#[test]
fn known_plugins_load_at_version_1_and_fail_closed_at_any_other() {
    let env = TestEnv::new();
    env.install_plugin_file("a", build_reader("a", "**"));
    let record = "[files.'a.wasm']\ntool_name = 'a'\nrequested_rights = { read = ['docs/**'] }";
    for (version, expected) in [(1, "requests more rights"), (2, "cannot be read")] {
        env.write("../home/known-plugins.toml", format!("version = {version}\n{record}"));
        assert_contains!(get_status(&env, "a"), expected);
    }
}
