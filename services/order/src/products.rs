//! Products and their prices. One row and one event need no batch, so this uses the bus's lower
//! layer: a plain transaction that also writes to the outbox.

use axum::extract::State;
use axum::http::header::{ETAG, IF_MATCH, IF_NONE_MATCH};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use chassis::Chassis;
use chassis::http::{Answer, Body, Path, Problem};
use contracts::api::{Affected, ProductEdit};
use contracts::{Message, Product, Sku};
use sagabus::{Bus, Context};
use uuid::Uuid;

/// The largest products still fit in one event at this many.
const ANNOUNCE_BATCH: i64 = 20;

pub fn routes(chassis: &Chassis) -> Router {
    Router::new()
        .route("/api/products/{sku}", get(show).put(edit))
        .route("/internal/announce", post(announce_all))
        .route("/internal/revisions", get(revisions))
        .with_state(chassis.bus.clone())
}

async fn show(State(bus): State<Bus>, Path(sku): Path<Sku>) -> Result<impl IntoResponse, Problem> {
    let product = sqlx::query_as("SELECT * FROM product WHERE sku = $1")
        .bind(sku)
        .fetch_optional(bus.pool())
        .await?;
    Ok(with_etag(product.ok_or_else(|| Problem::not_found("product (letter case matters)"))?))
}

async fn edit(
    State(bus): State<Bus>,
    sku: Result<Path<Sku>, Problem>,
    headers: HeaderMap,
    Body(edit): Body<ProductEdit>,
) -> Result<impl IntoResponse, Problem> {
    let Path(sku) = sku.map_err(|problem| Problem::invalid("sku", problem.detail))?;
    let name = checked("name", &edit.name, 1, 200)?;
    let description =
        checked("description", edit.description.as_deref().unwrap_or_default(), 0, 2000)?;

    let mut tx = bus.pool().begin().await?;
    let product: Product = sqlx::query_as(
        "INSERT INTO product (sku, name, description, price, retired) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (sku) DO UPDATE SET name = $2, description = $3, price = $4, retired = $5, revision = product.revision + 1
         RETURNING *",
    )
    .bind(sku)
    .bind(name)
    .bind(description)
    .bind(edit.price)
    .bind(edit.retired.unwrap_or_default())
    .fetch_one(&mut *tx)
    .await?;
    // Checked under the row's lock, and rolled back if it fails.
    check_preconditions(&headers, product.revision - 1)?;
    bus.publish(
        &mut tx,
        &Message::ProductsChanged { products: vec![product.clone()] },
        &Context::new(Uuid::now_v7()),
    )
    .await?;
    tx.commit().await.map_err(|_| Problem::unknown_outcome("the database did not answer"))?;
    Ok(with_etag(product))
}

/// Publishes every product again, so that a read model can be rebuilt.
async fn announce_all(State(bus): State<Bus>) -> Answer<Affected> {
    let (mut after, mut count) = (String::new(), 0);
    loop {
        let mut tx = bus.pool().begin().await?;
        let page = sqlx::query_as("SELECT * FROM product WHERE sku > $1 ORDER BY sku LIMIT $2")
            .bind(&after);
        let products: Vec<Product> = page.bind(ANNOUNCE_BATCH).fetch_all(&mut *tx).await?;
        let Some(last) = products.last() else { return Ok(Json(Affected { count })) };
        (after, count) = (last.sku.to_string(), count + products.len() as u64);
        bus.publish(&mut tx, &Message::ProductsChanged { products }, &Context::new(Uuid::now_v7()))
            .await?;
        tx.commit().await?;
    }
}

/// Revisions only grow, so a read model whose own sum stays lower has missed an event.
async fn revisions(State(bus): State<Bus>) -> Answer<i64> {
    let sum = sqlx::query_scalar("SELECT coalesce(sum(revision), 0)::bigint FROM product");
    Ok(Json(sum.fetch_one(bus.pool()).await?))
}

fn checked<'a>(field: &str, text: &'a str, least: usize, most: usize) -> Result<&'a str, Problem> {
    let text = text.trim();
    if !(least..=most).contains(&text.chars().count()) {
        Err(Problem::invalid(field, format!("must be {least} to {most} characters")))
    } else if text.contains(|c: char| c.is_control() && !c.is_whitespace()) {
        Err(Problem::invalid(field, "must not hold control characters"))
    } else {
        Ok(text)
    }
}

/// `replaced` is the revision that the edit overwrites, or 0 for a new product.
fn check_preconditions(headers: &HeaderMap, replaced: i64) -> Result<(), Problem> {
    let matches = |name| {
        let tags = headers.get(name)?.to_str().unwrap_or_default().split(',');
        let mut tags = tags.map(|tag| tag.trim().trim_matches('"'));
        Some(replaced > 0 && tags.any(|tag| tag == "*" || tag == replaced.to_string()))
    };
    let failed =
        |header, cause| Err(Problem::new(StatusCode::PRECONDITION_FAILED, cause).at(header));
    match (matches(IF_MATCH), matches(IF_NONE_MATCH)) {
        (Some(false), _) => {
            failed("If-Match", "someone else has changed this product; read it again")
        }
        (_, Some(true)) => failed("If-None-Match", "this product already exists"),
        _ => Ok(()),
    }
}

fn with_etag(product: Product) -> impl IntoResponse {
    ([(ETAG, format!("\"{}\"", product.revision))], Json(product))
}
