use crate::containment::LINK_CREATION;
use crate::prelude::*;

const RIGHTS: [&str; 7] = ["list", "read", "create", "modify", "move", "delete", "undo"];

/// The reason for a path that the tool may not even know to exist.
const NO_RIGHT_COVERS: &str = "no right of this tool covers it";

/// Probe steps that each require exactly `rights`.
struct Operations {
    rights: &'static [&'static str],
    scripts: &'static [&'static str],
}

/// The paths are those of [`create_env`].
const OPERATIONS: &[Operations] = &[
    Operations { rights: &["list"], scripts: &["list d", "list link", "at d list", "entries d"] },
    Operations {
        rights: &["read"],
        scripts: &[
            "read d/f",
            "read link/f",
            "read to-f",
            "read d/../d/f",
            "at d read f",
            "at link read f",
        ],
    },
    Operations {
        rights: &["create"],
        scripts: &[
            "create d/new x",
            "write link/new x",
            "at d write new x",
            "mkdir d/new",
            "at link mkdir new",
        ],
    },
    Operations { rights: &["modify"], scripts: &["at d write f x", "at link touch f 1"] },
    Operations { rights: &["read", "modify"], scripts: &["at d truncate-as-reader f"] },
    Operations {
        rights: &["move"],
        scripts: &[
            "rename d/f d/new",
            "rename link/f new",
            "rename to-f new",
            "rename d e",
            "at d rename f new",
        ],
    },
    Operations { rights: &["move", "modify"], scripts: &["rename d/f d/g"] },
    Operations {
        rights: &["delete"],
        scripts: &[
            "unlink d/f",
            "unlink to-f",
            "at link unlink f",
            "rmdir d/empty",
            "at d rmdir empty",
        ],
    },
    Operations { rights: &["delete"], scripts: &["remove-tree d"] },
    Operations { rights: &["read", "create"], scripts: &["copy-symlink to-f new"] },
    Operations { rights: &["undo"], scripts: &["recent"] },
];

fn create_env() -> TestEnv {
    let env = TestEnv::with_files([("d/f", "text"), ("d/g", "other")]);
    fs::create_dir(env.path("d/empty")).unwrap();
    env.link("link", "d");
    env.link("to-f", "d/f");
    env.install("probe");
    env
}

fn serve_with_rights<'a>(
    env: &TestEnv,
    rights: impl Iterator<Item = &'a str>,
    glob: &str,
) -> Client {
    let rights: String = rights.map(|right| format!("{right} = ['{glob}']\n")).collect();
    env.configure(&format!("[tools.probe.rights]\n{rights}"));
    env.serve()
}

#[test]
fn each_operation_succeeds_with_only_its_required_rights() {
    for Operations { rights, scripts } in OPERATIONS {
        let env = create_env();
        let mut client = serve_with_rights(&env, rights.iter().copied(), "**");
        for script in *scripts {
            assert!(client.probe(script).starts_with("ok"), "{script} with {rights:?}");
            // Restores the tree. A step that only reads leaves nothing to undo.
            client.call("undo", json!({}));
        }
    }
}

