//! What the audit log keeps when it reaches its size limit.

use crate::prelude::*;

#[test]
fn flood_of_denials_evicts_only_its_own_records_and_leaves_a_gap() {
    const FLOOD_CALL_COUNT: usize = 160;

    let env = TestEnv::new();
    env.configure("[audit]\nsize_mib = 1");
    let mut client = env.serve_probe();
    client.call_ok("create-file", json!({ "filename": "a", "content": "text" }));
    client.call_ok("read-file", json!({ "filename": "a" }));
    client.probe("write b x");
    let steps: Vec<_> = (0..200).map(|index| format!("read ../{index}")).collect();
    for _ in 0..FLOOD_CALL_COUNT {
        client.probe(&steps.join(";"));
    }

    let output = env.run(["audit", "--json"]);
    let entries = env.list_audited_calls();
    assert_eq!(entries[0]["changed"], json!(["a"]));
    assert_eq!(entries[1]["read"], json!(["a"]));
    assert_eq!(entries[2]["changed"], json!(["b"]));
    let dropped_count = FLOOD_CALL_COUNT + 3 - entries.len();
    let gap = format!("Gap: {dropped_count} call(s) of probe that changed nothing");
    assert_contains!(output.stderr, gap);
    assert_contains!(env.run(["audit"]).expect_success(), gap, "(grant)  probe");
}

fn format_record(path: &str, age_days: i64) -> String {
    let time = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * age_days);
    let record = json!({
        "version": 1, "time": time, "tool": "read-file", "digest": "", "roots": ["/r"],
        "outcome": "ok", "microseconds": 1, "changed": [], "changed_count": 0,
        "read": [path], "read_count": 1, "refused": [], "refused_count": 0,
    });
    format!("{record}\n")
}

#[test]
fn records_older_than_days_are_removed_from_disk() {
    let env = TestEnv::with_files([
        ("a", String::new()),
        ("../home/audit/audit.1.jsonl", format_record("expired-1", 40)),
        ("../home/audit/audit.jsonl", format_record("expired-2", 8) + &format_record("recent", 6)),
    ]);
    assert_eq!(env.list_audited_calls().len(), 3, "there is no age limit by default");

    env.configure("[audit]\ndays = 7");
    let mut client = env.serve();
    let read_files =
        || env.read("../home/audit/audit.1.jsonl") + &env.read("../home/audit/audit.jsonl");
    wait_until("the server to remove the records", || read_files().contains("removed 2 record(s)"));
    assert!(!read_files().contains("expired-"));
    client.call_ok("read-file", json!({ "filename": "a" }));
    let reads: Vec<_> =
        env.list_audited_calls().iter().map(|call| call["read"][0].clone()).collect();
    assert_eq!(reads, ["recent", "a"]);
    assert_eq!(env.run(["audit"]).stderr, "");
}

#[test]
fn record_after_a_partial_line_is_readable() {
    let partial_line = &format_record("partial", 0)[..40];
    let env = TestEnv::with_files([("a", ""), ("../home/audit/audit.jsonl", partial_line)]);
    env.serve().call_ok("read-file", json!({ "filename": "a" }));
    assert_eq!(env.list_audited_calls()[0]["read"], json!(["a"]));
    assert_contains!(env.run(["audit"]).stderr, "1 line(s) of the audit log cannot be read");
}
