//! Dangling and absolute symlinks, and the spelling of names on a case-insensitive filesystem.

use std::path::PathBuf;
use std::process::Command;

use crate::prelude::*;

#[test]
fn dangling_symlink_is_named_as_the_cause() {
    let env = TestEnv::with_files([("d/a", "")]);
    env.link("link", "d/gone");
    env.link("valid", "d");
    let mut client = env.serve();
    for (tool, arguments) in [
        ("read-file", json!({ "filename": "link" })),
        ("read-file", json!({ "filename": "link/a" })),
        ("list-files", json!({ "directory": "link" })),
    ] {
        let error = client.call_err(tool, arguments);
        assert_contains!(error, "link is a dangling symlink: d/gone does not exist");
    }
    assert!(
        !client.call_err("read-file", json!({ "filename": "valid/gone" })).contains("dangling")
    );
}

#[test]
fn absolute_symlink_is_followed_only_inside_the_root() {
    let env = TestEnv::with_files([("d/a", "text"), (".env", "secret"), ("../out/a", "secret")]);
    for (link, target) in [
        ("d/file", "d/a"),
        ("directory", "d"),
        ("d/secret", ".env"),
        ("d/.env", "d/a"),
        ("escape", "../out/a"),
    ] {
        env.link(link, env.path(target).to_str().unwrap());
    }
    let mut client = env.serve_probe();
    let lines = client.probe("read d/file; append directory/file !; read d/a; readlink d/file");
    assert_eq!(lines, "ok text\nok\nok text!\nok ../d/a");
    client.assert_denied("read d/secret", "`secrets` rule");
    client.assert_denied("read d/.env", "`secrets` rule");
    client.assert_denied("read escape", "leads outside the root");
}

/// An exFAT image that is mounted until this is dropped.
struct ExfatMount(PathBuf);

impl ExfatMount {
    /// Mounts it on the root of `env`. Returns `None` if this machine or user cannot.
    fn create(env: &TestEnv) -> Option<Self> {
        let script =
            "truncate -s 16M image && mkfs.exfat image && mount -o loop -t exfat-fuse image box";
        let output = env.command_for("sh").args(["-c", script]).output().unwrap();
        output.status.success().then(|| Self(env.root.clone()))
    }
}

impl Drop for ExfatMount {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

#[test]
fn case_insensitive_filesystem_keeps_the_spelling_on_disk() {
    let env = TestEnv::new();
    let Some(_mount) = ExfatMount::create(&env) else {
        return report_skipped("mounting exFAT needs root, exfatprogs and exfat-fuse");
    };
    env.write("Docs/README.md", "old");
    env.configure("[tools.edit-file]\nrights = { read = ['Docs/**'], modify = ['Docs/**'] }");
    let list_paths = || Vec::from_iter(take_snapshot(&env.root).into_keys());
    let expected_paths = list_paths();
    let mut client = env.serve();
    let filename = "docs/readme.md";
    let edit = json!({ "old_text": "old", "new_text": "edited" });
    for (tool, arguments) in [
        ("edit-file", json!({ "filename": filename, "edits": [edit] })),
        ("create-file", json!({ "filename": filename, "content": "newer", "overwrite": true })),
        ("delete-file", json!({ "filename": filename })),
    ] {
        client.call_ok(tool, arguments);
        assert!(list_paths().iter().all(|path| expected_paths.contains(path)), "{tool}");
        assert_contains!(client.call_ok("undo", json!({})), "Docs/README.md");
        assert_eq!(list_paths(), expected_paths, "{tool}");
        assert_eq!(env.read(filename), "old");
    }
    client.call_ok("move-file", json!({ "filename": "Docs/README.md", "destination": filename }));
    assert_eq!(list_paths(), ["Docs", "Docs/readme.md"].map(PathBuf::from));
}