#[test]
fn each_operation_is_denied_without_any_one_required_right() {
    let env = create_env();
    let before = take_snapshot(&env.root);
    for missing_right in RIGHTS {
        let other_rights = RIGHTS.into_iter().filter(|right| *right != missing_right);
        let mut client = serve_with_rights(&env, other_rights, "**");
        let affected = OPERATIONS.iter().filter(|group| group.rights.contains(&missing_right));
        for script in affected.flat_map(|group| group.scripts) {
            if missing_right == "undo" {
                // `history` returns the reason to the tool, and the probe checks it.
                assert_eq!(client.probe(script), "err PermissionDenied", "{script}");
            } else {
                client.assert_denied(script, &format!("no `{missing_right}` right"));
            }
        }
    }
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn links_and_access_beyond_descriptor_flags_fail_with_all_rights() {
    let env = create_env();
    let before = take_snapshot(&env.root);
    let mut client = env.serve();
    client.assert_denied("link d/f new", LINK_CREATION);
    client.assert_denied("at d symlink f new", LINK_CREATION);
    client.assert_denied("copy-mode d/f d/g", "set the mode");
    client.assert_denied("read .file-manager-staged-0", "reserved");
    for script in ["at d read-without-flag f", "at d read-as-writer f", "at d write-as-reader f"] {
        // The probe reports `bad-descriptor` as `InvalidInput`.
        assert_eq!(client.probe(script), "err InvalidInput", "{script}");
    }
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn glob_scope_applies_across_symlinks_descriptors_renames_and_case() {
    let env = TestEnv::with_files([("open/a", "text"), ("closed/a", "secret")]);
    env.link("open/file", "../closed/a");
    env.link("open/directory", "../closed");
    env.link("closed/back", "../open");
    env.install("probe");
    let before = take_snapshot(&env.root);
    let mut client = serve_with_rights(&env, RIGHTS.into_iter(), "open/**");
    for path in ["closed/a", "open/../closed/a", "open/directory/a", "closed/back/a"] {
        for (step, reason) in [
            ("read {path}", "`read` right covers only"),
            ("write {path} x", "`modify` right covers only"),
            ("append {path} x", "`modify` right covers only"),
            ("rename open/a {path}", "`move` right covers only"),
            ("stat {path}", NO_RIGHT_COVERS),
            ("unlink {path}", NO_RIGHT_COVERS),
            ("rename {path} open/b", NO_RIGHT_COVERS),
        ] {
            client.assert_denied(&step.replace("{path}", path), reason);
        }
    }
    // On a case-sensitive filesystem, the parent directory does not exist.
    let expected = if env.exists("CLOSED") { "err PermissionDenied" } else { "err NotFound" };
    for script in [
        "read CLOSED/A",
        "stat CLOSED/A",
        "write CLOSED/A x",
        "append CLOSED/A x",
        "unlink CLOSED/A",
        "rename CLOSED/A open/b",
        "rename open/a CLOSED/A",
    ] {
        assert_eq!(client.probe(script), expected, "{script}");
    }
    for (script, right) in [
        ("read open/file", "read"),
        ("write open/file x", "modify"),
        ("at closed read a", "read"),
        ("at open read ../closed/a", "read"),
        ("at open/directory read a", "read"),
        ("rename closed open/moved", "move"),
        ("remove-tree closed", "delete"),
    ] {
        client.assert_denied(script, &format!("`{right}` right covers only"));
    }
    assert_eq!(client.probe("list .; list closed; read open/a"), "ok closed open\nok\nok text");
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn rename_cannot_bring_file_under_read_right() {
    let env = TestEnv::with_files([("diary.txt", "secret"), ("d/diary.txt", "secret")]);
    env.configure("[tools.probe.rights]\nmove = ['**']\nread = ['*.csv', 'public/**']");
    let mut client = env.serve_probe();
    for script in ["rename diary.txt diary.csv", "rename d public"] {
        client.assert_denied(script, "under this tool's `read`");
    }
}

#[test]
fn create_right_covers_files_created_in_same_call() {
    let env = TestEnv::new();
    env.configure("[tools.probe.rights]\ncreate = ['**']");
    let mut client = env.serve_probe();
    let lines = client.probe("write a x; append a y; rename a b; read b; write c x; unlink c");
    assert_eq!(lines, "ok\nok\nok\nok xy\nok\nok");
    client.assert_denied("read b", "no `read` right");
}

#[test]
fn built_in_tools_request_least_privilege() {
    let env = TestEnv::with_files([("a", "text")]);
    env.install("probe");
    for (tool, script, reason) in [
        ("list-files", "read a", "`read` right covers only"),
        ("read-file", "write a x", "no `modify` right"),
        ("move-file", "read a", "no `read` right"),
    ] {
        let report: Value =
            serde_json::from_str(&env.run(["inspect", tool, "--json"]).expect_success()).unwrap();
        let config = json!({ "tools": { "probe": { "rights": report["asked"] } } });
        env.configure(&toml::to_string(&config).unwrap());
        env.serve().assert_denied(script, reason);
    }
}

#[test]
fn config_restricts_built_in_tool() {
    let env = TestEnv::with_files([("docs/a", "text"), ("b", "text")]);
    env.configure("[tools.read-file]\nrights.read = ['docs/**']");
    let mut client = env.serve();
    client.call_ok("read-file", json!({ "filename": "docs/a" }));
    let error = client.call_err("read-file", json!({ "filename": "b" }));
    assert_contains!(error, "`read` right covers only docs/**");
}
