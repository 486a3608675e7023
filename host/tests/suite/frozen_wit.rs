//! A component compiled against the 0.1.0 WIT must run on every later host.

use crate::prelude::*;

fn serve_frozen_wit(env: &TestEnv) -> Client {
    env.install("frozen-wit");
    env.serve()
}

fn build_arguments(scenario: &str) -> Value {
    json!({ "scenario": scenario })
}

/// Reports the test as skipped if the host starts no workers, as on a single core.
fn require_workers(client: &mut Client) -> bool {
    let has_workers = client.call_ok("frozen-wit", build_arguments("worker-count")) != "0";
    assert_eq!(has_workers, std::thread::available_parallelism().unwrap().get() > 1);
    if !has_workers {
        report_skipped("workers require more than one core");
    }
    has_workers
}

#[test]
fn released_wit_equals_frozen_copy() {
    for name in ["tool.wit", "imports.wit"] {
        let read_wit =
            |directory| fs::read(get_repository_path().join(directory).join(name)).unwrap();
        assert!(
            read_wit("wit") == read_wit("host/tests/frozen-wit/wit"),
            "wit/{name} is released and must not change; add a new version instead"
        );
    }
}

#[test]
fn progress_import_sends_notification() {
    let env = TestEnv::new();
    let mut client = serve_frozen_wit(&env);
    let params = json!({
        "name": "frozen-wit",
        "arguments": build_arguments("progress"),
        "_meta": { "progressToken": "token" },
    });
    assert_eq!(Reply::from_response(client.request("tools/call", params)).text, "reported");
    let notification = client.wait_for(|message| message["method"] == "notifications/progress");
    assert_eq!(notification["params"]["progress"], 1.0);
    assert_eq!(notification["params"]["total"], 2.0);
    assert_eq!(notification["params"]["message"], "in progress");
}

#[test]
fn budget_import_returns_remaining_limits() {
    let env = TestEnv::new();
    env.configure("[limits]\nseconds = 600\nwritten_mib = 2");
    let text = serve_frozen_wit(&env).call_ok("frozen-wit", build_arguments("budget"));
    let (milliseconds, bytes) = text.split_once('\n').unwrap();
    assert!((300_000..=600_000).contains(&milliseconds.parse::<u64>().unwrap()), "{text}");
    assert_eq!(bytes, "2097152");
}

#[cfg(unix)]
#[test]
fn files_import_returns_each_result_and_failure() {
    let env = TestEnv::with_files([("a", "text"), ("d/b", "")]);
    env.set_mode("a", 0o751);
    env.link("link", "a");
    let text = serve_frozen_wit(&env).call_ok("frozen-wit", build_arguments("files"));
    let expected = [
        "entries fa/dd/llink/ 0",
        "is-protected true false",
        "mode 751",
        "missing true",
        "refused true",
        "other true",
    ];
    assert_eq!(Vec::from_iter(text.lines()), expected);
    assert_eq!(fs::read_link(env.path("link-copy")).unwrap().as_os_str(), "a");
    assert_eq!(env.get_mode("new"), 0o751);
    assert!(!env.exists("d"));
}

#[test]
fn history_import_lists_and_undoes_call() {
    let env = TestEnv::with_files([("a", "text")]);
    let mut client = serve_frozen_wit(&env);
    client.call_ok("delete-file", json!({ "filename": "a" }));
    let text = client.call_ok("frozen-wit", build_arguments("history"));
    assert_eq!(text, "recent delete-file false [\"deleted a\"]\nutc true\nundo true 1");
    assert_eq!(env.read("a"), "text");
}

#[test]
fn worker_export_receives_job_and_returns_result_or_error() {
    let env = TestEnv::new();
    let mut client = serve_frozen_wit(&env);
    if !require_workers(&mut client) {
        return;
    }
    assert_eq!(client.call_ok("frozen-wit", build_arguments("workers")), "workers echo");
    let error = client.call_err("frozen-wit", build_arguments("worker-error"));
    assert_contains!(error, "requested job error");
}

#[test]
fn worker_trap_fails_call_and_later_workers_run() {
    let env = TestEnv::new();
    let mut client = serve_frozen_wit(&env);
    if !require_workers(&mut client) {
        return;
    }
    let error = client.call_err("frozen-wit", build_arguments("worker-trap"));
    assert_contains!(error, "worker", "unreachable");
    assert!(!env.exists("new"));
    assert_eq!(client.call_ok("frozen-wit", build_arguments("workers")), "workers echo");
}
