//! Runs random sequences of filesystem operations in the sandbox and natively, and compares them.
#![cfg(unix)]

#[path = "../probe/src/std_fs.rs"]
mod std_fs;

use std::cell::RefCell;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use crate::prelude::*;

pub fn generate_script() -> impl Strategy<Value = String> {
    let path = "(d/|e/|to-d/|d/d/)?(a|b|d|e|to-a|dangling)";
    let join = |(operation, path): (String, String)| format!("{operation} {path}");
    let read_step = ("read|stat|lstat|list", path).prop_map(join);
    let entry_step = ("mkdir|rmdir|unlink", path).prop_map(join);
    let write_operation = "write|create|append|write-unclosed|resize|touch|write-at";
    let write_step = (write_operation, path, 0..12).prop_map(|(operation, path, number)| {
        let text = if operation == "write-at" { " xy" } else { "" };
        format!("{operation} {path} {number}{text}")
    });
    let rename_step = (path, path).prop_map(|(from, to)| format!("rename {from} {to}"));
    let step = prop_oneof![2 => read_step, 3 => entry_step, 5 => write_step, 4 => rename_step];
    proptest::collection::vec(step, 1..25).prop_map(|steps| steps.join("; "))
}

fn create_fixture_tree(env: &TestEnv, name: &str) {
    let directory = env.temp_directory.join(name);
    // A new root would cost a confined server one successor process for each case.
    for entry in fs::read_dir(directory).unwrap() {
        let path = entry.unwrap().path();
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
    }
    let prefix = format!("../{name}");
    for (path, mode) in [("a", 0o755), ("b", 0o600), ("d/a", 0o644), ("d/d/b", 0o640)] {
        env.write(&format!("{prefix}/{path}"), format!("the text of {path}"));
        env.set_mode(&format!("{prefix}/{path}"), mode);
    }
    env.set_mode(&format!("{prefix}/d/d"), 0o700);
    for (link, target) in [("to-a", "a"), ("to-d", "d"), ("dangling", "b2")] {
        env.link(&format!("{prefix}/{link}"), target);
    }
}

fn run_natively(base: &Path, script: &str) -> Vec<String> {
    let mut open_files = Vec::new();
    let mut lines = Vec::new();
    for step in script.split("; ") {
        let words: Vec<_> = step.split(' ').collect();
        let result = std_fs::run_step(base, &words, &mut open_files).unwrap();
        lines.push(std_fs::format_result(result));
    }
    lines
}

/// Where several errors apply, the sandbox and the OS may report different ones.
fn strip_error_kinds<T: AsRef<str>>(lines: impl IntoIterator<Item = T>) -> Vec<String> {
    let strip_kind = |line: &str| if line.starts_with("err") { "err".into() } else { line.into() };
    lines.into_iter().map(|line| strip_kind(line.as_ref())).collect()
}

#[test]
fn random_operations_match_native_filesystem_and_are_reversible() {
    compare_random_operations(&TestEnv::new());
}

#[cfg(target_os = "linux")]
#[test]
fn random_operations_are_reversible_with_the_history_on_another_filesystem() {
    let env = TestEnv::new();
    let _history = env.move_history_to_tmpfs();
    compare_random_operations(&env);
}

fn compare_random_operations(env: &TestEnv) {
    let client = RefCell::new(env.serve_probe());
    let outcome = TestRunner::new(build_proptest_config(400)).run(&generate_script(), |script| {
        let mut client = client.borrow_mut();
        for name in ["box", "out"] {
            create_fixture_tree(env, name);
        }
        env.run(["history", "--purge"]).expect_success();
        let before = take_snapshot(&env.root);

        let error = client.call_err("probe", parse_steps(&format!("{script}; panic")));
        assert_contains!(error, "requested panic");
        assert_eq!(take_snapshot(&env.root), before, "after a trap");

        let lines = strip_error_kinds(client.probe(&script).lines());
        assert_eq!(lines, strip_error_kinds(run_natively(&env.outside_directory, &script)));
        assert_eq!(take_snapshot(&env.root), take_snapshot(&env.outside_directory));

        let undo_reply = client.call("undo", json!({}));
        assert!(
            !undo_reply.is_error || undo_reply.text.contains("nothing to undo"),
            "{}",
            undo_reply.full_text()
        );
        assert_eq!(take_snapshot(&env.root), before, "after undo");
        Ok(())
    });
    outcome.unwrap();
}
