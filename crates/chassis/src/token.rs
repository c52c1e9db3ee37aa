//! The operator token, which also guards the services' own ports.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;
use uuid::Uuid;

use crate::Settings;
use crate::http::Problem;

pub fn operator_token(settings: &Settings) -> anyhow::Result<String> {
    match &settings.operator_token {
        Some(token) => Ok(token.clone()),
        None => stored_secret(&settings.data_dir, "operator-token"),
    }
}

/// Reads a secret from the folder, where the first process to ask leaves a random one.
fn stored_secret(dir: &Path, name: &str) -> anyhow::Result<String> {
    let path = dir.join(name);
    let read_or_create = || {
        if !path.exists() {
            std::fs::create_dir_all(dir)?;
            let mut file = tempfile::NamedTempFile::new_in(dir)?;
            write!(file, "{}", Uuid::new_v4().simple())?;
            file.as_file().sync_all()?;
            // Whoever loses this race reads the winner's secret.
            let _ = file.persist_noclobber(&path);
        }
        std::fs::read_to_string(&path)
    };
    Ok(read_or_create()
        .with_context(|| format!("cannot keep a secret in {}", path.display()))?
        .trim()
        .to_owned())
}

pub fn matches(given: &str, secret: &str) -> bool {
    given.trim().as_bytes().ct_eq(secret.as_bytes()).into()
}

pub fn has_bearer(headers: &HeaderMap, secret: &str) -> bool {
    let credentials =
        headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    credentials.is_some_and(|(scheme, given)| {
        scheme.eq_ignore_ascii_case("bearer") && matches(given, secret)
    })
}

/// Middleware for the operator's routes. Pages send the same bearer token as any other client: a cookie
/// would go with other sites' requests, and to every other port of the same host.
pub async fn require(State(secret): State<Arc<str>>, request: Request, next: Next) -> Response {
    match has_bearer(request.headers(), &secret) {
        true => next.run(request).await,
        false => Problem::unauthorized().into_response(),
    }
}
