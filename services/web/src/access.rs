//! Who is the operator. A guest needs no credentials.
//!
//! The pages send the same bearer token as any other client. There is no cookie: a browser would
//! attach it to other sites' requests, and hand it to every other port of the same host.

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use chassis::http::Problem;
use chassis::token;

use crate::Shared;

pub async fn operator_only(site: Shared, request: Request, next: Next) -> Response {
    match token::has_bearer(request.headers(), &site.chassis.operator_token) {
        true => next.run(request).await,
        false => Problem::unauthorized().into_response(),
    }
}
