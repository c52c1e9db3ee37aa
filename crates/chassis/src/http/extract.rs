//! Extractors whose refusals are problem documents that name the cause.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::Problem;

pub const MAX_BODY_BYTES: usize = 64 * 1024;
const MAX_KEY_BYTES: usize = 255;
const MAX_WAIT_SECONDS: u64 = 60;

/// A JSON body, whatever its `Content-Type` says: `curl -d` calls everything a form.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let bytes = Bytes::from_request(request, state).await?;
        let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
        if is_garbled {
            return Err(Problem::new(StatusCode::BAD_REQUEST, "the body is not UTF-8"));
        }
        serde_json::from_str(&text).map(Self).map_err(|error| explain::<T>(&text, error))
    }
}

/// Reads a refused body again, slowly, to say where it went wrong.
fn explain<T: DeserializeOwned>(text: &str, error: serde_json::Error) -> Problem {
    if let Err(error) = serde_json::from_str::<IgnoredAny>(text) {
        return Problem::new(
            StatusCode::BAD_REQUEST,
            format!("the body is not valid JSON: {error}"),
        );
    }
    let detail = error.to_string();
    let detail = detail.rsplit_once(" at line ").map_or(&*detail, |(cause, _)| cause);
    match serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(text)) {
        Err(error) => invalid_at(error.path(), detail),
        Ok(_) => Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail),
    }
}

fn invalid_at(path: &serde_path_to_error::Path, detail: &str) -> Problem {
    let missing = detail.strip_prefix("missing field ").map(|name| name.trim_matches('`'));
    match (path.to_string().as_str(), missing) {
        (".", Some(field)) => Problem::invalid(field, "is missing"),
        (".", None) => Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail),
        (path, _) => Problem::invalid(path, detail),
    }
}

impl From<BytesRejection> for Problem {
    fn from(rejection: BytesRejection) -> Self {
        match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => Self::new(
                status,
                format!("the body is too large: the limit is {MAX_BODY_BYTES} bytes"),
            ),
            status => Self::new(status, rejection.body_text()),
        }
    }
}

/// Path parameters. One that cannot be an id names nothing, so it is a 404.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(path) => Ok(Self(path.0)),
            Err(rejection) => Err(Problem::new(StatusCode::NOT_FOUND, rejection.body_text())),
        }
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let pairs = parts.uri.query().unwrap_or_default().split('&');
        // The first turn of a script's loop has no cursor yet.
        let query = pairs.filter(|pair| *pair != "after=").collect::<Vec<_>>().join("&");
        let pairs = url::form_urlencoded::parse(query.as_bytes());
        let parsed = serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs));
        parsed.map(Self).map_err(|error| invalid_at(error.path(), &error.inner().to_string()))
    }
}

/// The `Idempotency-Key` header, quoted or bare.
pub struct IdempotencyKey(pub Option<String>);

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let Some(header) = parts.headers.get("idempotency-key") else { return Ok(Self(None)) };
        let key = header.to_str().unwrap_or_default().trim();
        let key = key.strip_prefix('"').and_then(|key| key.strip_suffix('"')).unwrap_or(key);
        match key.len() {
            1..=MAX_KEY_BYTES => Ok(Self(Some(key.to_owned()))),
            _ => Err(Problem::invalid(
                "Idempotency-Key",
                format!("must be 1 to {MAX_KEY_BYTES} ASCII characters"),
            )),
        }
    }
}

/// How long `Prefer: wait=N` asks for. A preference that cannot be read is ignored, as RFC 7240 says.
pub struct Wait(pub Duration);

impl<S: Sync> FromRequestParts<S> for Wait {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let headers =
            parts.headers.get_all("prefer").iter().filter_map(|header| header.to_str().ok());
        let mut preferences = headers
            .flat_map(|header| header.split([',', ';']))
            .filter_map(|part| part.split_once('='));
        let wait = preferences.find(|(name, _)| name.trim().eq_ignore_ascii_case("wait"));
        let seconds = wait
            .and_then(|(_, seconds)| seconds.trim().trim_matches('"').parse().ok())
            .unwrap_or(0);
        Ok(Self(Duration::from_secs(MAX_WAIT_SECONDS.min(seconds))))
    }
}
