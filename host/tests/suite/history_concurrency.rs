//! No byte that another program writes is lost: each is in the root or in the history.

use std::collections::HashSet;
use std::io::Write;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use rustix::fs::{Mode, OFlags};

use crate::differential::generate_script;
use crate::prelude::*;

/// Runs `scenario` while a thread passes numbered tokens to `write_token`, which returns whether it
/// wrote one. Then asserts that each written token still exists.
fn assert_no_token_is_lost(
    env: &TestEnv,
    mut write_token: impl FnMut(usize, &str) -> bool + Send,
    scenario: impl FnOnce(),
) {
    let is_done = AtomicBool::new(false);
    let written = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut written = Vec::new();
            for index in (0..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                if write_token(index, &format!("<{index}>")) {
                    written.push(index);
                }
                std::thread::sleep(Duration::from_micros(300));
            }
            written
        });
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(scenario));
        is_done.store(true, Ordering::Relaxed);
        result.map(|()| writer.join().unwrap()).unwrap()
    });
    assert!(!written.is_empty());
    let mut found = collect_tokens(&env.root);
    found.extend(collect_tokens(&env.home.join("history")));
    let lost: Vec<_> = written.iter().filter(|index| !found.contains(index)).collect();
    assert!(lost.is_empty(), "lost {} of {} tokens: {lost:?}", lost.len(), written.len());
    let mut paths = take_snapshot(&env.root).into_keys();
    assert_eq!(paths.find(|path| path.to_string_lossy().contains(".file-manager-staged-")), None);
}

fn collect_tokens(directory: &Path) -> HashSet<usize> {
    let mut tokens = HashSet::new();
    for entry in walkdir::WalkDir::new(directory)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        let text = String::from_utf8_lossy_owned(fs::read(entry.path()).unwrap());
        tokens.extend(
            text.split('<').filter_map(|part| part.split_once('>')?.0.parse::<usize>().ok()),
        );
    }
    tokens
}

fn append_token(path: &Path, token: &str) -> bool {
    let file = fs::File::options().append(true).open(path);
    file.and_then(|mut file| file.write_all(token.as_bytes())).is_ok()
}

fn for_each_history_location(scenario: impl Fn(&TestEnv)) {
    scenario(&TestEnv::new());
    let env = TestEnv::new();
    let _history = env.move_history_to_tmpfs();
    scenario(&env);
}

#[test]
fn files_created_in_a_directory_during_its_deletion_survive() {
    for is_cancelled in [false, true] {
        let env = TestEnv::new();
        let _history = env.move_history_to_tmpfs();
        for index in 0..5000 {
            env.write(&format!("build/{index}"), "output");
        }
        // Like a working directory, the handle follows the directory when it is renamed.
        let directory = fs::File::open(env.path("build")).unwrap();
        let create_file = |index, token: &str| {
            let flags = OFlags::CREATE | OFlags::WRONLY;
            let file =
                rustix::fs::openat(directory.as_fd(), format!("new{index}"), flags, Mode::RWXU);
            file.is_ok_and(|file| fs::File::from(file).write_all(token.as_bytes()).is_ok())
        };
        let mut client = env.serve();
        assert_no_token_is_lost(&env, create_file, || {
            let id =
                client.send_call("delete-file", json!({ "filename": "build", "recursive": true }));
            if is_cancelled {
                wait_until("the deletion to begin", || !env.exists("build"));
                client.notify("notifications/cancelled", json!({ "requestId": id }));
                client.call_ok("list-files", json!({}));
            } else {
                assert!(!client.wait_for_reply(id).is_error);
            }
        });
    }
}

#[test]
fn appends_during_edits_survive() {
    for_each_history_location(|env| {
        env.write("log", "edit 0;");
        let mut client = env.serve();
        assert_no_token_is_lost(
            env,
            |_, token| append_token(&env.path("log"), token),
            || {
                let mut edit_count = 0;
                for _ in 0..200 {
                    let edit = json!({ "old_text": format!("edit {edit_count};"), "new_text": format!("edit {};", edit_count + 1) });
                    let reply =
                        client.call("edit-file", json!({ "filename": "log", "edits": [edit] }));
                    if reply.is_error {
                        assert_contains!(reply.full_text(), "another program");
                    }
                    edit_count += usize::from(
                        env.read("log").starts_with(&format!("edit {};", edit_count + 1)),
                    );
                }
            },
        );
    });
}

