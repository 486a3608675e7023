//! Which names and contents the built-in deny rules protect.

use crate::prelude::*;

const SECRETS_RULE: &str = "the `secrets` rule protects it";
const RUNS_CODE_RULE: &str = "the `runs-code` rule protects it";
const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\nTUlJQg==\n-----END CERTIFICATE-----\n";
const PRIVATE_KEY: &str = "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----\n";
const ZIP_HEADER: &str = "PK\x03\x04\x14\0\0\0Index/Document.iwa";

#[test]
fn credentials_and_their_backups_are_unreadable() {
    let paths = "prod.env .env~ .envrc .dev.vars server.key.bak AuthKey.p8 app.jks .pgpass \
                 .kube/config .docker/config.json .config/gh/hosts.yml .config/git/credentials \
                 .cargo/credentials.toml .claude/.credentials.json .codex/auth.json \
                 .config/gcloud/credentials.db .azure/msal_token_cache.json terraform.tfstate \
                 .bash_history .git/objects/ab/cdef a/terraform.tfstate.backup #.env# .id_rsa.swp \
                 .kube/config.old .ssh.bak/work .pgpass~ prod.env.orig .netrc.1";
    let env = TestEnv::with_files(paths.split(' ').map(|path| (path, "hunter2")));
    let mut client = env.serve();
    for path in paths.split(' ') {
        assert_contains!(client.call_err("read-file", json!({ "filename": path })), SECRETS_RULE);
    }
    assert_contains!(client.call_ok("search-content", json!({ "query": "hunter" })), "No matches");
}

#[test]
fn files_that_run_code_are_unwritable() {
    let paths = ".cursor/hooks/a.sh .cursor/cli.json .claude/agents/a.md .claude/skills/a/SKILL.md \
                 .claude/commands/a.md .codex/config.toml .gemini/settings.json .github/hooks/a.json \
                 a.code-workspace .vscode/launch.json .zed/tasks.json .devcontainer/devcontainer.json \
                 .githooks/pre-push .pre-commit-config.yaml .cargo/config.toml .yarnrc.yml \
                 .config/git/config .config/autostart/a.desktop Library/LaunchAgents/a.plist \
                 Documents/PowerShell/Microsoft.PowerShell_profile.ps1";
    let env = TestEnv::new();
    let mut client = env.serve();
    for path in paths.split(' ') {
        let error = client.call_err("create-file", json!({ "filename": path, "content": "x" }));
        assert_contains!(error, RUNS_CODE_RULE);
    }
    assert!(take_snapshot(&env.root).is_empty());
}

