use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const PROTOCOL_VERSION: &str = "2025-11-25";
const CALL_ID_PREFIX: &str = "Call id: ";
const MAX_PAGE_BYTES: usize = 32_000;

/// The result of a tool call.
#[derive(Debug)]
pub struct Reply {
    /// The text of the first content block.
    pub text: String,
    /// The text of the remaining content blocks, joined by newlines, without the `Call id` line.
    pub notices: String,
    call_id: Option<String>,
    pub is_error: bool,
    pub json: Value,
}

impl Reply {
    pub fn from_response(mut response: Value) -> Self {
        assert!(response["error"].is_null(), "{response}");
        let json = response["result"].take();
        let blocks = json["content"].as_array().unwrap().iter();
        let mut texts = blocks.map(|block| block["text"].as_str().unwrap_or_default());
        let text = texts.next().unwrap_or_default().into();
        let mut lines: Vec<_> = texts.flat_map(|text| text.split('\n')).collect();
        let id_line = lines.extract_if(.., |line| line.starts_with(CALL_ID_PREFIX)).next();
        let call_id = id_line.map(|line| line[CALL_ID_PREFIX.len()..].into());
        Self { text, notices: lines.join("\n"), call_id, is_error: json["isError"] == true, json }
    }

    pub fn full_text(&self) -> String {
        format!("{}\n{}", self.text, self.notices)
    }

    /// Returns the `Call id` remark of a successful write.
    #[track_caller]
    pub fn call_id(&self) -> String {
        self.call_id.clone().unwrap_or_else(|| panic!("no call id in {}", self.full_text()))
    }

    /// Parses the cursor from the `Continue with` line. Returns `None` on the last page.
    pub fn cursor(&self) -> Option<Value> {
        let (_, object) = self.notices.rsplit_once("Continue with ")?;
        Some(serde_json::from_str::<Value>(object).unwrap()["cursor"].take())
    }
}

pub trait Caller {
    /// Sends a request and returns the complete JSON-RPC response.
    fn request(&mut self, method: &str, params: Value) -> Value;

    fn call(&mut self, tool: &str, arguments: Value) -> Reply {
        Reply::from_response(
            self.request("tools/call", json!({ "name": tool, "arguments": arguments })),
        )
    }

    /// Asserts that the call succeeds, and returns its first content block.
    #[track_caller]
    fn call_ok(&mut self, tool: &str, arguments: Value) -> String {
        let reply = self.call(tool, arguments);
        assert!(!reply.is_error, "{tool} failed: {}", reply.full_text());
        reply.text
    }

    /// Asserts that the call fails, and returns the text of all its content blocks.
    #[track_caller]
    fn call_err(&mut self, tool: &str, arguments: Value) -> String {
        let reply = self.call(tool, arguments.clone());
        assert!(reply.is_error, "{tool} {arguments:.300} succeeded: {:.300}", reply.full_text());
        reply.full_text()
    }

    /// Follows the cursor to the last page, and returns the first content block of each page.
    #[track_caller]
    fn collect_pages(&mut self, tool: &str, mut arguments: Value) -> Vec<String> {
        let mut pages = Vec::new();
        loop {
            let reply = self.call(tool, arguments.clone());
            assert!(!reply.is_error, "{}", reply.full_text());
            assert!(reply.text.len() + reply.notices.len() <= MAX_PAGE_BYTES);
            let cursor = reply.cursor();
            pages.push(reply.text);
            let Some(cursor) = cursor else { return pages };
            arguments["cursor"] = cursor;
        }
    }

    fn list_tools(&mut self) -> Vec<Value> {
        let mut response = self.request("tools/list", json!({}));
        serde_json::from_value(response["result"]["tools"].take()).unwrap()
    }

    fn offers_tool(&mut self, tool: &str) -> bool {
        self.list_tools().iter().any(|offered| offered["name"] == tool)
    }
}

/// A stdio connection to a server process, which is killed on drop.
pub struct Client {
    pub server: Child,
    input: Option<Box<dyn Write + Send>>,
    output: BufReader<Box<dyn Read + Send>>,
    last_id: u64,
    /// Messages that were received while waiting for a different one.
    pub pending_messages: VecDeque<Value>,
}

impl Client {
    pub fn start(command: Command) -> Self {
        let mut client = Self::spawn(command);
        client.initialize(PROTOCOL_VERSION);
        client
    }

