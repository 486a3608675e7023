//! Middleware that requires the bearer token. It runs before any request body is read.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

/// The SHA-256 of the token. Digests have equal length, so comparing them leaks no token length.
#[derive(Clone, Copy)]
pub(super) struct TokenDigest([u8; 32]);

impl TokenDigest {
    pub fn new(token: &str) -> Self {
        Self(Sha256::digest(token).into())
    }

    fn matches_token(&self, token: &str) -> bool {
        Self::new(token).0.ct_eq(&self.0).into()
    }
}

pub(super) async fn authenticate_request(
    State(expected): State<TokenDigest>,
    request: Request,
    next: Next,
) -> Response {
    let is_authenticated =
        get_bearer_token(request.headers()).is_some_and(|token| expected.matches_token(token));
    if !is_authenticated {
        let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
        let message = "The bearer token is missing or invalid.\n";
        return (StatusCode::UNAUTHORIZED, challenge, message).into_response();
    }
    next.run(request).await
}

fn get_bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
