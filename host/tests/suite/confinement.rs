//! Landlock: what the kernel refuses to the server itself, and what must keep working under it.

use std::net::TcpListener;

use crate::prelude::*;

fn is_landlock_available(env: &TestEnv) -> bool {
    let is_available = env.run(["inspect"]).expect_success().contains("Landlock is in force.");
    if !is_available {
        report_skipped("the kernel has no Landlock rules for files and TCP");
    }
    is_available
}

/// Returns the line that `syscall-probe.c` prints from inside a server.
fn make_system_calls_as_server(env: &TestEnv) -> String {
    env.write("../out/existing", "");
    env.write("../docs/existing", "");
    fs::copy("/bin/true", env.path("program")).unwrap();
    let mut compiler = env.command_for("cc");
    compiler.args(["-shared", "-fPIC", "-o", "probe.so"]);
    run_command(compiler.arg(get_repository_path().join("host/tests/syscall-probe.c")))
        .expect_success();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = env.command();
    command.args(["--root", "box", "--root", "docs:ro"]);
    command.env("LD_PRELOAD", env.temp_directory.join("probe.so"));
    command.env("PROBE_PORT", listener.local_addr().unwrap().port().to_string());
    let client = Client::start(command);
    let script = format!("kill -USR1 {}", client.server.id());
    run_command(env.command_for("sh").args(["-c", &script])).expect_success();
    let find_report =
        || env.read_log().lines().find(|line| line.contains("connect=")).map(String::from);
    wait_until("the report of the system calls", || find_report().is_some());
    find_report().unwrap()
}

#[test]
fn kernel_refuses_server_to_write_or_read_outside_roots_execute_or_connect() {
    let env = TestEnv::new();
    if !is_landlock_available(&env) {
        return;
    }
    // 13 is EACCES.
    assert_eq!(
        make_system_calls_as_server(&env),
        "write-inside=0 write-outside=13 write-read-only=13 read-outside=13 execute=13 connect=13"
    );
    assert!(env.exists("new") && !env.exists("../out/new") && !env.exists("../docs/new"));
}

#[test]
fn same_system_calls_succeed_if_config_disables_landlock() {
    let env = TestEnv::new();
    env.disable_landlock();
    assert_eq!(
        make_system_calls_as_server(&env),
        "write-inside=0 write-outside=0 write-read-only=0 read-outside=0 execute=0 connect=0"
    );
    assert_contains!(env.run(["inspect"]).expect_success(), "Landlock is not in force: the config");
    assert_contains!(env.run(["inspect", "--json"]).expect_success(), r#""landlock": false"#);
}

/// The history is the server's own write, which no right or deny rule restricts.
#[test]
fn call_cannot_write_history_through_symlink_that_appeared_after_start() {
    let env = TestEnv::new();
    if !is_landlock_available(&env) {
        return;
    }
    let mut client = env.serve();
    create_symlink(&env.outside_directory, env.home.join("history"));
    let error = client.call_err("create-file", json!({ "filename": "a", "content": "" }));
    assert_contains!(error, "Permission denied");
    assert!(take_snapshot(&env.outside_directory).is_empty() && !env.exists("a"));
}

#[test]
fn every_thread_is_confined_also_over_http() {
    let env = TestEnv::with_files([("a", "text")]);
    if !is_landlock_available(&env) {
        return;
    }
    let server = env.serve_http();
    let pid = server.process.id();
    for thread in fs::read_dir(format!("/proc/{pid}/task")).unwrap() {
        let thread_id = thread.unwrap().file_name().to_str().unwrap().parse().unwrap();
        // Set together with the ruleset, and inherited in the same way.
        assert_ne!(read_proc_status(thread_id, "NoNewPrivs"), Some(0));
    }
    assert_eq!(read_proc_status(pid, "NoNewPrivs"), Some(1));
}

#[test]
fn git_rules_that_are_replaced_after_start_apply() {
    let env =
        TestEnv::with_files([("../.git/HEAD", ""), ("../.gitignore", "a"), ("a", "x"), ("b", "x")]);
    let mut client = crate::git_ignore::serve_isolated(&env);
    let arguments = json!({ "query": "x", "output": "files" });
    assert_eq!(client.call_ok("search-content", arguments.clone()), "b");
    env.write("../new", "b");
    fs::rename(env.path("../new"), env.path("../.gitignore")).unwrap();
    assert_eq!(client.call_ok("search-content", arguments), "a");
}

#[test]
fn config_and_plugin_that_are_linked_after_start_are_loaded() {
    let env = TestEnv::new();
    let mut client = env.serve();
    env.write("../out/config.toml", "[tools.read-file]\nenabled = false");
    env.write("../out/tool.wasm", read_fixture("find-duplicates"));
    create_symlink(env.path("../out/config.toml"), env.home.join("config.toml"));
    create_symlink(env.path("../out/tool.wasm"), env.get_plugin_path("tool"));
    wait_until("the plugin", || client.offers_tool("find-duplicates"));
    assert!(!client.offers_tool("read-file"));
    client.call_ok("find-duplicates", json!({}));
}

/// Returns the processes below `pid`, at any depth.
fn list_descendants(pid: u32) -> Vec<u32> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let children = pids.filter(|child| read_proc_status(*child, "PPid") == Some(pid.into()));
    children.flat_map(|child| [vec![child], list_descendants(child)].concat()).collect()
}

#[test]
fn recreated_root_is_served_by_one_confined_successor() {
    let env = TestEnv::new();
    if !is_landlock_available(&env) {
        return;
    }
    env.install("probe");
    let mut client = env.serve();
    for _ in 0..3 {
        fs::remove_dir_all(&env.root).unwrap();
        fs::create_dir(&env.root).unwrap();
        let write_id = client.send_call("create-file", json!({ "filename": "a", "content": "x" }));
        assert_eq!(client.call_ok("read-file", json!({ "filename": "a" })), "x");
        assert!(!client.wait_for_reply(write_id).is_error);
        client.call_ok("undo", json!({}));
        assert!(!env.exists("a"));
    }
    assert_contains!(
        client.request("tools/call", json!({ "name": "x" }))["error"].to_string(),
        "no tool"
    );

    let id = client.send_call("probe", parse_steps("write a x; spin"));
    wait_until("the write", || fs::read_dir(&env.root).unwrap().count() > 0);
    client.notify("notifications/cancelled", json!({ "requestId": id }));
    wait_until("the rollback", || env.run(["audit"]).expect_success().contains("cancelled"));
    assert!(take_snapshot(&env.root).is_empty());

    // The server's helper, the successor, and the successor's helper.
    let pid = client.server.id();
    wait_until("earlier successors to exit", || list_descendants(pid).len() == 3);
    let descendants = list_descendants(pid);
    assert_eq!(read_proc_status(descendants[1], "NoNewPrivs"), Some(1));
    drop(client);
    // A zombie has no memory.
    let has_exited = |pid: &u32| read_proc_status(*pid, "VmSize").is_none();
    wait_until("the descendants to exit", || descendants.iter().all(has_exited));
}
