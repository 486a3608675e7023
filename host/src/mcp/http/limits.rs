//! Middleware that bounds the memory used by request bodies.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use tokio::sync::Semaphore;

use crate::dispatch::json_limit::{TooManyValues, count_values};
use crate::text;

/// Further requests wait before their body is read.
const MAX_CONCURRENT_BODY_COUNT: usize = 32;

/// Prevents a slow client from holding a body permit indefinitely.
const BODY_READ_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct RequestLimiter {
    pub max_body_bytes: usize,
    body_permits: Semaphore,
}

impl RequestLimiter {
    pub fn new(max_body_bytes: usize) -> Self {
        Self { max_body_bytes, body_permits: Semaphore::new(MAX_CONCURRENT_BODY_COUNT) }
    }

    async fn read_body(&self, body: Body) -> Result<Bytes, BodyError> {
        let _permit = self.body_permits.acquire().await;
        let max_bytes = self.max_body_bytes;
        match tokio::time::timeout(BODY_READ_TIMEOUT, to_bytes(body, max_bytes)).await {
            Ok(result) => result.map_err(|_| BodyError::TooLarge { max_bytes }),
            Err(_) => Err(BodyError::Timeout),
        }
    }
}

pub(super) enum BodyError {
    TooLarge { max_bytes: usize },
    TooManyValues(TooManyValues),
    Timeout,
}

impl IntoResponse for BodyError {
    fn into_response(self) -> Response {
        match self {
            Self::TooLarge { max_bytes } => {
                let message =
                    format!("The body is larger than {}.\n", text::format_size(max_bytes as u64));
                (StatusCode::PAYLOAD_TOO_LARGE, message).into_response()
            }
            Self::TooManyValues(error) => {
                let message = format!("The body is too large: {error}.\n");
                (StatusCode::PAYLOAD_TOO_LARGE, message).into_response()
            }
            Self::Timeout => StatusCode::REQUEST_TIMEOUT.into_response(),
        }
    }
}

pub(super) async fn enforce_limits(
    State(limiter): State<Arc<RequestLimiter>>,
    request: Request,
    next: Next,
) -> Result<Response, BodyError> {
    let (head, body) = request.into_parts();
    let body = limiter.read_body(body).await?;
    count_values(&body).map_err(BodyError::TooManyValues)?;
    Ok(next.run(Request::from_parts(head, body.into())).await)
}
