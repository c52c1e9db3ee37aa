//! The website. The server renders it; the scripts in `assets/` call the same API as anyone else.

mod assets;
mod compare;
mod docs;
mod layout;
mod live;
mod operations;
mod order;
mod shop;
mod sign_in;
mod widgets;

use std::sync::Arc;

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use crate::Site;

/// Nothing inline, nothing from another site, and no other site may frame us.
const POLICY: &str = "default-src 'self'; img-src 'self' data:; object-src 'none'; \
                      base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

pub fn routes(site: &Arc<Site>) -> Router {
    let for_the_operator = Router::new()
        .route("/operations/live", get(operations::live))
        .route("/operations/products/live", get(operations::products::live))
        .route_layer(from_fn_with_state(
            site.chassis.operator_token.clone(),
            chassis::token::require,
        ));
    Router::new()
        .route("/", get(shop::page))
        .route("/orders/{id}", get(order::page))
        .route("/orders/{id}/live", get(order::live))
        .route("/compare", get(compare::page))
        .route("/compare/{id}/live", get(compare::live))
        .route("/sign-in", get(sign_in::page))
        // Empty frames, which the operator's feeds fill.
        .route("/operations", get(operations::page))
        .route("/operations/products", get(operations::products::page))
        .route("/assets/{name}", get(assets::serve))
        .merge(docs::routes())
        .merge(for_the_operator)
        .route_layer(map_response(guard))
        .with_state(site.clone())
}

async fn guard(response: Response) -> impl IntoResponse {
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // An order page's address is the key to the order.
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "private, no-cache"),
    ];
    (headers, response)
}
