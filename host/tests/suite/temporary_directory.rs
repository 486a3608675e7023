//! The private directory of a call. In the steps of `probe-sdk`, it is `$TMP`.

use crate::prelude::*;

fn serve_probe_sdk(env: &TestEnv) -> Client {
    env.install("probe-sdk");
    env.serve()
}

#[track_caller]
fn run_steps(client: &mut Client, script: &str) -> Vec<String> {
    client.call_ok("probe-sdk", parse_steps(script)).lines().map(String::from).collect()
}

fn count_temporary_entries(env: &TestEnv) -> usize {
    fs::read_dir(env.home.join("tmp")).unwrap().count()
}

#[test]
fn directory_is_writable_without_rights_and_is_in_no_root() {
    let env = TestEnv::with_files([("tmp/a", "in the root")]);
    let before = take_snapshot(&env.root);
    let mut client = serve_probe_sdk(&env);
    let script = "mkdir $TMP/d; write $TMP/d/.env one; append $TMP/d/.env two; \
                  rename $TMP/d/.env $TMP/b; rmdir $TMP/d; read $TMP/b; list $TMP; list .; read /tmp/a";
    assert_eq!(
        run_steps(&mut client, script)[5..],
        ["ok onetwo", "ok b", "ok tmp", "ok in the root"]
    );
    assert_eq!(take_snapshot(&env.root), before);
    assert!(!client.call("probe-sdk", parse_steps("write $TMP/a x")).notices.contains("Call id"));
}

#[test]
fn directory_is_gone_after_success_and_crash() {
    let env = TestEnv::new();
    let mut client = serve_probe_sdk(&env);
    run_steps(&mut client, "mkdir $TMP/d; write-unclosed $TMP/d/a x");
    assert_eq!(count_temporary_entries(&env), 0);
    assert_contains!(client.call_err("probe-sdk", parse_steps("write $TMP/a x; crash")), "crashed");
    assert_eq!(count_temporary_entries(&env), 0);
    assert_eq!(run_steps(&mut client, "list $TMP"), ["ok"]);
}

#[test]
fn call_that_does_not_use_directory_creates_none() {
    let env = TestEnv::with_files([("a", "x")]);
    assert_eq!(run_steps(&mut serve_probe_sdk(&env), "read a"), ["ok x"]);
    assert!(!env.home.join("tmp").exists());
}

#[test]
fn paths_and_links_cannot_leave_directory() {
    let env = TestEnv::with_files([("a", "x")]);
    let script = "write $TMP/b x; write $TMP/../c x; read $TMP/../../grants.toml; list $TMP/..; \
                  link a $TMP/c; link $TMP/b c; rename $TMP/b c; rename a $TMP/c";
    let lines = run_steps(&mut serve_probe_sdk(&env), script);
    assert_eq!(lines[1..6], ["err PermissionDenied"; 5]);
    assert_eq!(lines[6..], ["err CrossesDevices"; 2]);
    assert!(env.exists("a") && !env.exists("c"));
}

#[test]
fn size_is_bounded_and_deletion_frees_space_unless_file_is_open() {
    let env = TestEnv::new();
    env.configure("[tools.probe-sdk.limits]\ntemporary_mib = 1");
    let mut client = serve_probe_sdk(&env);
    let full = "err StorageFull";
    // wasi-libc reports every failed write to a stream as `EIO`.
    let failed = "err InputOutputError";
    let script = "write-repeated $TMP/a x 600000; write-repeated $TMP/b x 600000; unlink $TMP/a; \
                  write-repeated $TMP/b x 600000; resize $TMP/b 2000000; write-at $TMP/b 2000000 x";
    let reply = client.call("probe-sdk", parse_steps(script));
    assert_eq!(Vec::from_iter(reply.text.lines()), ["ok", failed, "ok", "ok", full, failed]);
    assert_contains!(reply.notices, "limit of 1 MiB", "temporary_mib");

    let script = "write-unclosed $TMP/a x; resize $TMP/a 600000; unlink $TMP/a; \
                  write-repeated $TMP/b x 600000";
    assert_eq!(run_steps(&mut client, script), ["ok", "ok", "ok", failed]);

    let steps = Vec::from_iter((0..257).map(|index| format!("mkdir $TMP/{index}")));
    assert_eq!(run_steps(&mut client, &steps.join(";"))[255..], ["ok", full]);
}

#[test]
fn server_removes_directory_of_dead_process_but_not_of_running_one() {
    let env = TestEnv::new();
    for name in ["dead", "running"] {
        env.write(&format!("../home/tmp/{name}/a"), "");
        env.write(&format!("../home/tmp/{name}.lock"), "");
    }
    let lock = fs::File::create(env.home.join("tmp/running.lock")).unwrap();
    lock.lock().unwrap();
    env.serve();
    assert_eq!(count_temporary_entries(&env), 2);
    assert!(env.exists("../home/tmp/running/a"));
}
