//! Runs 16 clients against two HTTP servers that share one root, with cancellations, dropped
//! connections and plugin reloads. Each client checks every reply against a model of its files.
//! Linux only, because resource usage comes from `/proc`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::json;
use support::plugins::{build_probe, parse_steps};
use support::{Caller, HttpClient, HttpServer, TestEnv, read_proc_status, wait_until};

const CLIENT_COUNT: usize = 16;
const CALL_COUNT: usize = 300_000;
const FILES_PER_CLIENT: u32 = 20;
const PLUGIN_RELOAD_INTERVAL: Duration = Duration::from_secs(1);
/// The reply of each version of the plugin that is reloaded.
const PLUGIN_REPLIES: [&str; 2] = ["a", "b"];

const MAX_AUDIT_LOG_MIB: u64 = 4;
const MAX_RESIDENT_KIB: u64 = 150 << 10;
const MAX_DESCRIPTOR_COUNT: usize = 200;
/// The history keeps the last 24 hours regardless of size, so its limit is per call.
const MAX_HISTORY_BYTES_PER_CALL: u64 = 400;

struct ResourceUsage {
    resident_kib: u64,
    descriptor_count: usize,
}

/// The expected effect of one client on its own directory, and on the shared `log` and `counters`.
#[derive(Default)]
struct Model {
    files: BTreeMap<String, String>,
    append_count: usize,
    counter_value: usize,
    dropped_connection_count: usize,
}

fn main() {
    let counters: String =
        (0..CLIENT_COUNT).map(|client_id| format_counter(client_id, 0) + "\n").collect();
    let env = TestEnv::with_files([("log", String::new()), ("counters", counters)]);
    env.configure(&format!("[audit]\nsize_mib = {MAX_AUDIT_LOG_MIB}"));
    install_reloaded_plugin(&env, 0);
    env.install("probe");
    let servers = [env.serve_http(), env.serve_http()];

    let start_time = Instant::now();
    let mut reload_count = 0;
    let mut usage_samples = Vec::new();
    let models: Vec<_> = thread::scope(|scope| {
        let servers = &servers;
        let threads: Vec<_> = (0..CLIENT_COUNT)
            .map(|client_id| scope.spawn(move || SoakClient::new(client_id, servers).run()))
            .collect();
        while !threads.iter().all(|thread| thread.is_finished()) {
            thread::sleep(PLUGIN_RELOAD_INTERVAL);
            reload_count += 1;
            install_reloaded_plugin(&env, reload_count);
            usage_samples.extend(servers.iter().map(read_resource_usage));
        }
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });

    wait_until("the rollback of the last cancelled call", || !env.exists("uncommitted"));
    assert_files_match_models(&env, &models);
    let dropped_count: usize = models.iter().map(|model| model.dropped_connection_count).sum();
    println!(
        "{CALL_COUNT} calls in {:.0?}, {dropped_count} dropped connections, \
         {reload_count} plugin reloads",
        start_time.elapsed()
    );
    assert_resource_limits(&usage_samples);
    assert_disk_limits(&env);
}

fn format_counter(client_id: usize, value: usize) -> String {
    format!("<{client_id}:{value}>")
}

fn install_reloaded_plugin(env: &TestEnv, version: usize) {
    let reply = PLUGIN_REPLIES[version % PLUGIN_REPLIES.len()];
    let settings = json!({ "name": "reloaded", "needs": ["read"], "steps": [["echo", reply]] });
    env.install_plugin_file("reloaded", build_probe(settings));
}

fn read_resource_usage(server: &HttpServer) -> ResourceUsage {
    let process_id = server.process.id();
    ResourceUsage {
        resident_kib: read_proc_status(process_id, "VmRSS").unwrap(),
        descriptor_count: count_entries(format!("/proc/{process_id}/fd")),
    }
}

fn count_entries(directory: impl AsRef<Path>) -> usize {
    fs::read_dir(directory).unwrap().count()
}

fn assert_files_match_models(env: &TestEnv, models: &[Model]) {
    let log = env.read("log");
    let counters = env.read("counters");
    for (client_id, model) in models.iter().enumerate() {
        let prefix = format!("{client_id} ");
        let lines = log.lines().filter_map(|line| line.strip_prefix(&prefix));
        let sequence_numbers: Vec<usize> = lines.map(|line| line.parse().unwrap()).collect();
        assert_eq!(sequence_numbers, Vec::from_iter(0..model.append_count), "client {client_id}");
        assert_contains!(counters, format_counter(client_id, model.counter_value));
        for (path, content) in &model.files {
            assert_eq!(env.read(path), *content, "{path}");
        }
        assert_eq!(count_entries(env.path(&client_id.to_string())), model.files.len());
    }
    assert_eq!(count_entries(&env.root), CLIENT_COUNT + ["log", "counters"].len());
}

/// Prints the peaks of each quarter of the run, so that a slow leak is visible.
fn assert_resource_limits(samples: &[ResourceUsage]) {
    for (index, quarter) in samples.chunks(samples.len().div_ceil(4)).enumerate() {
        let resident_kib = quarter.iter().map(|usage| usage.resident_kib).max().unwrap();
        let descriptor_count = quarter.iter().map(|usage| usage.descriptor_count).max().unwrap();
        println!(
            "quarter {}: at most {resident_kib} KiB resident, {descriptor_count} descriptors",
            index + 1
        );
        assert!(resident_kib <= MAX_RESIDENT_KIB);
        assert!(descriptor_count <= MAX_DESCRIPTOR_COUNT);
    }
}

