//! Translates MCP requests to the dispatcher and the registry, for both transports.

use std::sync::{Arc, OnceLock};

use file_manager_policy::Right;
use rmcp::model::{
    self, CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ProgressToken, ServerCapabilities,
    ServerConfig, SubscriptionFilter, ToolAnnotations,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, Peer, RoleServer, ServerHandler};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio_util::sync::CancellationToken;

use super::sessionless::get_sessionless_client;
use super::successor;
use crate::dispatch::{CallRequest, CallResult, ContentBlock, Progress};
use crate::history::Client;
use crate::registry::{Catalog, Registry, Tool};
use crate::roots::{Root, Roots};
use crate::server::Server;
use crate::text;

/// The handler of one connection.
pub struct Handler {
    server: Arc<Server>,
    /// Ends the subscriptions, which would otherwise block shutdown.
    shutdown: CancellationToken,
    /// One permit per running or queued call, shared by all connections.
    call_permits: Arc<Semaphore>,
    client: OnceLock<Arc<Client>>,
}

impl Handler {
    pub fn new(
        server: Arc<Server>,
        shutdown: &CancellationToken,
        call_permits: Arc<Semaphore>,
    ) -> Self {
        Self { server, shutdown: shutdown.child_token(), call_permits, client: OnceLock::new() }
    }

    /// An HTTP request without a session gets a handler of its own, so its client is known only by name.
    fn identify_client(&self, context: &RequestContext<RoleServer>) -> Arc<Client> {
        let create_client = || {
            let name = context.client_info().map_or_default(|info| info.name);
            let request = context.extensions.get::<axum::http::request::Parts>();
            if request.is_some_and(|request| !request.headers.contains_key("mcp-session-id")) {
                return get_sessionless_client(&name);
            }
            Client::new(&name, if request.is_some() { "http" } else { "stdio" })
        };
        self.client.get_or_init(create_client).clone()
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        self.shutdown.cancel();
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities =
            ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("file-manager", env!("CARGO_PKG_VERSION")))
            .with_instructions(format_instructions(self.server.roots()))
    }

    async fn list_tools(
        &self,
        params: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let cursor = params.and_then(|params| params.cursor);
        if cursor.is_some_and(|cursor| !cursor.is_empty()) {
            return Err(ErrorData::invalid_params(
                "invalid `cursor`; the tool list has one page",
                None,
            ));
        }
        let catalog = self.server.registry().wait_until_loaded().await;
        Ok(ListToolsResult::with_all_items(catalog.enabled_tools().map(convert_tool).collect()))
    }

    /// rmcp uses this to validate the HTTP headers that mirror arguments.
    fn get_tool(&self, name: &str) -> Option<model::Tool> {
        self.server.registry().catalog().find_tool(name).map(|tool| convert_tool(&tool))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Ok(_permit) = self.call_permits.try_acquire() else {
            let message =
                model::ContentBlock::text("The server has too many calls in progress. Try again.");
            return Ok(CallToolResult::error(vec![message]).into());
        };
        let mut request = CallRequest {
            client: Some(self.identify_client(&context)),
            arguments: params.arguments.unwrap_or_default(),
            cancellation: context.ct,
            progress: None,
        };
        let result = match context.meta.get_progress_token() {
            None => successor::call_tool(&self.server, &params.name, request).await,
            Some(token) => {
                let (sender, receiver) = unbounded_channel();
                request.progress = Some(sender);
                let call = successor::call_tool(&self.server, &params.name, request);
                let (result, ()) =
                    tokio::join!(biased; call, forward_progress(receiver, token, &context.peer));
                result
            }
        };
        match result {
            Ok(result) => Ok(convert_result(result).into()),
            Err(message) => Err(ErrorData::invalid_params(message, None)),
        }
    }

    /// Clients of protocol versions before 2026-07-28 get notifications without subscribing.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let registry = self.server.registry().clone();
        tokio::spawn(self.shutdown.clone().run_until_cancelled_owned(async move {
            watch_tool_list(&registry, || context.peer.notify_tool_list_changed()).await;
        }));
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let is_subscribed = context.accepted().tools_list_changed == Some(true);
        let notify = || context.sink().notify_tool_list_changed();
        tokio::select! {
            () = watch_tool_list(self.server.registry(), notify), if is_subscribed => {}
            () = context.cancelled() => {}
            () = self.shutdown.cancelled() => {}
        }
        Ok(())
    }
}

