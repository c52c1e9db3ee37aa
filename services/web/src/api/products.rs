//! Products. The catalogue answers searches, and their owner everything else.

use axum::Json;
use axum::response::Response;
use chassis::http::{Answer, Paging, Problem, Query};
use contracts::api::{Affected, Listing, Page, ProductEdit};
use contracts::{Product, Sku};

use super::forward::{Forwarded, to_order};
use super::parameters::{OfProduct, Paged, Search};
use crate::{Shared, catalogue};

/// Search the catalogue
///
/// It follows the owners by about a second, and keeps answering while they are down.
#[utoipa::path(
    get, path = "/api/products", operation_id = "search_products", tag = "products",
    params(Search, Paged),
    responses((status = 200, body = Page<Listing>, description = "Those for sale, by SKU")),
)]
pub async fn search(
    site: Shared,
    Query(Search { q }): Query<Search>,
    Query(paging): Query<Paging<Sku>>,
) -> Answer<Page<Listing>> {
    catalogue::search(site.chassis.bus.pool(), &q, &paging).await.map(Json)
}

/// Read a product, as its owner has it
#[utoipa::path(
    get, path = "/api/products/{sku}", operation_id = "read_product", tag = "products",
    params(OfProduct),
    responses(
        (status = 200, body = Product, description = "The product", headers(("ETag" = String))),
        (status = 404, description = "No such product"),
    ),
)]
pub async fn show(site: Shared, request: Forwarded) -> Result<Response, Problem> {
    to_order(site, request).await
}

/// Create, change or retire a product
#[utoipa::path(
    put, path = "/api/products/{sku}", operation_id = "edit_product", tag = "products",
    params(
        OfProduct,
        ("If-Match" = Option<String>, Header, nullable = false, description = "The ETag that you read, so as to overwrite nobody's edit"),
        ("If-None-Match" = Option<String>, Header, nullable = false, description = "`*`, so as only to create"),
    ),
    request_body = ProductEdit,
    responses(
        (status = 200, body = Product, description = "Saved", headers(("ETag" = String))),
        (status = 412, description = "Someone else was first"),
    ),
)]
pub async fn edit(site: Shared, request: Forwarded) -> Result<Response, Problem> {
    to_order(site, request).await
}

/// Rebuild the catalogue from its owners
#[utoipa::path(
    post, path = "/api/catalogue/rebuild", operation_id = "rebuild_catalogue", tag = "products",
    responses((status = 200, body = Affected, description = "This many products and stock levels are on their way")),
)]
pub async fn rebuild(site: Shared) -> Answer<Affected> {
    catalogue::rebuild(&site).await.map(Json)
}
