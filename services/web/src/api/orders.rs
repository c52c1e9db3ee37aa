//! Orders and their payments. The services that own them answer.

use axum::response::Response;
use chassis::http::Problem;
use contracts::api::{NewOrder, Order, OrderFilter, Page, PaymentRecord, Throughput};

use super::forward::{Forwarded, to_order, to_payment};
use super::parameters::{OfOrder, Paged, Patient, Repeatable};
use crate::Shared;

/// Place an order
#[utoipa::path(
    post, path = "/api/orders", operation_id = "place_order", tag = "orders",
    params(Repeatable, Patient),
    request_body(content = NewOrder, example = json!({"items": [{"sku": "MUG", "quantity": 2}], "payment_method": "pm_card_visa"})),
    responses(
        (status = 202, body = Order, description = "Accepted; `status` gives the outcome", headers(("Location" = String))),
        (status = 422, description = "No order was made: a bad field, an unknown SKU, a changed price or a reused key"),
        (status = 503, description = "No order was made; try again"),
        (status = 504, description = "Nobody knows yet; repeat the request with the same key"),
    ),
)]
pub async fn place(site: Shared, request: Forwarded) -> Result<Response, Problem> {
    to_order(site, request).await
}

/// Read an order
#[utoipa::path(
    get, path = "/api/orders/{id}", operation_id = "read_order", tag = "orders",
    params(OfOrder, Patient),
    responses((status = 200, body = Order, description = "The order"), (status = 404, description = "No such order")),
)]
pub async fn show(site: Shared, request: Forwarded) -> Result<Response, Problem> {
    to_order(site, request).await
}

/// Cancel an order
#[utoipa::path(
    post, path = "/api/orders/{id}/cancel", operation_id = "cancel_order", tag = "orders",
    params(OfOrder),
    responses(
        (status = 200, body = Order, description = "Cancelled, now or before"),
        (status = 404, description = "No such order"),
        (status = 409, description = "Confirmed, which is final"),
    ),
)]
pub async fn cancel(site: Shared, request: Forwarded) -> Result<Response, Problem> {
    to_order(site, request).await
}

/// List all orders
#[utoipa::path(
    get, path = "/api/orders", operation_id = "list_orders", tag = "orders",
    params(OrderFilter, Paged),
    responses((status = 200, body = Page<Order>, description = "Newest first")),
)]
pub async fn list(site: Shared, request: Forwarded) -> Result<Response, Problem> {
    to_order(site, request).await
}

/// Count the orders decided in each of the last seconds
#[utoipa::path(
    get, path = "/api/throughput", operation_id = "read_throughput", tag = "operations",
    params(("seconds" = Option<u8>, Query, maximum = 255, description = "By default 1. No more than 60 are given.")),
    responses((status = 200, body = Page<Throughput>, description = "Oldest first")),
)]
pub async fn throughput(site: Shared, request: Forwarded) -> Result<Response, Problem> {
    to_order(site, request).await
}

/// List what payment did for each order
#[utoipa::path(
    get, path = "/api/payments", operation_id = "list_payments", tag = "operations",
    params(Paged),
    responses((status = 200, body = Page<PaymentRecord>, description = "By order")),
)]
pub async fn payments(site: Shared, request: Forwarded) -> Result<Response, Problem> {
    to_payment(site, request).await
}
