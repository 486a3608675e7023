use std::time::{Duration, UNIX_EPOCH};

use crate::prelude::*;

#[test]
fn exceeded_resource_limit_reports_cause_and_rolls_back() {
    let env = TestEnv::with_files([("a", "old")]);
    env.configure("[limits]\nwritten_mib = 4");
    let mut client = env.serve_probe();
    for (step, expected_error) in [
        ("allocate", "memory limit of 256 MiB"),
        ("recurse", "stack overflowed"),
        ("print-loop", "printed more than 1 MiB"),
        ("leak-handles", "256 open handles"),
        ("leak-handles a", "256 open handles"),
        ("panic", "requested panic"),
        ("repeat x 100000000", "reply limit of 8 MiB"),
        ("repeat \u{1} 2000000", "reply limit of 8 MiB"),
        ("write-repeated big x 5000000", "at most 4 MiB"),
        ("resize a 99999999999", "at most 4 MiB"),
        ("write-at a 99999999999 x", "at most 4 MiB"),
    ] {
        let error =
            client.call_err("probe", parse_steps(&format!("write a new; write b new; {step}")));
        assert_contains!(error, expected_error, "were rolled back");
        assert_eq!(client.probe("list .; read a"), "ok a\nok old");
    }
}

#[test]
fn busy_or_sleeping_call_blocks_no_other_call() {
    let env = TestEnv::with_files([("a", "text")]);
    env.configure("[tools.probe]\nrights.read = ['**']");
    let mut client = env.serve_probe();
    for script in ["spin", "spin", "spin", "sleep 600000"] {
        client.send_call("probe", parse_steps(script));
    }
    for content in ["one", "two"] {
        client.call_ok(
            "create-file",
            json!({ "filename": "a", "content": content, "overwrite": true }),
        );
        assert_eq!(client.call_ok("read-file", json!({ "filename": "a" })), content);
    }
    assert!(client.pending_messages.is_empty(), "{:?}", client.pending_messages);
}

#[test]
fn timeout_stops_busy_and_sleeping_calls() {
    let env = TestEnv::new();
    env.configure("[tools.probe]\nlimits.seconds = 1");
    let mut client = env.serve_probe();
    for script in ["spin", "sleep 600000"] {
        assert_contains!(client.call_err("probe", parse_steps(script)), "time limit of 1 s");
        assert_eq!(client.probe("echo next"), "next");
    }
}

#[test]
fn calls_beyond_instance_pool_size_are_queued() {
    let env = TestEnv::new();
    env.configure("[tools.probe]\nrights.read = ['**']");
    let mut client = env.serve_probe();
    let ids: Vec<_> =
        (0..300).map(|_| client.send_call("probe", parse_steps("sleep 20"))).collect();
    for id in ids {
        assert_eq!(client.wait_for_reply(id).text, "ok");
    }
}

#[test]
fn out_of_range_and_negative_mtimes_are_handled() {
    let env = TestEnv::with_files([("a", ""), ("old", "")]);
    let before_1970 = UNIX_EPOCH - Duration::from_secs(1 << 25);
    env.set_mtime("old", before_1970);
    let mut client = env.serve_probe();
    client.probe(&format!("at . touch a {}; at . touch a {}", u64::MAX, i64::MAX));
    assert_contains!(client.call_ok("list-files", json!({ "details": true })), "a\t0", "old\t0");
    client.call_ok("create-file", json!({ "filename": "old", "content": "x", "overwrite": true }));
    client.call_ok("undo", json!({}));
    assert_eq!(env.get_mtime("old"), before_1970);
}