#[test]
fn writes_during_random_operations_and_undo_survive() {
    const PATHS: [&str; 5] = ["a", "b", "d/a", "d/b", "d/d/b"];
    for_each_history_location(|env| {
        let mut client = env.serve_probe();
        let mut runner = TestRunner::new(build_proptest_config(1));
        assert_no_token_is_lost(
            env,
            |index, token| append_token(&env.path(PATHS[index % PATHS.len()]), token),
            || {
                for _ in 0..200 {
                    for path in PATHS {
                        _ = fs::create_dir_all(env.path(path).parent().unwrap());
                        _ = fs::File::create_new(env.path(path));
                    }
                    let script = generate_script().new_tree(&mut runner).unwrap().current();
                    client.call_err("probe", parse_steps(&format!("{script}; fail requested")));
                    client.call("probe", parse_steps(&script));
                    client.call("undo", json!({}));
                }
            },
        );
    });
}

#[test]
fn writes_during_kills_and_recovery_survive() {
    const PATHS: [&str; 4] = ["written", "appended", "deleted", "d/moved"];
    let script = "write-repeated written x 200000; append appended y; unlink deleted; \
                  rename d/moved moved; write new z; remove-tree d; fail requested";
    for_each_history_location(|env| {
        env.install("probe");
        let mut random = fastrand::Rng::with_seed(1);
        assert_no_token_is_lost(
            env,
            |index, token| append_token(&env.path(PATHS[index % PATHS.len()]), token),
            || {
                for _ in 0..100 {
                    let mut client = env.serve();
                    _ = fs::create_dir(env.path("d"));
                    for path in PATHS {
                        _ = fs::File::create_new(env.path(path));
                    }
                    let start = std::time::Instant::now();
                    client.call("probe", parse_steps(&script.replace("; fail requested", "")));
                    client.call("undo", json!({}));
                    let duration = start.elapsed();
                    client.send_call("probe", parse_steps(script));
                    std::thread::sleep(duration.mul_f64(random.f64().powi(2)));
                }
                env.serve();
            },
        );
    });
}

#[test]
fn file_that_another_program_keeps_open_is_not_copied_away() {
    let env = TestEnv::with_files([("log", "1")]);
    let _history = env.move_history_to_tmpfs();
    let mut log = fs::File::options().append(true).open(env.path("log")).unwrap();
    let error = env.serve().call_err("delete-file", json!({ "filename": "log" }));
    assert_contains!(error, "open for writing");
    log.write_all(b"2").unwrap();
    assert_eq!(env.read("log"), "12");
}

#[test]
fn servers_on_nested_roots_lose_no_edit() {
    const EDIT_COUNT: usize = 1000;
    let env = TestEnv::with_files([("child/a", "end")]);
    let mut servers = [(env.serve(), "child/a"), (env.serve_with(["box/child"]), "a")];
    std::thread::scope(|scope| {
        for (client, filename) in &mut servers {
            scope.spawn(move || {
                for _ in 0..EDIT_COUNT {
                    let edit = json!({ "old_text": "end", "new_text": "x\nend" });
                    client.call_ok("edit-file", json!({ "filename": filename, "edits": [edit] }));
                }
            });
        }
    });
    assert_eq!(env.read("child/a").matches('x').count(), 2 * EDIT_COUNT);
}

#[test]
fn change_that_a_rollback_leaves_is_reported_and_stays_undoable() {
    let env = TestEnv::with_files([("a", "old"), ("source", "new")]);
    let mut client = env.serve_probe();
    let id = client.send_call("probe", parse_steps("rename source a; wait-for go; fail requested"));
    wait_until("the replacement of `a`", || !env.exists("source"));
    assert!(append_token(&env.path("a"), " and more"));
    env.write("go", "");
    let reply = client.wait_for_reply(id);
    assert_contains!(reply.notices, "a was not rolled back", "with their backups, as call ");
    assert_contains!(env.run(["audit"]).expect_success(), "deleted a", "moved source to a");
    assert_contains!(env.run(["history"]).expect_success(), "failed, not rolled back");

    let call_id = reply.notices.split("as call ").nth(1).unwrap().split('.').next().unwrap();
    fs::rename(env.path("a"), env.path("saved")).unwrap();
    client.call_ok("undo", json!({ "id": call_id }));
    assert_eq!([env.read("a"), env.read("saved")], ["old", "new and more"]);
}
