//! The programs that are timed, each in an environment of its own.

use std::cell::{OnceCell, RefCell, RefMut};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};

use self::Implementation::{Baseline, Official, OtherBuild, Ours, RustPeer};
use crate::harness::Sample;
use crate::options::OPTIONS;
use crate::support::{
    Caller, Client, HttpClient, HttpServer, Reply, TestEnv, create_symlink, get_repository_path,
    read_proc_status, run_command,
};

const OFFICIAL_SERVER_SCRIPT: &str =
    "host/benches/peers/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js";

/// An agent does not call back to back, so a server is asleep when a call arrives.
const CALL_INTERVAL: Duration = Duration::from_millis(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Implementation {
    /// The build under test.
    Ours,
    /// The build that `BENCH_AGAINST` names.
    OtherBuild,
    /// `@modelcontextprotocol/server-filesystem`.
    Official,
    /// `rust-mcp-filesystem`.
    RustPeer,
    /// Direct system calls, unless the row's name specifies another baseline.
    Baseline,
}

pub const BUILDS: &[Implementation] = &[Ours, OtherBuild];
pub const PEERS: &[Implementation] = &[Official, RustPeer];
pub const SERVERS: &[Implementation] = &[Ours, OtherBuild, Official, RustPeer];

/// Returns a subject with an empty root for each implementation that the current mode compares.
pub fn create_subjects() -> Vec<Subject> {
    let implementations =
        if OPTIONS.is_regression_mode() { BUILDS } else { &[Ours, Official, RustPeer, Baseline] };
    implementations.iter().copied().map(Subject::new).collect()
}

/// Writes the same file into the root of each of `subjects`.
pub fn write_fixture(subjects: &[Subject], path: &str, content: &str) {
    for subject in subjects {
        subject.env.write(path, content);
    }
}

/// An implementation with its own root and home. Its servers start on first use.
pub struct Subject {
    pub implementation: Implementation,
    /// The directory that is served: `env.root`, unless a benchmark replaces it.
    pub root: PathBuf,
    // Declared before `env`, so that the servers stop before their directories are removed.
    stdio_client: OnceCell<RefCell<Client>>,
    http_connection: OnceCell<HttpConnection>,
    pub env: TestEnv,
}

struct HttpConnection {
    client: RefCell<HttpClient>,
    _server: HttpServer,
}

impl Subject {
    /// Each build has its own cache of compiled components, which persists between runs.
    fn new(implementation: Implementation) -> Self {
        let subject = Self::without_cache(implementation);
        if PEERS.contains(&implementation) {
            return subject;
        }
        let cache_name = if implementation == OtherBuild { "other-build" } else { "ours" };
        let cache_directory =
            Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench-cache").join(cache_name);
        fs::create_dir_all(&cache_directory).unwrap();
        create_symlink(&cache_directory, subject.env.home.join("cache"));
        // Compiles in a separate process, so that the server's peak memory excludes the compiler.
        subject.run_cli(&["setup", "cursor", "box"]);
        subject
    }

    pub fn without_cache(implementation: Implementation) -> Self {
        let env = TestEnv::without_cache();
        Self {
            implementation,
            root: env.root.clone(),
            stdio_client: OnceCell::new(),
            http_connection: OnceCell::new(),
            env,
        }
    }

    /// A `Baseline` that needs this project's binary uses the build under test.
    fn get_binary_path(&self) -> &'static Path {
        match (self.implementation, &OPTIONS.other_binary) {
            (OtherBuild, Some(other_binary)) => other_binary,
            _ => &OPTIONS.binary,
        }
    }

    /// Returns the command that serves `root` on stdio, with default settings and write access.
    pub fn build_server_command(&self) -> Command {
        let mut command = match self.implementation {
            Official => self.env.command_for("node"),
            RustPeer => self.env.command_for("rust-mcp-filesystem"),
            Ours | OtherBuild | Baseline => self.env.command_for(self.get_binary_path()),
        };
        if self.implementation == Official {
            command.arg(get_repository_path().join(OFFICIAL_SERVER_SCRIPT));
        }
        if self.implementation == RustPeer {
            command.arg("--allow-write");
        }
        command.arg(&self.root).stderr(Stdio::null());
        command
    }

    pub fn get_client(&self) -> RefMut<'_, Client> {
        let start_server = || RefCell::new(Client::start(self.build_server_command()));
        self.stdio_client.get_or_init(start_server).borrow_mut()
    }

    /// Times all pages of a call on stdio.
    pub fn call_tool(&self, tool: &str, arguments: Value) -> Sample {
        let mut client = self.get_client();
        measure_pages(tool, arguments, |arguments| client.timed_call(tool, arguments))
    }

    /// Times the request that does the least work.
    pub fn send_ping(&self) -> Sample {
        thread::sleep(CALL_INTERVAL);
        let (_, duration) = self.get_client().timed_request("ping", json!({}));
        Sample { duration, answer: String::new() }
    }

    /// Times all pages of a call over HTTP, including the client's encoding and decoding.
    pub fn call_tool_over_http(&self, tool: &str, arguments: Value) -> Sample {
        let connection = self.http_connection.get_or_init(|| {
            let server = HttpServer::start(self.build_server_command());
            HttpConnection { client: RefCell::new(server.client()), _server: server }
        });
        let mut client = connection.client.borrow_mut();
        measure_pages(tool, arguments, |arguments| {
            let start_time = Instant::now();
            let reply = client.call(tool, arguments);
            (reply, start_time.elapsed())
        })
    }

    /// Times a subcommand of this subject's build. The answer is its stdout.
    pub fn run_cli(&self, arguments: &[&str]) -> Sample {
        measure_command(self.env.command_for(self.get_binary_path()).args(arguments))
    }

    /// Reads a memory `field` of the stdio server from `/proc`. Returns `None` if the server has
    /// not started, or on a system other than Linux.
    pub fn read_memory_mb(&self, field: &str) -> Option<f64> {
        let process_id = self.stdio_client.get()?.borrow().server.id();
        let size_kib = read_proc_status(process_id, field)?;
        Some(size_kib as f64 * 1024.0 / 1e6)
    }
}

/// Times a native program, including its start-up. The answer is its stdout.
pub fn run_program(working_directory: &Path, program: &str, arguments: &[&str]) -> Sample {
    measure_command(Command::new(program).args(arguments).current_dir(working_directory))
}

fn measure_command(command: &mut Command) -> Sample {
    Sample::measure(|| run_command(command).expect_success())
}

/// Follows the cursor to the last page. The answer is the joined content, without the remarks.
fn measure_pages(
    tool: &str,
    mut arguments: Value,
    mut fetch_page: impl FnMut(Value) -> (Reply, Duration),
) -> Sample {
    let mut sample = Sample::default();
    thread::sleep(CALL_INTERVAL);
    loop {
        let (reply, duration) = fetch_page(arguments.clone());
        assert!(!reply.is_error, "{tool} failed: {}", reply.full_text());
        sample.duration += duration;
        sample.answer += &reply.text;
        let Some(cursor) = reply.cursor() else { return sample };
        arguments["cursor"] = cursor;
        if !reply.text.ends_with('\n') {
            sample.answer.push('\n');
        }
    }
}
