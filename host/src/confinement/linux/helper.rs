//! Both ends of the connection to the helper process.
//!
//! A request is one line of JSON. A response is one status byte, and then the result or an error
//! message.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, OnceLock};
use std::{env, thread};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::channel::{self, Channel};
use crate::config::Directories;
use crate::confinement::{HELPER_COMMAND, Request, SUCCESSOR_COMMAND};
use crate::roots::Roots;

const MAX_REQUEST_BYTES: u64 = 1 << 20;
const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;

/// The helper exits when this closes, and so does not outlive the server.
static HELPER: OnceLock<Channel> = OnceLock::new();

#[derive(Serialize, Deserialize)]
enum Message<R> {
    Request(R),
    /// After the status byte, the connection is the successor's stdin.
    StartSuccessor,
}

pub fn start_helper(directories: &Directories, roots: &Roots) -> io::Result<()> {
    let (socket, helper_end) = UnixStream::pair()?;
    let mut command = build_command(HELPER_COMMAND, &roots.to_json(), helper_end)?;
    // After Ctrl-C, the calls that are still running need the helper.
    command.envs(directories.list_variables()).process_group(0).spawn()?;
    _ = HELPER.set(Channel(socket));
    Ok(())
}

fn build_command(name: &str, roots_json: &str, stdin: UnixStream) -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args([name, roots_json]).stdin(OwnedFd::from(stdin)).stdout(Stdio::null());
    Ok(command)
}

/// Returns `None` if this process is not confined, and can do the work itself.
pub fn send_request(request: &Request) -> Option<io::Result<Vec<u8>>> {
    let connection = send_message(HELPER.get()?, &Message::Request(request));
    Some(connection.and_then(|mut connection| {
        let mut payload = Vec::new();
        connection.read_to_end(&mut payload)?;
        Ok(payload)
    }))
}

/// Starts a process with the same roots and a new ruleset. It exits once the result is dropped.
pub fn start_successor() -> io::Result<Channel> {
    let helper = HELPER.get().ok_or(io::ErrorKind::Unsupported)?;
    send_message(helper, &Message::StartSuccessor).map(Channel)
}

/// Returns the connection after its status byte.
fn send_message(helper: &Channel, message: &Message<&Request>) -> io::Result<UnixStream> {
    let mut status = [0];
    let mut exchange = || {
        let mut connection = helper.connect_blocking()?;
        connection.write_all((serde_json::to_string(message)? + "\n").as_bytes())?;
        connection.read_exact(&mut status)?;
        io::Result::Ok(connection)
    };
    let connection = exchange()
        .map_err(|error| io::Error::other(format!("cannot reach the helper process: {error}")))?;
    if status != [SUCCESS] {
        return Err(io::Error::other(io::read_to_string(connection)?));
    }
    Ok(connection)
}

/// Answers each request on its own thread, since one may block. Returns when the server has exited.
pub fn serve_requests(
    roots: &Roots,
    handle: impl Fn(Request) -> Result<Vec<u8>> + Send + Sync + 'static,
) -> io::Result<()> {
    let shared = Arc::new((roots.to_json(), handle));
    while let Some(connection) = channel::accept_blocking()? {
        let shared = shared.clone();
        // After a failure the connection is closed, which the server reports.
        _ = thread::Builder::new().spawn(move || answer_message(connection, &shared.0, &shared.1));
    }
    Ok(())
}

fn answer_message(
    mut connection: UnixStream,
    roots_json: &str,
    handle: impl Fn(Request) -> Result<Vec<u8>>,
) -> io::Result<()> {
    let mut line = String::new();
    BufReader::new(&connection).take(MAX_REQUEST_BYTES).read_line(&mut line)?;
    let mut successor = None;
    let result = match serde_json::from_str(&line)? {
        Message::Request(request) => handle(request),
        Message::StartSuccessor => {
            let child =
                build_command(SUCCESSOR_COMMAND, roots_json, connection.try_clone()?)?.spawn();
            child.map(|child| successor = Some(child)).map(|()| Vec::new()).map_err(Into::into)
        }
    };
    let (status, payload) = match result {
        Ok(payload) => (SUCCESS, payload),
        Err(error) => (FAILURE, format!("{error:#}").into()),
    };
    connection.write_all(&[&[status], payload.as_slice()].concat())?;
    drop(connection);
    successor.map_or(Ok(()), |mut child| child.wait().map(drop))
}
