use crate::prelude::*;

const SECRETS_RULE: &str = "the `secrets` rule protects it";
const RUNS_CODE_RULE: &str = "the `runs-code` rule protects it";
const SPECIAL_FILE: &str = "FIFO, socket or device";

#[test]
fn secret_content_appears_in_no_reply() {
    let env =
        TestEnv::with_files([(".env", "KEY=hunter2"), ("plain", "KEY=hunter2, behind a link")]);
    env.write("app/.env.example", "KEY=");
    env.link("link", ".env");
    env.link("app/.env", "../plain");
    let mut client = env.serve();
    for path in [".env", "link", "app/.env", "app/../.env"] {
        let edit = json!({ "old_text": "KEY=x", "new_text": "y" });
        for (tool, arguments) in [
            ("read-file", json!({ "filename": path })),
            ("read-file", json!({ "filename": path, "base64": true })),
            ("search-content", json!({ "query": "KEY", "directory": path })),
            ("edit-file", json!({ "filename": path, "edits": [edit], "dry_run": true })),
            ("copy-file", json!({ "filename": path, "destination": "copy" })),
        ] {
            let error = client.call_err(tool, arguments);
            assert!(error.contains(SECRETS_RULE) && !error.contains("hunter2"), "{error}");
        }
    }
    let rename = json!({ "filename": ".env", "destination": "env.txt" });
    assert_contains!(client.call_err("move-file", rename), SECRETS_RULE);
    let error =
        client.call_err("move-file", json!({ "filename": ".env", "destination": ".env.example" }));
    assert_contains!(error, "the `secrets` rule");
    let search_reply = client.call("search-content", json!({ "query": "KEY", "exclude": "plain" }));
    assert_eq!(search_reply.text, "app/.env.example:1:KEY=");
    assert_contains!(search_reply.notices, "Skipped 1 denied: .env");
    let read_reply = client.call("read-multiple-files", json!({ "filenames": [".env", "link"] }));
    assert!(!read_reply.full_text().contains("hunter2"));
    assert!(!env.run(["audit", "--json"]).expect_success().contains("hunter2"));
}

#[test]
fn runs_code_rule_denies_creating_executable_config() {
    let env =
        TestEnv::with_files([(".git/HEAD", ""), ("x/mcp.json", "{}"), ("docs/mcp.json", "{}")]);
    env.link("l", "docs");
    let before = take_snapshot(&env.root);
    let mut client = env.serve();
    let paths = ".CURSOR/mcp.json|.git/hooks/pre-commit|.ssh/authorized_keys|a/b/.envrc|\
                 .vscode/tasks.json|.claude/settings.local.json|.bashrc|GIT~1/config|sub/.git";
    for path in paths.split('|') {
        let error = client.call_err("create-file", json!({ "filename": path, "content": "x" }));
        assert_contains!(error, RUNS_CODE_RULE);
    }
    for (tool, source, reason) in [
        ("move-file", "x", SECRETS_RULE),
        ("move-file", "l", "the `secrets` rule"),
        ("copy-file", "x", RUNS_CODE_RULE),
    ] {
        let error = client.call_err(tool, json!({ "filename": source, "destination": ".cursor" }));
        assert_contains!(error, reason);
    }
    let error = client.call_err("delete-file", json!({ "filename": ".git", "recursive": true }));
    assert_contains!(error, RUNS_CODE_RULE);
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn directory_with_protected_files_can_be_moved_deleted_and_restored() {
    let env =
        TestEnv::with_files([("clone/.git/config", "x"), ("clone/.env", "y"), ("clone/a", "z")]);
    let before = take_snapshot(&env.root);
    let mut client = env.serve();
    client.call_ok("move-file", json!({ "filename": "clone", "destination": "moved" }));
    client.call_ok("delete-file", json!({ "filename": "moved", "recursive": true }));
    assert!(take_snapshot(&env.root).is_empty());
    client.call_ok("undo", json!({}));
    client.call_ok("undo", json!({}));
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn server_home_is_reserved_regardless_of_config() {
    let env = TestEnv::new();
    env.configure("[deny]\nsecrets = false\nruns_code = false");
    let mut client = env.serve_with(["."]);
    assert!(!client.call_ok("list-files", json!({})).contains("home"));
    for (tool, arguments) in [
        ("read-file", json!({ "filename": "home/config.toml" })),
        ("create-file", json!({ "filename": "home/plugins/x.wasm", "content": "" })),
        ("move-file", json!({ "filename": "home", "destination": "away" })),
        ("delete-file", json!({ "filename": "home", "recursive": true })),
    ] {
        assert_contains!(client.call_err(tool, arguments), "belongs to the server");
    }
    client.call_ok("create-file", json!({ "filename": ".git/config", "content": "" }));
}

#[test]
fn custom_rule_hides_path_and_allow_list_exempts_path() {
    let env = TestEnv::with_files([("tax/return", "secret"), ("test.pem", "fixture")]);
    let rule = "{ name = 'tax', paths = ['tax'], rights = ['list'] }";
    env.configure(&format!("[deny]\nallow = ['test.pem']\nrules = [{rule}]"));
    let mut client = env.serve();
    assert_eq!(client.call_ok("list-files", json!({ "depth": 9 })), "test.pem");
    let error = client.call_err("read-file", json!({ "filename": "TAX/return" }));
    assert_contains!(error, "the `tax` rule protects it");
    let overwrite = json!({ "filename": "tax/return", "content": "", "overwrite": true });
    assert_contains!(client.call_err("create-file", overwrite), "the `tax` rule protects it");
    assert_eq!(client.call_ok("read-file", json!({ "filename": "test.pem" })), "fixture");
}

#[cfg(unix)]
#[test]
fn fifo_is_denied_without_blocking() {
    let env = TestEnv::with_files([("a", "text")]);
    run_command(env.command_for("mkfifo").arg("box/pipe")).expect_success();
    let mut client = env.serve();
    for _ in 0..5 {
        assert_contains!(client.call_err("read-file", json!({ "filename": "pipe" })), SPECIAL_FILE);
    }
    let error = client.call_err("append-file", json!({ "filename": "pipe", "content": "x" }));
    assert_contains!(error, SPECIAL_FILE);
    assert_eq!(client.call_ok("search-content", json!({ "query": "text" })), "a:1:text");
    assert_contains!(client.call_ok("file-info", json!({ "filename": "pipe" })), "special");
}

#[test]
fn move_sequence_cannot_expose_secret() {
    for (secret, intermediate_path, source, destination) in [
        ("id_rsa", ".gnupg/a.pem/x", ".gnupg", "plain"),
        (".env", "env~1/.env.a/x", "env~1", ".env.b"),
    ] {
        let env = TestEnv::with_files([(secret, "hunter2")]);
        let mut client = env.serve();
        client
            .call_ok("move-file", json!({ "filename": secret, "destination": intermediate_path }));
        let error =
            client.call_err("move-file", json!({ "filename": source, "destination": destination }));
        assert_contains!(error, "`secrets` rule");
    }
}
