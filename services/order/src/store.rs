//! The SQL of orders.

use chassis::http::Paging;
use chrono::{DateTime, Utc};
use contracts::api::{OrderFilter, Settlement, Status, Throughput};
use contracts::{OrderId, Sku, Style};
use sagabus::{Batch, Table};
use sqlx::PgPool;
use sqlx::types::Json;
use uuid::Uuid;

use crate::pricing::Price;
use crate::rules::{Input, Order, State};

pub const ORDERS: Table<OrderId, Order> = Table::<_, Order>::new("orders", "id", |columns| {
    columns
        .set("status", |order| order.status)
        .set("reason", |order| order.reason)
        .set("decided_at", |order| order.decided_at)
        .set("stock_settled", |order| order.stock_settled)
        .set("money_settled", |order| order.money_settled)
        .set("settlement", |order| order.settlement)
        .set("settled_at", |order| order.settled_at)
        .set_once("idempotency_key", |order| &order.idempotency_key)
        .set_once("request_hash", |order| order.request_hash.as_slice())
        .set_once("saga", |order| order.saga)
        .set_once("items", |order| Json(&order.items))
        .set_once("total", |order| order.total)
        .set_once("placed_at", |order| order.placed_at)
        .set_once("deadline", |order| order.deadline)
        .set_once("traceparent", |order| &order.traceparent);
})
.forget_when(|order| order.settlement == Settlement::Done);
const PLACED: Table<String, Order> =
    Table::read_only("orders", "idempotency_key").mostly_new().forget_when(|_| true);
const PRICES: Table<Sku, Price> = Table::read_only("product", "sku");

pub async fn load(batch: &mut Batch<'_>, inputs: &[&Input]) -> sqlx::Result<State> {
    let (mut ids, mut keys, mut skus) = (Vec::new(), Vec::new(), Vec::new());
    for input in inputs {
        match input {
            Input::Event(id, _) => ids.push(*id),
            Input::Place(placement) => {
                keys.push(placement.key.clone());
                skus.extend(placement.lines.iter().map(|line| line.sku.clone()));
            }
        }
    }
    let (prices, placed) = (PRICES.load(batch, skus).await?, PLACED.load(batch, keys).await?);
    Ok(State { prices, placed, orders: ORDERS.load(batch, ids).await? })
}

pub fn save(batch: &mut Batch<'_>, state: &State) {
    PRICES.save(batch, &state.prices);
    PLACED.save(batch, &state.placed);
    ORDERS.save(batch, &state.orders);
}

pub async fn has_key(pool: &PgPool, key: &str) -> sqlx::Result<bool> {
    sqlx::query_scalar("SELECT EXISTS (SELECT FROM orders WHERE idempotency_key = $1)")
        .bind(key)
        .fetch_one(pool)
        .await
}

pub async fn decided_among(pool: &PgPool, ids: &[OrderId]) -> sqlx::Result<Vec<Order>> {
    sqlx::query_as("SELECT * FROM orders WHERE id = ANY($1) AND status <> 'pending'")
        .bind(ids)
        .fetch_all(pool)
        .await
}

/// Newest first. Each kind of order that the filter admits is read from its own index range.
pub async fn list(
    pool: &PgPool,
    filter: &OrderFilter,
    paging: &Paging<OrderId>,
) -> sqlx::Result<Vec<Order>> {
    let admits = |settlement| filter.settlement.is_none_or(|wanted| wanted == settlement);
    let mut settled = vec![Status::Confirmed, Status::Cancelled];
    settled.retain(|status| {
        admits(Settlement::Done) && filter.status.is_none_or(|wanted| wanted == *status)
    });
    let mut unsettled = vec![Settlement::Pending, Settlement::NeedsAttention];
    unsettled.retain(|settlement| admits(*settlement));
    sqlx::query_as(
        "SELECT page.* FROM unnest($1::text[]) AS wanted, LATERAL (
             SELECT * FROM orders WHERE settlement = 'done' AND status = wanted AND id < $4
             ORDER BY status DESC, id DESC LIMIT $5) AS page
         UNION ALL
         SELECT page.* FROM unnest($2::text[]) AS wanted, LATERAL (
             SELECT * FROM orders WHERE settlement <> 'done' AND settlement = wanted AND id < $4
                 AND ($3::text IS NULL OR status = $3)
             ORDER BY settlement DESC, id DESC LIMIT $5) AS page
         ORDER BY id DESC LIMIT $5",
    )
    // Planned for its values, because the best index depends on them.
    .persistent(false)
    .bind(settled)
    .bind(unsettled)
    .bind(filter.status)
    .bind(paging.after.unwrap_or(OrderId(Uuid::max())))
    .bind(paging.fetch())
    .fetch_all(pool)
    .await
}

#[derive(sqlx::FromRow)]
pub struct Unsettled {
    pub saga: Style,
    pub settlement: Settlement,
    pub count: i64,
    pub oldest: DateTime<Utc>,
}

pub async fn unsettled(pool: &PgPool) -> sqlx::Result<Vec<Unsettled>> {
    sqlx::query_as(
        "SELECT saga, settlement, count(*), min(placed_at) AS oldest
         FROM orders WHERE settlement <> 'done' GROUP BY saga, settlement",
    )
    .fetch_all(pool)
    .await
}

/// The last few whole seconds, oldest first.
pub async fn throughput(pool: &PgPool, seconds: i32) -> sqlx::Result<Vec<Throughput>> {
    sqlx::query_as(
        "SELECT second, confirmed, cancelled, coalesce(times[1], 0) AS p50_ms, coalesce(times[2], 0) AS p99_ms
         FROM generate_series($1, 1, -1) AS ago,
             LATERAL (SELECT date_trunc('second', now()) - ago * interval '1 second') AS start (second),
             LATERAL (SELECT count(*) FILTER (WHERE status = 'confirmed') AS confirmed,
                             count(*) FILTER (WHERE status = 'cancelled') AS cancelled,
                             percentile_disc(ARRAY[0.5, 0.99])
                                 WITHIN GROUP (ORDER BY date_part('epoch', decided_at - placed_at) * 1000) AS times
                      FROM orders WHERE decided_at >= second AND decided_at < second + interval '1 second') AS decided",
    )
    .bind(seconds)
    .fetch_all(pool)
    .await
}
