//! Stock. Inventory answers.

use axum::Json;
use axum::http::StatusCode;
use axum::response::Response;
use chassis::http::{Answer, Path, Problem};
use contracts::api::{NewReceipt, Page, ReservationRecord, Stock, StockRecord};
use contracts::{Product, Sku};

use super::forward::{Forwarded, to_inventory};
use super::parameters::{OfProduct, Paged, Repeatable};
use crate::Shared;

/// Read a product's stock
#[utoipa::path(
    get, path = "/api/stock/{sku}", operation_id = "read_stock", tag = "stock",
    params(OfProduct),
    responses((status = 200, body = Stock, description = "The stock"), (status = 404, description = "No such product")),
)]
pub async fn show(site: Shared, Path(sku): Path<Sku>) -> Answer<Stock> {
    Ok(Json(match site.inventory.get(&format!("/api/stock/{sku}")).await {
        // Inventory has no row for a product of which none was ever received.
        Err(Problem { status: StatusCode::NOT_FOUND, .. }) => {
            Stock::none(site.order.get::<Product>(&format!("/api/products/{sku}")).await?.sku)
        }
        stock => stock?,
    }))
}

/// List all stock
#[utoipa::path(
    get, path = "/api/stock", operation_id = "list_stock", tag = "stock",
    params(Paged),
    responses((status = 200, body = Page<StockRecord>, description = "By SKU")),
)]
pub async fn list(site: Shared, request: Forwarded) -> Result<Response, Problem> {
    to_inventory(site, request).await
}

/// Receive stock
#[utoipa::path(
    post, path = "/api/stock/{sku}/receipts", operation_id = "receive_stock", tag = "stock",
    params(OfProduct, Repeatable),
    request_body = NewReceipt,
    responses((status = 200, body = Stock, description = "The stock, with the receipt"), (status = 404, description = "No such product")),
)]
pub async fn receive(
    site: Shared,
    sku: Path<Sku>,
    request: Forwarded,
) -> Result<Response, Problem> {
    // Inventory knows no products, and would keep a mistyped SKU's stock for good.
    drop(show(site.clone(), sku).await?);
    to_inventory(site, request).await
}

/// List what inventory did for each order
#[utoipa::path(
    get, path = "/api/reservations", operation_id = "list_reservations", tag = "stock",
    params(Paged),
    responses((status = 200, body = Page<ReservationRecord>, description = "By order")),
)]
pub async fn reservations(site: Shared, request: Forwarded) -> Result<Response, Problem> {
    to_inventory(site, request).await
}
