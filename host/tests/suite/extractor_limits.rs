//! An extractor gets one file and nothing else, and its failure costs only that file.

use std::io::ErrorKind;
use std::net::TcpListener;

use crate::prelude::*;

#[test]
fn extractor_has_no_files_sockets_or_environment() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    let env = TestEnv::with_files([("other.txt", "text")]);
    let mut client = env.serve_probe_extractor();
    for path in ["other.txt", "/other.txt", "a.probe", env.path("other.txt").to_str().unwrap()] {
        env.write("a.probe", format!("access {path} {address}"));
        let expected = "ok preopens=0 read=false write=false variables=0 connect=false";
        assert_eq!(client.probe("extract text a.probe"), expected);
    }
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(env.read("other.txt"), "text");
}

#[test]
fn failing_extractor_costs_only_its_file() {
    let env = TestEnv::with_files([("good.probe", "echo text")]);
    env.configure("[tools.probe.limits]\nmemory_mib = 16");
    let mut client = env.serve_probe_extractor();
    for (name, command, expected_error) in [
        ("a.probe", "write-loop", "its extracted content is larger than 4 MiB"),
        ("b.probe", "allocate", "exceeded the memory limit of 16 MiB"),
        ("c.probe", "crash", "unknown command"),
        ("d.stream.probe", "allocate", "exceeded the memory limit of 16 MiB"),
        ("e.stream.probe", "fail", "err failure"),
    ] {
        env.write(name, command);
        let reply = client.probe(&format!("extract text {name}; extract text good.probe"));
        assert_contains!(reply, expected_error, "\nok text");
    }
}

#[test]
fn endless_extraction_leaves_time_for_other_files() {
    let env = TestEnv::with_files([
        ("a.probe", "spin"),
        ("a.stream.probe", "spin"),
        ("good.probe", "echo text"),
    ]);
    env.configure("[tools.probe.limits]\nseconds = 4");
    let mut client = env.serve_probe_extractor();
    for name in ["a.probe", "a.stream.probe"] {
        let reply = client.probe(&format!("extract text {name}; extract text good.probe"));
        assert_contains!(reply, "err its extraction took more than", "\nok text");
    }
}

#[test]
fn endless_stream_ends_with_its_call() {
    let env = TestEnv::with_files([("a.stream.probe", "write-loop")]);
    env.configure("[tools.probe.limits]\nseconds = 1");
    let mut client = env.serve_probe_extractor();
    let reply = client.call("probe", parse_steps("extract size a.stream.probe"));
    assert_contains!(reply.full_text(), "time limit");
}

#[test]
fn closed_streams_release_their_slots() {
    let env = TestEnv::with_files([("a.stream.probe", "write-loop")]);
    let script = ["extract numbers a.stream.probe 0"; 40].join(";");
    assert_eq!(env.serve_probe_extractor().probe(&script), ["ok xxxxxxxxx"; 40].join("\n"));
}

#[test]
fn cancellation_stops_extractor() {
    let env = TestEnv::with_files([("a.probe", "spin"), ("good.probe", "echo text")]);
    env.configure("[tools.probe.limits]\nseconds = 3600");
    let mut client = env.serve_probe_extractor();
    let id = client.send_call("probe", parse_steps("mkdir started; extract text a.probe"));
    wait_until("the call to start", || env.exists("started"));
    client.notify("notifications/cancelled", json!({ "requestId": id }));
    wait_until("the rollback", || !env.exists("started"));
    assert_eq!(client.probe("extract text good.probe"), "ok text");
}

#[test]
fn stream_exceeds_memory_limit_and_is_readable_at_any_offset() {
    let env = TestEnv::with_files([("a.stream.probe", "count 1000000")]);
    env.configure("[tools.probe.limits]\nmemory_mib = 8");
    let mut client = env.serve_probe_extractor();
    assert_eq!(client.probe("extract size a.stream.probe"), "ok Some(10000000)");
    assert_eq!(
        client.probe("extract numbers a.stream.probe 10 10 5000000 20 9999995 10000000 0"),
        "ok 000000001,000000001,000500000,000000002,9999\n,,000000000"
    );
}

#[test]
fn open_extractions_are_bounded() {
    let env = TestEnv::with_files([("a.probe", "count 100000"), ("a.stream.probe", "write-loop")]);
    env.configure("[tools.probe.limits]\nmemory_mib = 8");
    let mut client = env.serve_probe_extractor();
    for name in ["a.probe", "a.stream.probe"] {
        let reply = client.probe(&format!("extract leak {name}"));
        assert_eq!(reply, "err too many extractions are open at once");
    }
}

#[test]
fn more_concurrent_calls_than_extractor_slots_all_finish() {
    let env = TestEnv::with_files([("a.probe", "count 20000"), ("a.stream.probe", "count 20000")]);
    env.configure("[documents]\ncache_mib = 0\n[tools.probe.rights]\nread = ['**']");
    let mut client = env.serve_probe_extractor();
    let script = parse_steps("extract size a.probe; extract size a.stream.probe");
    let ids: Vec<_> = (0..40).map(|_| client.send_call("probe", script.clone())).collect();
    for id in ids {
        assert_eq!(client.wait_for_reply(id).text, "ok Some(200000)\nok Some(200000)");
    }
}
