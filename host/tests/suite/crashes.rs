use std::time::Instant;

use crate::prelude::*;

/// Repeatedly kills a server at a random time during `script`, and asserts that no file is partly
/// written and that the next server restores a consistent tree.
fn assert_atomic_under_kill(env: &TestEnv, script: &str) {
    const KILL_COUNT: u32 = 100;
    let before = take_snapshot(&env.root);
    let mut client = env.serve_probe();
    client.probe("echo loaded");
    let start = Instant::now();
    client.probe(script);
    let duration = start.elapsed();
    let after = take_snapshot(&env.root);
    client.call_ok("undo", json!({}));

    let mut random = fastrand::Rng::with_seed(1);
    let mut interrupted_count = 0;
    for _ in 0..KILL_COUNT {
        client.send_call("probe", parse_steps(script));
        std::thread::sleep(duration.mul_f64(1.2 * random.f64().powi(2)));
        drop(client);
        let after_kill = take_snapshot(&env.root);
        for (path, entry) in &after_kill {
            let is_staged = path.to_string_lossy().contains(".file-manager-staged-");
            let is_complete = [&before, &after].iter().any(|tree| tree.get(path) == Some(entry));
            assert!(is_staged || is_complete, "{path:?} is partial: {entry:?}");
        }
        interrupted_count += u32::from(after_kill != before && after_kill != after);

        client = env.serve();
        if take_snapshot(&env.root) == after {
            client.call_ok("undo", json!({}));
        }
        assert_eq!(take_snapshot(&env.root), before);
        client.probe("echo loaded");
    }
    assert!(interrupted_count > 0, "none of {KILL_COUNT} kills interrupted a call");
}

fn kill_during_large_overwrite(env: &TestEnv) {
    env.write("big", "old!".repeat(2_000_000));
    assert_atomic_under_kill(env, "write-repeated big new! 2000000");
}

#[test]
fn kill_during_large_overwrite_leaves_old_or_new_content() {
    kill_during_large_overwrite(&TestEnv::new());
}

#[test]
fn kill_during_multi_file_call_leaves_all_changes_or_none() {
    kill_during_multi_file_call(&TestEnv::new());
}

#[cfg(target_os = "linux")]
#[test]
fn kills_are_atomic_with_the_history_on_another_filesystem() {
    for scenario in [kill_during_large_overwrite, kill_during_multi_file_call] {
        let env = TestEnv::new();
        let _history = env.move_history_to_tmpfs();
        scenario(&env);
    }
}

fn kill_during_multi_file_call(env: &TestEnv) {
    for index in 0..30 {
        for name in ["written", "moved", "deleted"] {
            env.write(&format!("d{}/{name}{index}", index % 3), format!("old {name} {index}"));
        }
    }
    let build_steps = |index: u32| {
        let source = format!("d{}", index % 3);
        let target = format!("new{index}");
        format!(
            "write {source}/written{index} new; mkdir {target}; \
             write-repeated {target}/made x 9000; \
             rename {source}/moved{index} {target}/moved; unlink {source}/deleted{index}"
        )
    };
    assert_atomic_under_kill(env, &(0..30).map(build_steps).collect::<Vec<_>>().join("; "));
}

#[test]
fn recovery_preserves_later_external_changes() {
    let env = TestEnv::with_files([("gone", "old")]);
    let mut client = env.serve_probe();
    client.send_call("probe", parse_steps("unlink gone; write a ours; write b ours; sleep 600000"));
    wait_until("the call to create b", || env.exists("b"));
    drop(client);
    env.write("a", "external edit");
    assert_eq!(env.serve().call_ok("list-files", json!({})), "a\ngone");
    assert_eq!(env.read("a"), "external edit");
}

#[cfg(target_os = "linux")]
#[test]
fn full_disk_returns_error_and_preserves_content() {
    let env = TestEnv::new();
    if run_command(env.command_for("unshare").args(["-rm", "true"])).code != Some(0) {
        report_skipped("mounting a tmpfs requires user namespaces");
        return;
    }
    let mut command = env.command_for("unshare");
    let script = "mount -t tmpfs -o size=1m none box && printf old > box/a && exec \"$SERVER\"";
    command.args(["-rm", "sh", "-c", script]).stderr(std::process::Stdio::null());
    let mut client = Client::start(command);
    let content = "x".repeat(2 << 20);
    for (tool, arguments) in [
        ("create-file", json!({ "filename": "a", "content": content, "overwrite": true })),
        ("create-file", json!({ "filename": "d/new", "content": content })),
        ("append-file", json!({ "filename": "a", "content": content })),
    ] {
        assert_contains!(client.call_err(tool, arguments), "the disk is full");
        assert_eq!(client.call_ok("read-file", json!({ "filename": "a" })), "old");
        assert_eq!(client.call_ok("list-files", json!({})), "a");
    }
    client.call_ok("create-file", json!({ "filename": "fits", "content": &content[..900_000] }));
}

#[test]
fn recovery_preserves_backup_restored_by_interrupted_undo() {
    let env = TestEnv::with_files([("a", "old")]);
    let mut client = env.serve_probe();
    client.probe("unlink a");
    client.send_call("probe", parse_steps("undo; write b new; sleep 600000"));
    wait_until("the call to create b", || env.exists("b"));
    drop(client);
    env.run(["undo"]).expect_success();
    assert!(env.read("a") == "old" && !env.exists("b"));
}
