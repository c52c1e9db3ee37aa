//! The routes under `/api`.

mod failed;
mod faults;
mod forward;
pub mod history;
mod status;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post, put};

use self::forward::{to_inventory, to_order, to_payment};
use crate::{Site, access, catalogue};

pub fn routes(site: &Arc<Site>) -> Router {
    let for_guests = Router::new()
        .route("/api/orders", post(to_order))
        .route("/api/orders/{id}", get(to_order))
        .route("/api/orders/{id}/cancel", post(to_order))
        .route("/api/orders/{id}/history", get(history::show))
        .route("/api/products", get(catalogue::search))
        .route("/api/products/{sku}", get(to_order))
        .route("/api/stock/{sku}", get(forward::stock))
        .route("/readyz", get(status::readiness));
    let for_the_operator = Router::new()
        .route("/api/orders", get(to_order))
        .route("/api/throughput", get(to_order))
        .route("/api/products/{sku}", put(to_order))
        .route("/api/stock", get(to_inventory))
        .route("/api/stock/{sku}/receipts", post(to_inventory))
        .route("/api/reservations", get(to_inventory))
        .route("/api/payments", get(to_payment))
        .route("/api/status", get(status::list))
        .route("/api/failed-messages", get(failed::list))
        .route("/api/failed-messages/groups", get(failed::groups))
        .route("/api/failed-messages/retry", post(failed::retry_group))
        .route("/api/failed-messages/discard", post(failed::discard_group))
        .route("/api/failed-messages/{id}/retry", post(failed::retry))
        .route("/api/failed-messages/{id}/discard", post(failed::discard))
        .route("/api/lab/faults", get(faults::list).post(faults::start).delete(faults::stop))
        .route("/api/lab/fault-log", get(faults::log))
        .route_layer(from_fn_with_state(site.clone(), access::operator_only));
    for_guests.merge(for_the_operator).with_state(site.clone())
}