fn assert_disk_limits(env: &TestEnv) {
    let audit_bytes = measure_directory_bytes(&env.home.join("audit"));
    let history_bytes = measure_directory_bytes(&env.home.join("history"));
    println!("audit log: {audit_bytes} bytes; history: {history_bytes} bytes");
    assert!(audit_bytes <= MAX_AUDIT_LOG_MIB << 20);
    assert!(history_bytes <= MAX_HISTORY_BYTES_PER_CALL * CALL_COUNT as u64);
}

fn measure_directory_bytes(directory: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(directory).into_iter().flatten();
    entries.map(|entry| entry.metadata().unwrap().len()).sum()
}

/// Sends a seeded random sequence of calls, each to a random server.
struct SoakClient<'a> {
    id: usize,
    servers: &'a [HttpServer],
    connections: Vec<HttpClient>,
    random: fastrand::Rng,
    model: Model,
}

impl<'a> SoakClient<'a> {
    fn new(id: usize, servers: &'a [HttpServer]) -> Self {
        let connections = servers.iter().map(HttpServer::client).collect();
        let random = fastrand::Rng::with_seed(id as u64);
        Self { id, servers, connections, random, model: Model::default() }
    }

    fn run(mut self) -> Model {
        let arguments = json!({ "directory": self.id.to_string() });
        self.choose_connection().call_ok("create-directory", arguments);
        for call_index in 1..CALL_COUNT / CLIENT_COUNT {
            // The width of each range is the operation's share in percent.
            match self.random.u32(..100) {
                0 => self.drop_connection(),
                1..=2 => self.call_panicking_tool(),
                3..=7 => self.call_reloaded_plugin(),
                8..=19 => self.create_file(call_index),
                20..=24 => self.append_to_log(),
                25..=29 => self.increment_counter(),
                30..=34 => self.move_file(),
                35..=39 => self.delete_file(),
                40..=49 => self.search_files(),
                _ => self.read_file(),
            }
        }
        self.model
    }

    fn choose_connection(&mut self) -> &mut HttpClient {
        let index = self.random.usize(..self.connections.len());
        &mut self.connections[index]
    }

    fn choose_path(&mut self) -> String {
        format!("{}/{}", self.id, self.random.u32(..FILES_PER_CLIENT))
    }

    /// Disconnects in the middle of a request body, or while the call runs.
    fn drop_connection(&mut self) {
        let script = "write uncommitted x; write counters lost; append log lost; sleep 20000";
        let params = json!({ "name": "probe", "arguments": parse_steps(script) });
        let body_fraction = if self.random.bool() { 0.5 } else { 1.0 };
        let server = self.random.choice(self.servers).unwrap();
        let stream = server.begin_call(params, body_fraction);
        thread::sleep(Duration::from_millis(self.random.u64(..8)));
        drop(stream);
        self.model.dropped_connection_count += 1;
    }

    fn call_panicking_tool(&mut self) {
        let deleted_path = self.choose_path();
        let written_path = self.choose_path();
        let script = format!("unlink {deleted_path}; write {written_path} x; panic");
        self.choose_connection().call_err("probe", parse_steps(&script));
    }

    fn call_reloaded_plugin(&mut self) {
        let reply = self.choose_connection().call_ok("reloaded", json!({}));
        assert!(PLUGIN_REPLIES.contains(&reply.as_str()), "unexpected reply {reply:?}");
    }

    fn create_file(&mut self, call_index: usize) {
        let path = self.choose_path();
        let content = format!("client {}, call {call_index}", self.id);
        let arguments = json!({ "filename": path, "content": content, "overwrite": true });
        self.choose_connection().call_ok("create-file", arguments);
        self.model.files.insert(path, content);
    }

    fn append_to_log(&mut self) {
        let line = format!("{} {}\n", self.id, self.model.append_count);
        let arguments = json!({ "filename": "log", "content": line });
        self.choose_connection().call_ok("append-file", arguments);
        self.model.append_count += 1;
    }

    fn increment_counter(&mut self) {
        let old_text = format_counter(self.id, self.model.counter_value);
        let new_text = format_counter(self.id, self.model.counter_value + 1);
        let edit = json!({ "old_text": old_text, "new_text": new_text });
        let arguments = json!({ "filename": "counters", "edits": [edit] });
        self.choose_connection().call_ok("edit-file", arguments);
        self.model.counter_value += 1;
    }

    fn move_file(&mut self) {
        let source = self.choose_path();
        let destination = self.choose_path();
        let arguments = json!({ "filename": source, "destination": destination });
        let reply = self.choose_connection().call("move-file", arguments);
        let files = &mut self.model.files;
        let expects_error = !files.contains_key(&source) || files.contains_key(&destination);
        assert_eq!(reply.is_error, expects_error, "{}", reply.full_text());
        if !reply.is_error {
            let content = files.remove(&source).unwrap();
            files.insert(destination, content);
        }
    }

    fn delete_file(&mut self) {
        let path = self.choose_path();
        let reply = self.choose_connection().call("delete-file", json!({ "filename": path }));
        let expects_error = self.model.files.remove(&path).is_none();
        assert_eq!(reply.is_error, expects_error, "{}", reply.full_text());
    }

    fn search_files(&mut self) {
        let arguments = json!({ "query": "client", "directory": self.id.to_string() });
        let matches = self.choose_connection().call_ok("search-content", arguments);
        let files = &self.model.files;
        // Without a match, the reply is a message instead of a list.
        if files.is_empty() {
            return;
        }
        let expected: Vec<_> =
            files.iter().map(|(path, content)| format!("{path}:1:{content}")).collect();
        assert_eq!(Vec::from_iter(matches.lines()), expected);
    }

    fn read_file(&mut self) {
        let path = self.choose_path();
        let reply = self.choose_connection().call("read-file", json!({ "filename": path }));
        let content = (!reply.is_error).then_some(&reply.text);
        assert_eq!(content, self.model.files.get(&path), "{}", reply.full_text());
    }
}