    /// Connects stdin and stdout through Unix sockets, as Node does.
    #[cfg(unix)]
    pub fn spawn(mut command: Command) -> Self {
        use std::os::fd::OwnedFd;
        use std::os::unix::net::UnixStream;

        let (input, stdin) = UnixStream::pair().unwrap();
        let (output, stdout) = UnixStream::pair().unwrap();
        output.set_read_timeout(Some(Duration::from_secs(300))).unwrap();
        let server = command.stdin(OwnedFd::from(stdin)).stdout(OwnedFd::from(stdout)).spawn();
        Self::from_streams(server.unwrap(), Box::new(input), Box::new(output))
    }

    #[cfg(not(unix))]
    pub fn spawn(command: Command) -> Self {
        Self::spawn_on_pipes(command)
    }

    pub fn spawn_on_pipes(mut command: Command) -> Self {
        let pipe = std::process::Stdio::piped;
        let mut server = command.stdin(pipe()).stdout(pipe()).spawn().unwrap();
        let input = server.stdin.take().unwrap();
        let output = server.stdout.take().unwrap();
        Self::from_streams(server, Box::new(input), Box::new(output))
    }

    fn from_streams(
        server: Child,
        input: Box<dyn Write + Send>,
        output: Box<dyn Read + Send>,
    ) -> Self {
        let output = BufReader::with_capacity(1 << 18, output);
        Self { server, input: Some(input), output, last_id: 0, pending_messages: VecDeque::new() }
    }

    pub fn initialize(&mut self, protocol_version: &str) -> Value {
        let result =
            self.request("initialize", build_initialize_params(protocol_version))["result"].take();
        self.notify("notifications/initialized", json!({}));
        result
    }

    pub fn send_line(&mut self, line: impl Into<Vec<u8>>) {
        let mut line = line.into();
        line.push(b'\n');
        self.input.as_mut().unwrap().write_all(&line).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send_line(json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string());
    }

    /// Sends a request and returns its ID, without waiting for the response.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send_line(serialize_request(self.last_id, method, params));
        self.last_id
    }

    pub fn send_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    pub fn wait_for_reply(&mut self, id: u64) -> Reply {
        Reply::from_response(self.wait_for(|message| message["id"] == id))
    }

    pub fn wait_for(&mut self, predicate: impl Fn(&Value) -> bool) -> Value {
        if let Some(index) = self.pending_messages.iter().position(&predicate) {
            return self.pending_messages.remove(index).unwrap();
        }
        loop {
            let message = serde_json::from_slice(&self.read_line()).expect("stdout should be JSON");
            if predicate(&message) {
                return message;
            }
            self.pending_messages.push_back(message);
        }
    }

    /// Returns the reply, and the time from the first byte sent to the last byte received.
    pub fn timed_call(&mut self, tool: &str, arguments: Value) -> (Reply, Duration) {
        let params = json!({ "name": tool, "arguments": arguments });
        let (response, duration) = self.timed_request("tools/call", params);
        (Reply::from_response(response), duration)
    }

    pub fn timed_request(&mut self, method: &str, params: Value) -> (Value, Duration) {
        self.last_id += 1;
        let line = serialize_request(self.last_id, method, params);
        let start = Instant::now();
        self.send_line(line);
        loop {
            let line = self.read_line();
            let elapsed = start.elapsed();
            let message: Value = serde_json::from_slice(&line).unwrap();
            if message["id"] == self.last_id {
                return (message, elapsed);
            }
            self.pending_messages.push_back(message);
        }
    }

    fn read_line(&mut self) -> Vec<u8> {
        let mut line = Vec::with_capacity(8 << 10);
        let length =
            self.output.read_until(b'\n', &mut line).expect("failed to read from the server");
        assert!(length > 0, "the server closed stdout");
        line
    }

    pub fn close_stdin(&mut self) {
        self.input = None;
    }

    /// Closes stdin and waits for the server to exit.
    pub fn finish(mut self) -> ExitStatus {
        self.close_stdin();
        self.server.wait().unwrap()
    }
}

impl Caller for Client {
    fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.wait_for(|message| message["id"] == id)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

pub fn serialize_request(id: u64, method: &str, params: Value) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string()
}

pub fn build_initialize_params(protocol_version: &str) -> Value {
    let client = json!({ "name": "test", "version": "1" });
    json!({ "protocolVersion": protocol_version, "capabilities": {}, "clientInfo": client })
}
