//! Inputs, clients and resource limits that must not exhaust or kill the server.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::prelude::*;

#[track_caller]
fn assert_peak_memory_below(pid: u32, max_mebibytes: u64) {
    if let Some(kibibytes) = read_proc_status(pid, "VmHWM") {
        assert!(kibibytes >> 10 < max_mebibytes, "the peak memory was {} MiB", kibibytes >> 10);
    }
}

#[test]
fn huge_array_is_rejected_before_parsing() {
    let env = TestEnv::new();
    let zeros = format!("[{}0]", "0,".repeat(10_000_000));
    let arguments = format!(r#"{{"filenames":{zeros}}}"#);
    let tool = "read-multiple-files";
    let params = json!({ "name": tool, "arguments": "ARGUMENTS" });
    let (headers, request) = HttpClient::build_request("tools/call", params);
    let request = request.replace(r#""ARGUMENTS""#, &arguments);
    let expected = "more than 100000 values";

    let mut client = env.serve();
    client.send_line(request.clone());
    assert_contains!(client.wait_for(|message| message["id"] == 1)["error"].to_string(), expected);
    assert_contains!(client.call_err(tool, json!({ "filenames": zeros })), expected);
    let error = client.call_err(tool, json!({ "filenames": vec![0; 90_000] }));
    assert_contains!(error, "`filenames.0` is not of type");
    assert_peak_memory_below(client.server.id(), 250);

    let server = env.serve_http();
    let (status, body) = server.client().post(&headers, &request);
    assert_eq!(status, 413);
    assert_contains!(body, expected);
    assert_peak_memory_below(server.process.id(), 250);

    env.write("arguments", arguments);
    let stdin = fs::File::open(env.path("arguments")).unwrap();
    let output = run_command(env.command().args(["call", tool, "-"]).stdin(stdin));
    assert_contains!(output.expect_failure(), expected);
}

/// Sends one request on a new connection, and returns the whole response.
fn send_http(server: &HttpServer, request_line: &str, headers: &str, body: &str) -> String {
    let address = server.address();
    let mut stream = TcpStream::connect(address).unwrap();
    let request = format!(
        "{request_line} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n{headers}\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    response
}

#[test]
fn least_recently_used_session_is_evicted() {
    let env = TestEnv::new();
    let server = env.serve_http();
    let post = |session_header: &str, method: &str, params: Value| {
        let headers = format!(
            "Authorization: Bearer {TOKEN}\r\nContent-Type: application/json\r\n\
             Accept: application/json, text/event-stream\r\n{session_header}"
        );
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        send_http(&server, "POST /mcp", &headers, &body.to_string())
    };
    let open_session = || {
        let client = json!({ "name": "test", "version": "1" });
        let params =
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
        let response = post("", "initialize", params);
        let header = response.lines().find(|line| line.starts_with("mcp-session-id"));
        format!("{}\r\n", header.unwrap())
    };
    let is_open = |session: &str| post(session, "ping", json!({})).starts_with("HTTP/1.1 200");

    let active_session = open_session();
    let mut sessions = Vec::new();
    for _ in 0..12 {
        sessions.extend((0..100).map(|_| open_session()));
        assert!(is_open(&active_session));
    }
    assert!(!sessions[..200].iter().any(|session| is_open(session)));
    assert!(sessions[1100..].iter().all(|session| is_open(session)));
}

#[test]
fn path_outside_mcp_is_not_found_without_token() {
    let env = TestEnv::new();
    let server = env.serve_http();
    for (request_line, status) in [
        ("GET /.well-known/oauth-protected-resource/mcp", "404"),
        ("POST /register", "404"),
        ("GET /mcp", "401"),
    ] {
        assert_contains!(send_http(&server, request_line, "", ""), format!("HTTP/1.1 {status}"));
    }
}

#[test]
fn unread_replies_pause_calls_but_not_cancellation() {
    let env = TestEnv::new();
    env.configure("[tools.probe]\nrights.read = ['**']");
    let mut client = env.serve_probe();
    let mut ids = Vec::new();
    let sleeping_id = client.send_call("probe", parse_steps("sleep 600000"));
    for _ in 0..400 {
        ids.push(client.send_call("probe", parse_steps("repeat 0123456789 5000")));
    }
    ids.push(client.send_call("create-file", json!({ "filename": "last", "content": "" })));
    let read_audit_log = || env.run(["audit", "--json"]).expect_success();
    let mut previous_count = 0;
    wait_until("the server to stop starting calls", || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        let count = env.list_audited_calls().len();
        count > 0 && std::mem::replace(&mut previous_count, count) == count
    });
    assert!(previous_count < 300 && !env.exists("last"), "{previous_count} calls ran");
    client.notify("notifications/cancelled", json!({ "requestId": sleeping_id }));
    wait_until("the call to be cancelled", || read_audit_log().contains("cancelled"));

    assert_eq!(client.request("ping", json!({}))["result"], json!({}));
    for id in ids {
        assert!(!client.wait_for_reply(id).is_error);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn request_backlog_stops_reading_of_stdin() {
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;

    let env = TestEnv::with_files([("a", "0123456789\n".repeat(2500))]);
    let (mut socket, server_socket) = UnixStream::pair().unwrap();
    let stdin = OwnedFd::from(server_socket);
    let mut server = env.command().stdout(stdin.try_clone().unwrap()).stdin(stdin).spawn().unwrap();
    socket.set_write_timeout(Some(std::time::Duration::from_secs(2))).unwrap();
    let params = json!({ "name": "read-file", "arguments": { "filename": "a" } });
    let (_, request) = HttpClient::build_request("tools/call", params);
    let sent_count = (0..20_000)
        .map(|id| request.replace(r#""id":1"#, &format!(r#""id":{id}"#)) + "\n")
        .take_while(|line| socket.write_all(line.as_bytes()).is_ok())
        .count();
    assert_peak_memory_below(server.id(), 200);
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(sent_count < 10_000, "the server read {sent_count} requests");
}

#[cfg(target_os = "linux")]
fn serve_with_ulimit(env: &TestEnv, option: &str) -> Client {
    let mut command = env.command_for("sh");
    command.args(["-c", &format!(r#"ulimit {option} && exec "$SERVER""#)]);
    Client::start(command)
}

#[cfg(target_os = "linux")]
#[test]
fn calls_work_with_address_space_limit() {
    let env = TestEnv::new();
    env.install("probe");
    let mut client = serve_with_ulimit(&env, "-v 4194304");
    assert_eq!(client.probe("write a text; read a"), "ok\nok text");
    assert_contains!(client.call_err("probe", parse_steps("allocate")), "memory limit of 256 MiB");
}

#[cfg(target_os = "linux")]
#[test]
fn file_size_limit_fails_only_the_oversized_write() {
    let env = TestEnv::new();
    let mut client = serve_with_ulimit(&env, "-f 32");
    let error =
        client.call_err("create-file", json!({ "filename": "a", "content": "x".repeat(100_000) }));
    assert_contains!(error, "too large");
    assert!(!env.exists("a"));
    client.call_ok("create-file", json!({ "filename": "a", "content": "x" }));
}

#[test]
fn endless_output_stops_call_before_its_timeout() {
    let env = TestEnv::new();
    env.configure("[tools.probe]\nlimits.seconds = 100000");
    let error = env.serve_probe().call_err("probe", parse_steps("print-loop"));
    assert_contains!(error, "printed more than 1 MiB");
}

#[test]
fn missing_root_is_reported_and_served_once_it_exists() {
    let env = TestEnv::with_files([("a", "text")]);
    let mut command = env.command();
    command.args(["--root", "code=box", "--root", "docs=out/disk/docs"]);
    let mut client = Client::spawn(command);
    assert_contains!(client.initialize("2025-11-25")["instructions"].to_string(), "unavailable");

    let expected_note = "The root docs is unavailable";
    let reply = client.call("search-content", json!({ "query": "text" }));
    assert_contains!(reply.full_text(), "code/a", expected_note);
    assert_eq!(client.call("read-file", json!({ "filename": "code/a" })).full_text(), "text\n");
    client.call_ok("create-file", json!({ "filename": "code/b", "content": "" }));
    client.call_ok("undo", json!({}));
    let create = json!({ "filename": "docs/new", "content": "x" });
    assert_contains!(client.call_err("create-file", create.clone()), expected_note);
    let error =
        client.call_err("move-file", json!({ "filename": "code/a", "destination": "docs/a" }));
    assert_contains!(error, expected_note);
    assert!(env.exists("a") && take_snapshot(&env.outside_directory).is_empty());

    // A link to the other root would bypass the overlap check.
    let docs = env.outside_directory.join("disk/docs");
    fs::create_dir(docs.parent().unwrap()).unwrap();
    create_symlink(&env.root, docs.clone());
    assert_contains!(client.call_err("create-file", create.clone()), "restart the server");
    fs::remove_dir_all(&docs).unwrap();

    fs::create_dir(&docs).unwrap();
    client.call_ok("create-file", create);
    assert!(docs.join("new").exists());
}

#[test]
fn plugin_with_top_level_schema_combinator_is_not_loaded() {
    let env = TestEnv::new();
    let schema = json!({ "type": "object", "oneOf": [{ "required": ["a"] }] });
    env.install_plugin_file("probe", build_probe(json!({ "input_schema": schema.to_string() })));
    let output = env.run(["inspect"]);
    assert_contains!(output.stdout + &output.stderr, "`oneOf` at the top level");
    assert!(!env.serve().offers_tool("probe"));
}
