//! The descriptions of the HTTP API and of the messages, generated from the code.

mod asyncapi;
pub mod openapi;

use axum::routing::get;
use axum::{Json, Router};
use utoipa::openapi::OpenApi;

pub fn routes(api: OpenApi) -> Router {
    let (api, messages) = (openapi::with_problems(api), asyncapi::document());
    Router::new()
        .route("/openapi.json", get(async move || Json(api)))
        .route("/asyncapi.json", get(async move || Json(messages)))
}
