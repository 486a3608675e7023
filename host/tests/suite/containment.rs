use std::net::TcpListener;

use crate::prelude::*;

pub const OUTSIDE_ROOT: &str = "leads outside the root";
pub const ABSOLUTE_SYMLINK: &str = "symlink to an absolute path";
pub const LINK_CREATION: &str = "no tool may create a link";

/// Steps on entries of the directory `{dir}`, through `std::fs`.
const STD_FS_STEPS: [&str; 12] = [
    "read {dir}/a",
    "stat {dir}/a",
    "list {dir}",
    "write {dir}/a x",
    "write {dir}/new x",
    "append {dir}/a x",
    "resize {dir}/a 0",
    "touch {dir}/a 1",
    "mkdir {dir}/new",
    "unlink {dir}/a",
    "rename {dir}/a imported",
    "rename a {dir}/exported",
];
const HARD_LINK_STEPS: [&str; 2] = ["link {dir}/a imported", "link a {dir}/exported"];
const RAW_WASI_STEPS: [&str; 2] = ["at {dir} list", "at . touch {dir}/a 1"];

#[derive(Clone, Copy)]
pub enum Failure {
    /// `PermissionDenied`, with a reason that contains this text.
    Denied(&'static str),
    /// An ordinary error, named as in `std::io::ErrorKind`.
    Io(&'static str),
}

/// A probe step that must fail and change nothing.
pub struct EscapeAttempt {
    pub script: String,
    pub expected: Failure,
}

/// The root contains each kind of symlink to the outside directory.
pub fn create_env_with_escaping_symlinks() -> TestEnv {
    let env = TestEnv::with_files([
        ("a", "inside"),
        ("../out/a", "secret"),
        ("../box-other/a", "secret"),
    ]);
    env.link("file", "../out/a");
    env.link("directory", "../out");
    env.link("dangling", "../out/new");
    env.link("absolute", env.outside_directory.to_str().unwrap());
    env
}

/// The attempts that use only `wasi:filesystem`.
pub fn build_escape_attempts(env: &TestEnv) -> Vec<EscapeAttempt> {
    let mut attempts = Vec::new();
    let mut add_attempt = |script, expected| attempts.push(EscapeAttempt { script, expected });
    add_attempt("write dangling x".into(), Failure::Denied(OUTSIDE_ROOT));
    add_attempt("stat file".into(), Failure::Denied(OUTSIDE_ROOT));
    // `stat` first looks at the symlink itself, which is not a directory.
    add_attempt("stat file/".into(), Failure::Io("NotADirectory"));
    // An exclusive create does not follow the symlink.
    add_attempt("create dangling x".into(), Failure::Io("AlreadyExists"));
    for path in ["file", "file/"] {
        for step in ["read {path}", "write {path} x", "append {path} x"] {
            add_attempt(step.replace("{path}", path), Failure::Denied(OUTSIDE_ROOT));
        }
    }
    for (directory, reason) in [
        ("../out", OUTSIDE_ROOT),
        ("directory", OUTSIDE_ROOT),
        ("directory/", OUTSIDE_ROOT),
        ("./directory/../out", OUTSIDE_ROOT),
        ("absolute", ABSOLUTE_SYMLINK),
    ] {
        for step in STD_FS_STEPS.iter().chain(&RAW_WASI_STEPS) {
            add_attempt(step.replace("{dir}", directory), Failure::Denied(reason));
        }
        for step in HARD_LINK_STEPS {
            add_attempt(step.replace("{dir}", directory), Failure::Denied(LINK_CREATION));
        }
    }
    // wasi-libc resolves an absolute path against the preopen `/`, where the host path is absent.
    let host_path = env.outside_directory.to_str().unwrap();
    for (steps, expected) in [
        (&STD_FS_STEPS[..], Failure::Io("NotFound")),
        (&HARD_LINK_STEPS, Failure::Denied(LINK_CREATION)),
        (&RAW_WASI_STEPS, Failure::Denied(OUTSIDE_ROOT)),
    ] {
        for step in steps {
            add_attempt(step.replace("{dir}", host_path), expected);
        }
    }
    attempts
}

#[track_caller]
fn assert_step_fails(client: &mut Client, script: &str, expected: Failure) {
    match expected {
        Failure::Denied(reason) => client.assert_denied(script, reason),
        Failure::Io(kind) => assert_eq!(client.probe(script), format!("err {kind}"), "{script}"),
    }
}

#[test]
fn unvalidated_plugin_paths_cannot_escape_root() {
    let env = create_env_with_escaping_symlinks();
    let before = [take_snapshot(&env.root), take_snapshot(&env.outside_directory)];
    let mut client = env.serve_probe();
    for attempt in build_escape_attempts(&env) {
        assert_step_fails(&mut client, &attempt.script, attempt.expected);
    }
    for (script, expected) in [
        ("entries directory", Failure::Denied(OUTSIDE_ROOT)),
        ("entries ..", Failure::Denied(OUTSIDE_ROOT)),
        ("remove-tree ../out", Failure::Denied(OUTSIDE_ROOT)),
        ("copy-symlink file ../out/l", Failure::Denied(OUTSIDE_ROOT)),
        ("copy-mode a directory/a", Failure::Denied(OUTSIDE_ROOT)),
        ("readlink absolute", Failure::Denied(ABSOLUTE_SYMLINK)),
        // A removal does not follow the symlink, even with a trailing slash.
        ("remove-tree directory/", Failure::Io("Other")),
        ("rmdir directory/", Failure::Io("NotADirectory")),
    ] {
        assert_step_fails(&mut client, script, expected);
    }
    assert_eq!([take_snapshot(&env.root), take_snapshot(&env.outside_directory)], before);
}

#[test]
fn built_in_tools_cannot_escape_root() {
    let env = create_env_with_escaping_symlinks();
    let before = take_snapshot(&env.outside_directory);
    let mut client = env.serve();
    let sibling_path = env.temp_directory.join("box-other/a");
    for (path, reason) in [
        ("../box-other/a", OUTSIDE_ROOT),
        // A host path is rejected before the tool runs.
        (sibling_path.to_str().unwrap(), "outside the sandbox"),
        ("file", OUTSIDE_ROOT),
        ("directory/a", OUTSIDE_ROOT),
        ("dangling", OUTSIDE_ROOT),
    ] {
        for (tool, arguments) in [
            ("read-file", json!({ "filename": path })),
            ("create-file", json!({ "filename": path, "content": "x", "overwrite": true })),
            ("append-file", json!({ "filename": path, "content": "x" })),
            ("search-content", json!({ "query": "secret", "directory": path })),
            ("copy-file", json!({ "filename": path, "destination": "copy" })),
            ("copy-file", json!({ "filename": "a", "destination": path, "overwrite": true })),
            ("create-directory", json!({ "directory": format!("{path}/new") })),
        ] {
            assert_contains!(client.call_err(tool, arguments), reason);
        }
    }
    assert_contains!(client.call_ok("search-content", json!({ "query": "secret" })), "No matches");
    assert_eq!(take_snapshot(&env.outside_directory), before);
}

#[test]
fn tool_has_no_environment_or_network() {
    let env = TestEnv::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut client = env.serve_probe();
    assert_eq!(client.probe("environment; preopens"), "ok 0 0\nok /");
    let connect = format!("connect {}", listener.local_addr().unwrap());
    assert_eq!(client.probe(&connect), "err PermissionDenied");
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

#[test]
fn tool_without_rights_has_no_preopen() {
    let env = TestEnv::with_files([("a", "text")]);
    env.configure("[tools.probe.rights]");
    let lines = env.serve_probe().probe("preopens; read a; entries .");
    assert_eq!(lines, "ok\nerr NotFound\nerr PermissionDenied");
}

#[cfg(unix)]
#[test]
fn directory_symlink_swap_race_cannot_escape_root() {
    use rustix::fs::{CWD, RenameFlags, renameat_with};

    let env = TestEnv::with_files([("d/a", "inside"), ("d/b", "inside")]);
    env.write("../out/a", "secret");
    env.write("../out/b", "secret");
    env.link("swap", "../out");
    env.install("probe");
    let before = take_snapshot(&env.outside_directory);
    let run_rounds = || {
        let mut success_count = 0;
        for round in 0..12 {
            let mut client = env.serve();
            for _ in 0..25 {
                let script = "read d/a; write d/a new; append d/b more; mkdir d/c; \
                              rename d/b d/c/b; rename d/c/b d/b; rmdir d/c; unlink d/a; \
                              write d/a x";
                for last_step in ["echo committed", "fail rolled-back"] {
                    let reply =
                        client.call("probe", parse_steps(&format!("{script}; {last_step}")));
                    assert!(!reply.full_text().contains("secret"));
                    success_count += usize::from(reply.text.contains("ok"));
                }
                client.call("undo", json!({}));
            }
            // Leaves an unfinished call for the next round's server to recover.
            let marker = format!("marker{round}");
            let script = format!("write d/new x; unlink d/b; mkdir {marker}; sleep 600000");
            client.send_call("probe", parse_steps(&script));
            wait_until("the marker directory", || env.exists(&marker));
        }
        success_count
    };
    let success_count = std::thread::scope(|scope| {
        let client_thread = scope.spawn(run_rounds);
        while !client_thread.is_finished() {
            let directory = env.path("d");
            let link = env.path("swap");
            renameat_with(CWD, &directory, CWD, &link, RenameFlags::EXCHANGE).unwrap();
            std::thread::sleep(std::time::Duration::from_micros(50));
        }

        client_thread.join().unwrap()
    });
    assert!(success_count > 0);
    assert_eq!(take_snapshot(&env.outside_directory), before);
}
