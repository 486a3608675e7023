use std::io::Read;
use std::net::TcpStream;

use crate::prelude::*;

/// Returns the status code of `tools/list` with header `name` set to `value`, or omitted if `None`.
fn get_status_with_header(server: &HttpServer, name: &'static str, value: Option<&str>) -> u16 {
    let (mut headers, body) = HttpClient::build_request("tools/list", json!({}));
    headers.retain(|(header_name, _)| *header_name != name);
    if let Some(value) = value {
        headers.push((name, value.into()));
    }
    server.client().post(&headers, &body).0
}

#[test]
fn request_requires_token_and_allowed_host_and_origin() {
    let env = TestEnv::new();
    env.configure(
        "[http]\nallowed_hosts = ['files.example']\nallowed_origins = ['https://app.example']",
    );
    let server = env.serve_http();
    assert!(server.url.starts_with("http://127.0.0.1:"));
    let server_origin = format!("http://{}", server.address());
    for (name, value, status) in [
        ("Authorization", None, 401),
        ("Authorization", Some("Bearer wrong"), 401),
        ("Authorization", Some("Bearer "), 401),
        ("Origin", Some("https://foreign.example"), 403),
        ("Origin", Some("http://127.0.0.1:1"), 403),
        ("Origin", Some("null"), 403),
        ("Origin", Some("https://app.example"), 200),
        ("Origin", Some(&server_origin), 200),
        ("Host", Some("foreign.example"), 403),
        ("Host", Some("files.example"), 200),
    ] {
        assert_eq!(get_status_with_header(&server, name, value), status, "{name}: {value:?}");
    }
}

#[test]
fn missing_token_is_generated_and_logged() {
    let env = TestEnv::new();
    let mut command = env.command();
    command.env("FILE_MANAGER_TOKEN", "");
    let server = HttpServer::start(command);
    let (_, log_tail) = server.log.split_once("of this run is ").unwrap();
    let token = log_tail.lines().next().unwrap();
    assert_eq!(
        get_status_with_header(&server, "Authorization", Some(&format!("Bearer {token}"))),
        200
    );
    assert_eq!(get_status_with_header(&server, "Authorization", Some("Bearer ")), 401);
}

#[test]
fn body_over_size_limit_is_rejected() {
    let env = TestEnv::new();
    env.configure("[limits]\narguments_mib = 1");
    let server = env.serve_http();
    let build_arguments =
        |byte_count| json!({ "filename": "a", "content": "x".repeat(byte_count) });
    let params = json!({ "name": "create-file", "arguments": build_arguments(3 << 20) });
    let mut status = [0; 12];
    server.begin_call(params, 1.0).read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
    server.client().call_ok("create-file", build_arguments(1_000_000));
}

#[test]
fn closed_connection_rolls_back_call() {
    let env = TestEnv::new();
    env.install("probe");
    let server = env.serve_http();
    let params = json!({ "name": "probe", "arguments": parse_steps("write new x; sleep 600000") });
    let _stalled = server.begin_call(params.clone(), 0.5);
    let connection = server.begin_call(params, 1.0);
    wait_until("the call to create `new`", || env.exists("new"));
    drop(connection);
    assert_eq!(server.client().call_ok("list-files", json!({})), "No files found.");
    assert_contains!(env.run(["audit"]).expect_success(), "probe  cancelled");
}

#[cfg(unix)]
#[test]
fn shutdown_waits_for_running_call() {
    let env = TestEnv::new();
    env.install("probe");
    let mut server = env.serve_http();
    let mut client = server.client();
    let call = std::thread::spawn(move || {
        client.call_ok("probe", parse_steps("write new x; wait-for go; sleep 300"))
    });
    wait_until("the call to create `new`", || env.exists("new"));
    run_command(env.command_for("kill").arg(server.process.id().to_string())).expect_success();
    env.write("go", "");
    assert_eq!(call.join().unwrap(), "ok\nok\nok");
    assert!(server.process.wait().unwrap().success() && env.exists("new"));
}

#[test]
fn calls_over_concurrency_limit_are_rejected() {
    let env = TestEnv::new();
    env.install("probe");
    let server = env.serve_http();
    let params = json!({ "name": "probe", "arguments": parse_steps("wait-for go") });
    let connections = [(); 160].map(|()| server.begin_call(params.clone(), 1.0));
    let is_rejected = |mut connection: &TcpStream| {
        let mut response = [0; 999];
        connection.set_nonblocking(true).unwrap();
        _ = connection.read(&mut response);
        String::from_utf8_lossy(&response).contains("too many calls")
    };
    wait_until("a call to be rejected", || connections.iter().any(is_rejected));
    drop(connections);
    wait_until("a call to be accepted", || !server.client().call("list-files", json!({})).is_error);
}
