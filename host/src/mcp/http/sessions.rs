//! Middleware that bounds the number of sessions, by closing the least recently used.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::middleware::Next;
use axum::response::Response;
use parking_lot::Mutex;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{SessionId, SessionManager};

const SESSION_ID_HEADER: &str = "mcp-session-id";

// Clients of protocol versions before 2026-07-28 use sessions. Few of them reconnect when theirs
// expires, so both limits are high.
const MAX_SESSION_COUNT: usize = 1000;
const SESSION_IDLE_TIMEOUT: Duration = Duration::from_hours(24);

pub(super) struct SessionLimiter {
    pub manager: Arc<LocalSessionManager>,
    last_use_times: Mutex<HashMap<SessionId, Instant>>,
}

impl SessionLimiter {
    pub fn new() -> Self {
        let mut manager = LocalSessionManager::default();
        manager.session_config.keep_alive = Some(SESSION_IDLE_TIMEOUT);
        Self { manager: Arc::new(manager), last_use_times: Mutex::default() }
    }

    async fn record_use(&self, session_id: Option<SessionId>) {
        if let Some(session_id) = session_id
            && self.manager.sessions.read().await.contains_key(&session_id)
        {
            self.last_use_times.lock().insert(session_id, Instant::now());
        }
    }

    /// Returns the least recently used session, if there are more than [`MAX_SESSION_COUNT`].
    async fn find_excess_session(&self) -> Option<SessionId> {
        let sessions = self.manager.sessions.read().await;
        let mut last_use_times = self.last_use_times.lock();
        if last_use_times.len() > sessions.len() {
            last_use_times.retain(|session_id, _| sessions.contains_key(session_id));
        }
        if sessions.len() <= MAX_SESSION_COUNT {
            return None;
        }
        // A session whose first response has not been sent yet counts as used now.
        let now = Instant::now();
        let get_last_use = |id: &&SessionId| *last_use_times.entry((*id).clone()).or_insert(now);
        sessions.keys().min_by_key(get_last_use).cloned()
    }
}

fn get_session_id(headers: &HeaderMap) -> Option<SessionId> {
    Some(headers.get(SESSION_ID_HEADER)?.to_str().ok()?.into())
}

pub(super) async fn limit_sessions(
    State(limiter): State<Arc<SessionLimiter>>,
    request: Request,
    next: Next,
) -> Response {
    limiter.record_use(get_session_id(request.headers())).await;
    if let Some(session_id) = limiter.find_excess_session().await {
        _ = limiter.manager.close_session(&session_id).await;
    }
    let response = next.run(request).await;
    limiter.record_use(get_session_id(response.headers())).await;
    response
}