#[test]
fn clone_with_protected_files_can_be_moved_deleted_and_restored() {
    let paths = "clone/.git/objects/a clone/.github/hooks/a clone/.claude/skills/a clone/a.pem \
                 clone/.cargo/config.toml clone/.env.bak clone/infra/terraform.tfstate";
    let env = TestEnv::with_files(paths.split(' ').map(|path| (path, "x")));
    let before = take_snapshot(&env.root);
    let mut client = env.serve();
    // A directory that a pattern names forces a check of every descendant.
    client.call_ok("move-file", json!({ "filename": "clone", "destination": "library" }));
    client.call_ok("delete-file", json!({ "filename": "library", "recursive": true }));
    client.call_ok("undo", json!({}));
    client.call_ok("undo", json!({}));
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn ordinary_files_with_similar_names_are_unprotected() {
    let bundle = format!("# Roots\n\nExample CA\n==========\n{CERTIFICATE}{CERTIFICATE}");
    let files = [
        ("d/talk.key", ZIP_HEADER.to_owned() + &"\0".repeat(2 << 20)),
        ("d/ca.pem", bundle.clone()),
        ("d/.env.dist", "KEY=".into()),
        ("d/.env.d.ts", "export {}".into()),
        ("d/Get-UserProfile.ps1", "Get-Item".into()),
    ];
    let env = TestEnv::with_files(files.clone());
    let mut client = env.serve();
    assert_eq!(client.call_ok("read-file", json!({ "filename": "d/ca.pem" })), bundle);
    client.call_ok("copy-file", json!({ "filename": "d", "destination": "copy/d" }));
    let edit = json!({ "old_text": "Roots", "new_text": "Anchors" });
    client.call_ok("edit-file", json!({ "filename": "d/ca.pem", "edits": [edit] }));
    client.call_ok("move-file", json!({ "filename": "d/ca.pem", "destination": "d/ca.crt" }));
    client.call_ok("delete-file", json!({ "filename": "d/talk.key" }));
    for (path, content) in files {
        assert!(env.read(&format!("copy/{path}")) == content, "{path}");
    }
}

#[test]
fn key_file_is_protected_unless_all_of_it_is_public() {
    let files = [
        ("combined.pem", format!("{CERTIFICATE}{PRIVATE_KEY}")),
        ("large.pem", CERTIFICATE.repeat(20_000)),
        ("unterminated.pem", CERTIFICATE.replace("-----END CERTIFICATE-----", "hunter2")),
        ("trailing.pem", format!("{CERTIFICATE}hunter2\n")),
        ("master.key", "hunter2".into()),
        ("appended.key", format!("{ZIP_HEADER}{}{PRIVATE_KEY}", "\0".repeat(2 << 20))),
        (".gnupg/ca.pem", CERTIFICATE.into()),
    ];
    let env = TestEnv::with_files(files.clone());
    let before = take_snapshot(&env.root);
    let mut client = env.serve();
    for (path, _) in files {
        for (tool, arguments) in [
            ("read-file", json!({ "filename": path, "base64": true })),
            ("append-file", json!({ "filename": path, "content": CERTIFICATE })),
            ("move-file", json!({ "filename": path, "destination": "plain.txt" })),
        ] {
            assert_contains!(client.call_err(tool, arguments), SECRETS_RULE);
        }
    }
    assert_eq!(take_snapshot(&env.root), before);
}

#[test]
fn content_verdict_follows_changes_within_a_call() {
    let env = TestEnv::with_files([
        ("a.pem", CERTIFICATE),
        ("b.pem", CERTIFICATE),
        ("c.pem", CERTIFICATE),
        ("private.pem", PRIVATE_KEY),
        (".gnupg/keys.zip", ZIP_HEADER),
    ]);
    let mut client = env.serve_probe();
    for script in [
        "append a.pem x; read a.pem",
        "write b.pem x; read b.pem",
        "rename private.pem c.pem; read c.pem",
    ] {
        assert_eq!(client.probe(script), "ok\nerr PermissionDenied", "{script}");
    }
    client.assert_denied("rename .gnupg/keys.zip talk.key", SECRETS_RULE);
}

#[cfg(unix)]
#[test]
fn targets_of_protected_symlinks_in_a_root_are_protected() {
    let paths =
        ["config/production", "dotfiles/bashrc", "real/local", "keys/work", "absolute", "late"];
    let env = TestEnv::with_files(paths.map(|path| (path, "hunter2")));
    env.write("shared/rules.md", "text");
    env.link(".env", "config/production");
    env.link(".bashrc", "dotfiles/bashrc");
    env.link(".env.local", "hop");
    env.link("hop", "directory/local");
    env.link("directory", "real");
    env.link(".ssh", "../box/keys");
    env.link(".cursor", "shared");
    env.link(".pgpass", env.path("absolute").to_str().unwrap());
    let before = take_snapshot(&env.root);
    let mut client = env.serve();
    for path in ["config/production", "real/local", "keys/work", "absolute"] {
        assert_contains!(client.call_err("read-file", json!({ "filename": path })), SECRETS_RULE);
    }
    for path in ["dotfiles/bashrc", "shared/hooks.json"] {
        let arguments = json!({ "filename": path, "content": "x", "overwrite": true });
        assert_contains!(client.call_err("create-file", arguments), RUNS_CODE_RULE);
    }
    for (source, destination) in [
        ("config", "moved"),
        ("config/production", "moved"),
        (".env", "shared/.env"),
        ("hop", "moved"),
        ("directory", "moved"),
    ] {
        let arguments = json!({ "filename": source, "destination": destination });
        assert_contains!(client.call_err("move-file", arguments), "protected symlink");
    }
    assert_eq!(take_snapshot(&env.root), before);
    assert_eq!(client.call_ok("read-file", json!({ "filename": "shared/rules.md" })), "text");

    for _ in 0..3 {
        assert_eq!(client.call_ok("read-file", json!({ "filename": "late" })), "hunter2");
        env.link(".netrc", "late");
        assert_contains!(client.call_err("read-file", json!({ "filename": "late" })), SECRETS_RULE);
        fs::remove_file(env.path(".netrc")).unwrap();
    }
}
