//! Keeps a connection working after one of its roots was recreated or mounted again.
//!
//! A Landlock ruleset cannot be extended to the new directory. The server therefore has its helper
//! start a *successor*, a process with the same roots and a new ruleset, and forwards all further
//! calls to it. Each call has its own connection, which carries JSON lines: one `ForwardedCall`,
//! and then each `Event`. Closing it cancels the call.

use std::io;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::io::{AsyncBufReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;
use tokio::sync::mpsc::unbounded_channel;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::audit::CallStatus;
use crate::bounded_cache::BoundedCache;
use crate::confinement::{self, Channel, Connection};
use crate::dispatch::{CallRequest, CallResult, Progress};
use crate::history::Client;
use crate::server::Server;

/// The error is the message for a tool that is unknown or not enabled.
type Response = Result<CallResult, String>;

/// Held until a call is accepted, which keeps calls in their order of arrival.
static SUCCESSOR: Mutex<Option<Channel>> = Mutex::const_new(None);

#[derive(Serialize, Deserialize)]
struct ForwardedCall {
    tool_name: String,
    arguments: Map<String, Value>,
    /// A [`Client`] as JSON.
    client: Option<String>,
}

#[derive(Serialize, Deserialize)]
enum Event {
    /// The first event. It is false if a root was replaced again, and the call has not run.
    Accepted(bool),
    Progress(Progress),
    Finished(Response),
}

/// Calls the tool `name` in this process, or in a successor once a root was replaced.
pub(super) async fn call_tool(server: &Server, name: &str, request: CallRequest) -> Response {
    if !confinement::is_outdated() {
        return server
            .dispatcher()
            .call_tool(name, request)
            .await
            .map_err(|error| error.to_string());
    }
    forward_call(name, request).await.unwrap_or_else(|error| {
        let message = format!(
            "A root was replaced, and the process that serves the new directory failed: {error}. \
             Call again, or ask the user to restart the server."
        );
        Ok(CallResult::from_failure(CallStatus::Error, message))
    })
}

async fn forward_call(name: &str, request: CallRequest) -> io::Result<Response> {
    let CallRequest { arguments, cancellation, progress, client } = request;
    let client = client.as_ref().map(serde_json::to_string).transpose()?;
    let call = ForwardedCall { tool_name: name.into(), arguments, client };
    let (reader, mut writer) = tokio::io::split(submit_call(&call).await?);
    drop(call);
    let mut reader = BufReader::new(reader);
    let receive_response = async {
        loop {
            match (read_message(&mut reader).await?, &progress) {
                (Event::Finished(response), _) => return Ok(response),
                (Event::Progress(report), Some(sender)) => _ = sender.send(report),
                _ => {}
            }
        }
    };
    let forward_cancellation = async {
        cancellation.cancelled().await;
        writer.shutdown().await?;
        std::future::pending().await
    };
    tokio::select! {
        response = receive_response => response,
        failure = forward_cancellation => failure,
    }
}

/// Sends `call` to the current successor, or to a new one if that is outdated or has exited.
async fn submit_call(call: &ForwardedCall) -> io::Result<BufReader<Connection>> {
    let mut successor = SUCCESSOR.lock().await;
    if let Some(channel) = &*successor
        && let Ok(connection) = offer_call(channel, call).await
    {
        return Ok(connection);
    }
    let channel = tokio::task::spawn_blocking(confinement::start_successor).await??;
    offer_call(successor.insert(channel), call).await
}

async fn offer_call(channel: &Channel, call: &ForwardedCall) -> io::Result<BufReader<Connection>> {
    let mut connection = BufReader::new(channel.connect()?);
    write_message(&mut connection, call).await?;
    match read_message(&mut connection).await? {
        Event::Accepted(true) => Ok(connection),
        _ => Err(io::Error::other("Landlock refuses access to the root")),
    }
}

/// Runs the calls that the first server forwards, until it exits or starts another successor.
pub async fn serve(server: Arc<Server>) -> io::Result<()> {
    let tasks = TaskTracker::new();
    while let Some(connection) = confinement::accept_connection().await? {
        let mut connection = BufReader::new(connection);
        let Ok(call) = read_message(&mut connection).await else { continue };
        let is_accepted = !confinement::is_outdated();
        if write_message(&mut connection, &Event::Accepted(is_accepted)).await.is_ok()
            && is_accepted
        {
            tasks.spawn(run_call(server.clone(), call, connection));
        }
    }
    tasks.close();
    tasks.wait().await;
    Ok(())
}

async fn run_call(
    server: Arc<Server>,
    call: ForwardedCall,
    connection: BufReader<Connection>,
) -> io::Result<()> {
    let (mut reader, mut writer) = tokio::io::split(connection);
    let (progress_sender, mut progress_receiver) = unbounded_channel();
    let cancellation = CancellationToken::new();
    let request = CallRequest {
        arguments: call.arguments,
        cancellation: cancellation.clone(),
        progress: Some(progress_sender),
        client: call.client.map(restore_client).transpose()?,
    };
    let watcher = tokio::spawn(async move {
        _ = tokio::io::copy(&mut reader, &mut tokio::io::sink()).await;
        cancellation.cancel();
    });
    let forward_progress = async {
        while let Some(report) = progress_receiver.recv().await {
            _ = write_message(&mut writer, &Event::Progress(report)).await;
        }
    };
    let execution = server.dispatcher().call_tool(&call.tool_name, request);
    let (result, ()) = tokio::join!(biased; execution, forward_progress);
    watcher.abort();
    write_message(&mut writer, &Event::Finished(result.map_err(|error| error.to_string()))).await
}

/// Returns the same instance for each call of a client, because it records the client's first change.
fn restore_client(json: String) -> io::Result<Arc<Client>> {
    static CLIENTS: BoundedCache<String, Client> = BoundedCache::new(usize::MAX);
    if let Some(client) = CLIENTS.get(&json) {
        return Ok(client);
    }
    let client = Arc::new(serde_json::from_str::<Client>(&json)?);
    CLIENTS.insert(json, client.clone(), 0);
    Ok(client)
}

async fn write_message(
    writer: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    writer.write_all(&line).await
}

async fn read_message<T: serde::de::DeserializeOwned>(
    reader: &mut (impl AsyncBufReadExt + Unpin),
) -> io::Result<T> {
    let mut line = Vec::new();
    if reader.read_until(b'\n', &mut line).await? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(serde_json::from_slice(&line)?)
}
