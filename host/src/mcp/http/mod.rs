//! The Streamable HTTP transport at `/mcp`. Every request needs the bearer token, an allowed
//! `Host` and, if it has an `Origin`, an allowed one.

mod auth;
mod limits;
mod sessions;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use self::auth::{TokenDigest, authenticate_request};
use self::limits::{RequestLimiter, enforce_limits};
use self::sessions::{SessionLimiter, limit_sessions};
use super::handler::Handler;
use crate::process::wait_for_shutdown_signal;
use crate::server::Server;

/// Running and queued calls. Further calls fail with a request to retry.
const MAX_PENDING_CALL_COUNT: usize = 128;

/// How long calls may continue after a shutdown signal before they are cancelled.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

/// The time for the last responses to be written before their streams are closed.
const RESPONSE_FLUSH_DELAY: Duration = Duration::from_millis(100);
const CONNECTION_CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// The two phases of a shutdown.
#[derive(Default)]
struct ShutdownTokens {
    /// Stops accepting connections, and ends subscriptions.
    stop_accepting: CancellationToken,
    close_streams: CancellationToken,
}

/// Serves until a shutdown signal arrives.
pub async fn serve(server: Arc<Server>, address: SocketAddr, token: &str) -> Result<()> {
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
    let address = listener.local_addr()?;
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    let shutdown = ShutdownTokens::default();
    let http_server = axum::serve(listener, build_router(&server, address, token, &shutdown))
        .with_graceful_shutdown(shutdown.stop_accepting.clone().cancelled_owned());
    let http_task = tokio::spawn(http_server.into_future());

    let signal = wait_for_shutdown_signal();
    tokio::pin!(signal);
    // The first poll installs the signal handlers, which must happen before the address is logged.
    if futures::poll!(&mut signal).is_pending() {
        tracing::info!("listening on http://{address}/mcp");
        signal.await;
    }

    shutdown.stop_accepting.cancel();
    _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, server.dispatcher().wait_until_idle()).await;
    server.dispatcher().cancel_all().await;
    tokio::time::sleep(RESPONSE_FLUSH_DELAY).await;
    shutdown.close_streams.cancel();
    _ = tokio::time::timeout(CONNECTION_CLOSE_TIMEOUT, http_task).await;
    Ok(())
}

fn build_router(
    server: &Arc<Server>,
    address: SocketAddr,
    token: &str,
    shutdown: &ShutdownTokens,
) -> Router {
    let config = server.registry().catalog().config.clone();
    let limiter = Arc::new(RequestLimiter::new(config.get_max_message_bytes()));

    let port = address.port();
    let local_hosts = [
        format!("localhost:{port}"),
        format!("127.0.0.1:{port}"),
        format!("[::1]:{port}"),
        address.to_string(),
    ];
    let local_origins = local_hosts.iter().map(|host| format!("http://{host}"));
    let transport_config = StreamableHttpServerConfig::default()
        .with_allowed_origins(local_origins.chain(config.http.allowed_origins.clone()))
        .enforce_origin_validation()
        .with_allowed_hosts(local_hosts.into_iter().chain(config.http.allowed_hosts.clone()))
        .with_max_request_body_bytes(limiter.max_body_bytes)
        .with_json_response(true)
        .with_cancellation_token(shutdown.close_streams.clone());

    let server = server.clone();
    let stop_accepting = shutdown.stop_accepting.clone();
    let call_permits = Arc::new(Semaphore::new(MAX_PENDING_CALL_COUNT));
    let create_handler =
        move || Ok(Handler::new(server.clone(), &stop_accepting, call_permits.clone()));
    let sessions = Arc::new(SessionLimiter::new());
    let service =
        StreamableHttpService::new(create_handler, sessions.manager.clone(), transport_config);

    // The last layer runs first, so authentication precedes reading the body. No layer applies to
    // other paths, since a client takes a 401 from OAuth discovery as a request to sign in.
    Router::new()
        .route_service("/mcp", service)
        .route_layer(middleware::from_fn_with_state(sessions, limit_sessions))
        .route_layer(middleware::from_fn_with_state(limiter, enforce_limits))
        .route_layer(middleware::from_fn_with_state(TokenDigest::new(token), authenticate_request))
}