async fn forward_progress(
    mut receiver: UnboundedReceiver<Progress>,
    token: ProgressToken,
    peer: &Peer<RoleServer>,
) {
    while let Some(Progress { done, total, message }) = receiver.recv().await {
        let mut notification = ProgressNotificationParam::new(token.clone(), done as f64);
        notification.total = total.map(|total| total as f64);
        notification.message = Some(message);
        _ = peer.notify_progress(notification).await;
    }
}

/// The inputs that determine a tool's entry in `tools/list`.
#[derive(PartialEq)]
struct ToolFingerprint {
    digest: String,
    rights: Vec<Right>,
}

fn compute_fingerprints(catalog: &Catalog) -> Vec<ToolFingerprint> {
    let compute = |tool: &Tool| ToolFingerprint {
        digest: tool.component.digest.clone(),
        rights: tool.authorizer.rights().iter().collect(),
    };
    catalog.enabled_tools().map(compute).collect()
}

/// Calls `notify` after each change to the tool list, until it fails.
async fn watch_tool_list<E, F: Future<Output = Result<(), E>>>(
    registry: &Registry,
    notify: impl Fn() -> F,
) {
    let mut receiver = registry.subscribe();
    let mut previous = compute_fingerprints(&*registry.wait_until_loaded().await);
    while receiver.changed().await.is_ok() {
        let current = compute_fingerprints(&registry.catalog());
        if current != previous && notify().await.is_err() {
            return;
        }
        previous = current;
    }
}

fn convert_tool(tool: &Tool) -> model::Tool {
    let manifest = &tool.component.manifest;
    let rights = &tool.authorizer.rights();
    let annotations = ToolAnnotations::new()
        .read_only(!rights.can_write())
        .destructive(rights.is_destructive())
        .open_world(false);
    let input_schema = manifest.input_schema.get_client_schema();
    let mut converted =
        model::Tool::new(manifest.name.clone(), manifest.description.clone(), input_schema);
    converted.output_schema =
        manifest.output_schema.as_ref().map(|schema| schema.get_client_schema());
    converted.annotations = Some(annotations);
    converted
}

fn convert_result(result: CallResult) -> CallToolResult {
    let is_error = result.is_error();
    let blocks = result.blocks.into_iter().map(convert_block).collect();
    let mut converted =
        if is_error { CallToolResult::error(blocks) } else { CallToolResult::success(blocks) };
    converted.structured_content = result.structured_output;
    converted
}

fn convert_block(block: ContentBlock) -> model::ContentBlock {
    match block {
        ContentBlock::Text(text) => model::ContentBlock::text(text),
        ContentBlock::Image { mime_type, base64 } => model::ContentBlock::image(base64, mime_type),
        ContentBlock::Audio { mime_type, base64 } => model::ContentBlock::audio(base64, mime_type),
    }
}

/// Returns the text that the server itself gives the model.
pub fn format_instructions(roots: &Roots) -> String {
    format!(
        "{}\nMake many changes in one call: apply-patch edits, creates, moves and deletes files \
         together, and edit-file, move-file and delete-file take lists. A call that fails changes \
         nothing. Review the net diff with show-changes. To revert a whole task, call undo with \
         `since` set to the id of its first call. When a reply ends in `Continue with {{…}}`, \
         add that to the same arguments to get the next part.",
        format_roots(roots)
    )
}

fn format_roots(roots: &Roots) -> String {
    if let [root] = &**roots {
        let root = format_root(root);
        return format!(
            "These tools manage the files in {root}. Paths are relative to that directory."
        );
    }
    let mut description = String::from(
        "These tools manage the files in several roots. A path starts with the name of its root.",
    );
    for root in roots.iter() {
        description += &format!("\n- {}: {}", text::escape_line(&root.name), format_root(root));
    }
    description
}

fn format_root(root: &Root) -> String {
    let access = if root.is_writable { "read-write" } else { "read-only" };
    let status =
        if root.startup_error.is_some() { "; unavailable when the server started" } else { "" };
    format!("{} ({access}{status})", text::escape_line(&root.path.to_string_lossy()))
}
