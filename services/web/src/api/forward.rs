//! Passes a request to the service that owns it, and its answer back.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::{CONTENT_TYPE, ETAG, IF_MATCH, IF_NONE_MATCH, LOCATION, RETRY_AFTER};
use axum::http::{HeaderMap, HeaderName, Method, Uri};
use axum::response::{IntoResponse, Response};
use chassis::http::{Problem, Upstream, Wait};

use crate::Shared;

/// Longer than a service waits for its database, so that its own answer comes first.
const TIMEOUT: Duration = Duration::from_secs(10);

static PASSED_ON: [HeaderName; 4] = [
    HeaderName::from_static("idempotency-key"),
    HeaderName::from_static("prefer"),
    IF_MATCH,
    IF_NONE_MATCH,
];
static PASSED_BACK: [HeaderName; 4] = [CONTENT_TYPE, ETAG, LOCATION, RETRY_AFTER];

pub struct Forwarded {
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    wait: Duration,
    body: Bytes,
}

impl<S: Send + Sync> FromRequest<S> for Forwarded {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let (mut parts, body) = request.into_parts();
        let Wait(wait) = Wait::from_request_parts(&mut parts, state).await?;
        // A URL parser takes dots and backslashes for directions, which could lead to another route.
        let has_directions = |segment: &str| {
            segment.contains('\\') || segment.to_lowercase().replace("%2e", ".").starts_with('.')
        };
        if parts.uri.path().split('/').any(has_directions) {
            return Err(Problem::not_found("route"));
        }
        let (method, uri, headers) =
            (parts.method.clone(), parts.uri.clone(), only(&PASSED_ON, &parts.headers));
        let body = Bytes::from_request(Request::from_parts(parts, body), state).await?;
        Ok(Self { method, uri, headers, wait, body })
    }
}

impl Forwarded {
    async fn to(self, service: &Upstream) -> Result<Response, Problem> {
        let path = self.uri.path_and_query().map_or("/", |path| path.as_str());
        let fill = |request: reqwest::RequestBuilder| {
            request
                .headers(self.headers.clone())
                .body(self.body.clone())
                .timeout(self.wait + TIMEOUT)
        };
        let answer = service.send(self.method.clone(), path, fill).await?;
        let (status, headers) = (answer.status(), only(&PASSED_BACK, answer.headers()));
        let body = answer.bytes().await.map_err(|_| service.broke_off(&self.method))?;
        Ok((status, headers, body).into_response())
    }
}

fn only(names: &[HeaderName], headers: &HeaderMap) -> HeaderMap {
    names
        .iter()
        .flat_map(|name| headers.get_all(name).iter().map(|value| (name.clone(), value.clone())))
        .collect()
}

pub async fn to_order(site: Shared, request: Forwarded) -> Result<Response, Problem> {
    // Plain reads and cancels always get in, so that the shop can be watched and relieved.
    let is_placing = request.method == Method::POST && request.uri.path() == "/api/orders";
    let _held = (is_placing || !request.wait.is_zero()).then(|| site.door.enter()).transpose()?;
    request.to(&site.order).await
}

pub async fn to_inventory(site: Shared, request: Forwarded) -> Result<Response, Problem> {
    request.to(&site.inventory).await
}

pub async fn to_payment(site: Shared, request: Forwarded) -> Result<Response, Problem> {
    request.to(&site.payment).await
}
