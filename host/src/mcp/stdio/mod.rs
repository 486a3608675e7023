//! The stdio transport: serves one client on stdin and stdout.
//!
//! Backpressure has two stages. While replies are unsent, no call starts, but stdin is still read,
//! so that cancellations arrive. Once the queued messages reach their limit, stdin is not read.

mod framing;
mod pipes;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, GetExtensions, JsonRpcMessage, ServerJsonRpcMessage,
};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

use self::framing::{FramingError, MessageReader, ParsedMessage};
use self::pipes::{Pipes, open_pipes};
use super::handler::Handler;
use crate::backlog::{Backlog, BacklogEntry};
use crate::process::wait_for_shutdown_signal;
use crate::registry::Registry;
use crate::server::Server;

/// How long calls may continue after stdin has closed. Clients send SIGTERM after two seconds.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_millis(1500);
const INITIAL_LINE_CAPACITY_BYTES: usize = 8 << 10;

/// The memory for queued messages, in addition to one message of the maximum size.
const MESSAGE_BACKLOG_BYTES: usize = 16 << 20;

/// Charged for the task of each request. By default, this allows about 4,000 queued requests.
const REQUEST_OVERHEAD_BYTES: usize = 20 << 10;

/// Serves until stdin closes or a shutdown signal arrives.
pub async fn serve(server: Arc<Server>) -> Result<()> {
    let Pipes { input, output } = open_pipes();
    let (line_sender, line_receiver) = unbounded_channel();
    let writer_task = tokio::spawn(write_lines(line_receiver, output));
    let input_closed = CancellationToken::new();
    let max_message_bytes = server.registry().catalog().config.get_max_message_bytes();
    let transport = StdioTransport {
        reader: MessageReader::new(input, max_message_bytes),
        message_backlog: Backlog::new(max_message_bytes + MESSAGE_BACKLOG_BYTES),
        reply_backlog: server.dispatcher().reply_backlog().clone(),
        line_sender,
        input_closed: input_closed.clone(),
        has_tool_request: false,
        registry: server.registry().clone(),
    };

    let session = async {
        // `message_backlog` bounds the number of calls, so none is rejected.
        let call_permits = Arc::new(Semaphore::new(Semaphore::MAX_PERMITS));
        match Handler::new(server.clone(), &input_closed, call_permits).serve(transport).await {
            Ok(session) => _ = session.waiting().await?,
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    };
    let cancel_after_timeout = async {
        input_closed.cancelled().await;
        tokio::time::sleep(SHUTDOWN_TIMEOUT).await;
        server.dispatcher().cancel_all().await;
        // Never completes, so that `session` can still send the responses of the cancelled calls.
        std::future::pending().await
    };
    let result = tokio::select! {
        result = session => result,
        () = wait_for_shutdown_signal() => Ok(()),
        () = cancel_after_timeout => Ok(()),
    };
    server.dispatcher().cancel_all().await;
    _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, writer_task).await;
    result
}

struct OutgoingLine {
    bytes: Vec<u8>,
    _backlog_entries: [BacklogEntry; 2],
}

/// Runs as its own task, so that a cancelled `send` cannot leave a partial line on stdout.
async fn write_lines(
    mut lines: UnboundedReceiver<OutgoingLine>,
    mut output: impl AsyncWrite + Unpin,
) -> std::io::Result<()> {
    while let Some(line) = lines.recv().await {
        output.write_all(&line.bytes).await?;
        output.flush().await?;
    }
    Ok(())
}

struct StdioTransport<R> {
    reader: MessageReader<R>,
    /// The requests that are in progress, and the unsent replies.
    message_backlog: Backlog,
    reply_backlog: Backlog,
    line_sender: UnboundedSender<OutgoingLine>,
    input_closed: CancellationToken,
    /// Whether any request so far depends on the registry being loaded.
    has_tool_request: bool,
    registry: Arc<Registry>,
}

impl<R> StdioTransport<R> {
    fn enqueue_message(&self, message: &ServerJsonRpcMessage) {
        let mut line = Vec::with_capacity(INITIAL_LINE_CAPACITY_BYTES);
        serde_json::to_writer(&mut line, message).expect("a message is serializable");
        line.push(b'\n');
        let backlogs = [&self.message_backlog, &self.reply_backlog];
        let _backlog_entries = backlogs.map(|backlog| backlog.add_entry(line.capacity()));
        _ = self.line_sender.send(OutgoingLine { bytes: line, _backlog_entries });
    }
}

impl<R: AsyncRead + Send + Unpin> Transport<RoleServer> for StdioTransport<R> {
    type Error = !;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), !>> + Send + 'static {
        self.enqueue_message(&message);
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            self.message_backlog.wait_for_capacity().await;
            let ParsedMessage { message, memory_bytes } = match self.reader.read_message().await {
                Some(Ok(parsed)) => parsed,
                Some(Err(FramingError { error, request_id })) => {
                    self.enqueue_message(&ServerJsonRpcMessage::error(*error, request_id));
                    continue;
                }
                None => break,
            };
            match message {
                JsonRpcMessage::Request(mut request) => {
                    self.has_tool_request |= matches!(
                        request.request,
                        ClientRequest::CallToolRequest(_) | ClientRequest::ListToolsRequest(_)
                    );
                    // rmcp drops the extensions when the request's handler returns.
                    let entry =
                        self.message_backlog.add_entry(memory_bytes + REQUEST_OVERHEAD_BYTES);
                    request.request.extensions_mut().insert(Arc::new(entry));
                    return Some(JsonRpcMessage::Request(request));
                }
                JsonRpcMessage::Notification(_) => return Some(message),
                // This server sends no requests, and rmcp treats an early response as fatal.
                JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => {}
            }
        }
        // On the first start, compilation takes longer than `SHUTDOWN_TIMEOUT`. Piped requests
        // must still be answered, so the timeout starts only after the tools are loaded.
        if self.has_tool_request {
            self.registry.wait_until_loaded().await;
        }
        self.input_closed.cancel();
        None
    }

    async fn close(&mut self) -> Result<(), !> {
        Ok(())
    }
}
