use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use super::client::{Caller, serialize_request};

pub const TOKEN: &str = "a-token-for-tests";
const PROTOCOL_VERSION: &str = "2026-07-28";

/// A server on a free loopback port. The process is killed on drop.
pub struct HttpServer {
    pub process: Child,
    pub url: String,
    /// Its stderr, up to and including the `listening on` line.
    pub log: String,
}

impl HttpServer {
    pub fn start(mut command: Command) -> Self {
        let mut process = command.args(["--http", "0"]).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(process.stderr.take().unwrap()).lines().map(Result::unwrap);
        let mut log = String::new();
        let url = loop {
            let Some(line) = lines.next() else { panic!("server exited before listening: {log}") };
            log += &format!("{line}\n");
            if let Some((_, url)) = line.split_once("listening on ") {
                break url.to_owned();
            }
        };
        // Drains stderr, so that the server never blocks on a full pipe.
        std::thread::spawn(move || lines.for_each(drop));
        Self { process, url, log }
    }

    pub fn client(&self) -> HttpClient {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        HttpClient { agent: agent.build().into(), url: self.url.clone() }
    }

    /// Sends the headers of a `tools/call` request and the first `body_fraction` of its body.
    pub fn begin_call(&self, params: Value, body_fraction: f64) -> TcpStream {
        let (headers, body) = HttpClient::build_request("tools/call", params);
        let mut stream = TcpStream::connect(self.address()).unwrap();
        let headers: String =
            headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let address = self.address();
        let length = body.len();
        let head = format!(
            "POST /mcp HTTP/1.1\r\nHost: {address}\r\nContent-Length: {length}\r\n{headers}"
        );
        let sent_length = (length as f64 * body_fraction) as usize;
        // The server may reject the request and close the connection before the body is sent.
        _ = write!(stream, "{head}\r\n{}", &body[..sent_length]);
        stream
    }

    pub fn address(&self) -> &str {
        self.url.trim_start_matches("http://").trim_end_matches("/mcp")
    }
}

impl Drop for HttpServer {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// A client for the latest protocol version, which is stateless.
pub struct HttpClient {
    agent: ureq::Agent,
    url: String,
}

impl HttpClient {
    /// Returns the headers and the body of a valid request.
    pub fn build_request(method: &str, mut params: Value) -> (Vec<(&'static str, String)>, String) {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": PROTOCOL_VERSION,
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "1" },
        });
        let mut headers = vec![
            ("Authorization", format!("Bearer {TOKEN}")),
            ("Content-Type", "application/json".into()),
            ("Accept", "application/json, text/event-stream".into()),
            ("MCP-Protocol-Version", PROTOCOL_VERSION.into()),
            ("Mcp-Method", method.into()),
        ];
        if let Some(name) = params["name"].as_str() {
            headers.push(("Mcp-Name", name.into()));
        }
        (headers, serialize_request(1, method, params))
    }

    /// Returns the status code and the body of the response.
    pub fn post(&self, headers: &[(&str, String)], body: &str) -> (u16, String) {
        let mut request = self.agent.post(&self.url);
        for (name, value) in headers {
            request = request.header(*name, value);
        }
        let mut response = request.send(body).unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }
}

impl Caller for HttpClient {
    fn request(&mut self, method: &str, params: Value) -> Value {
        let (headers, body) = Self::build_request(method, params);
        let (status, body) = self.post(&headers, &body);
        let event = body.lines().filter_map(|line| line.strip_prefix("data: ")).next_back();
        serde_json::from_str(event.unwrap_or(&body)).unwrap_or_else(|_| panic!("{status} {body}"))
    }
}
