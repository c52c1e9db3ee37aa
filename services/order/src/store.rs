//! The SQL of orders.

use chassis::http::Paging;
use chrono::{DateTime, Utc};
use contracts::api::{OrderFilter, Settlement, Status, Throughput};
use contracts::{OrderId, Style};
use sagabus::{Rows, column};
use sqlx::types::Json;
use sqlx::{PgConnection, PgPool};
use uuid::Uuid;

use crate::rules::{Input, Order, State};

pub async fn load(tx: &mut PgConnection, inputs: &[&Input]) -> sqlx::Result<State> {
    let (mut ids, mut keys, mut skus) = (Vec::new(), Vec::new(), Vec::new());
    for input in inputs {
        match input {
            Input::Happened(id, _) => ids.push(*id),
            Input::Place(placement) => {
                keys.push(&placement.key);
                skus.extend(placement.lines.iter().map(|line| &line.sku));
            }
        }
    }

    let mut state = State::default();
    let mut orders: Vec<Order> = Vec::new();
    if !keys.is_empty() {
        let prices =
            sqlx::query_as("SELECT sku, price FROM product WHERE sku = ANY($1) AND NOT retired");
        state.prices = prices.bind(skus).fetch_all(&mut *tx).await?.into_iter().collect();
        orders = sqlx::query_as("SELECT * FROM orders WHERE idempotency_key = ANY($1)")
            .bind(keys)
            .fetch_all(&mut *tx)
            .await?;
        state.by_key =
            orders.iter().map(|order| (order.idempotency_key.clone(), order.id)).collect();
    }
    if !ids.is_empty() {
        // Last, so that a locked row replaces the same row as read by its key.
        let locked =
            sqlx::query_as("SELECT * FROM orders WHERE id = ANY($1) ORDER BY id FOR UPDATE");
        orders.extend(locked.bind(ids).fetch_all(tx).await?);
    }
    state.orders = orders.into_iter().map(|order| (order.id, order)).collect();
    Ok(state)
}

pub async fn save(tx: &mut PgConnection, orders: &Rows<OrderId, Order>) -> sqlx::Result<()> {
    if let Some(rows) = orders.inserted() {
        let insert = sqlx::query(
            "INSERT INTO orders (id, status, reason, decided_at, stock_settled, money_settled, settlement, settled_at,
                                 idempotency_key, request_hash, saga, items, total, placed_at, deadline, traceparent)
             SELECT * FROM unnest($1::uuid[], $2::text[], $3::text[], $4::timestamptz[], $5::bool[], $6::bool[],
                                  $7::text[], $8::timestamptz[], $9::text[], $10::bytea[], $11::text[], $12::jsonb[],
                                  $13::bigint[], $14::timestamptz[], $15::timestamptz[], $16::text[])",
        );
        bind_progress(insert, &rows)
            .bind(column(&rows, |(_, order)| &order.idempotency_key))
            .bind(column(&rows, |(_, order)| order.request_hash.as_slice()))
            .bind(column(&rows, |(_, order)| order.saga))
            .bind(column(&rows, |(_, order)| Json(&order.items)))
            .bind(column(&rows, |(_, order)| order.total))
            .bind(column(&rows, |(_, order)| order.placed_at))
            .bind(column(&rows, |(_, order)| order.deadline))
            .bind(column(&rows, |(_, order)| &order.traceparent))
            .execute(&mut *tx)
            .await?;
    }
    if let Some(rows) = orders.updated() {
        let update = sqlx::query(
            "UPDATE orders
             SET (status, reason, decided_at, stock_settled, money_settled, settlement, settled_at) =
                 (new.status, new.reason, new.decided_at, new.stock_settled, new.money_settled, new.settlement, new.settled_at)
             FROM unnest($1::uuid[], $2::text[], $3::text[], $4::timestamptz[], $5::bool[], $6::bool[], $7::text[], $8::timestamptz[])
                 AS new (id, status, reason, decided_at, stock_settled, money_settled, settlement, settled_at)
             WHERE orders.id = new.id",
        );
        bind_progress(update, &rows).execute(tx).await?;
    }
    Ok(())
}

type Query = sqlx::query::Query<'static, sqlx::Postgres, sqlx::postgres::PgArguments>;

/// Binds the id, and the columns that change.
fn bind_progress(query: Query, rows: &[(&OrderId, &Order)]) -> Query {
    query
        .bind(column(rows, |(_, order)| order.id))
        .bind(column(rows, |(_, order)| order.status))
        .bind(column(rows, |(_, order)| order.reason))
        .bind(column(rows, |(_, order)| order.decided_at))
        .bind(column(rows, |(_, order)| order.stock_settled))
        .bind(column(rows, |(_, order)| order.money_settled))
        .bind(column(rows, |(_, order)| order.settlement))
        .bind(column(rows, |(_, order)| order.settled_at))
}

pub async fn get(pool: &PgPool, id: OrderId) -> sqlx::Result<Option<Order>> {
    sqlx::query_as("SELECT * FROM orders WHERE id = $1").bind(id).fetch_optional(pool).await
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
