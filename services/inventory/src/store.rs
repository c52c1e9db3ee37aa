//! The SQL of stock, receipts and reservations.

use std::collections::BTreeSet;

use chassis::StateTable;
use chassis::http::Paging;
use contracts::api::{Stock, StockRecord};
use contracts::{OrderId, Sku, StockLevel};
use sagabus::column;
use sqlx::{PgConnection, PgPool};

use crate::rules::{Command, Input, Receipt, Reservation, State};

pub static RESERVATIONS: StateTable<OrderId, Reservation> =
    StateTable::new("reservation", "order_id");

pub async fn load(tx: &mut PgConnection, inputs: &[&Input]) -> sqlx::Result<State> {
    let (mut orders, mut keys, mut skus) = (Vec::new(), Vec::new(), BTreeSet::new());
    for input in inputs {
        match input {
            Input::Order(order_id, command) => {
                orders.push(*order_id);
                if let Command::Reserve(lines) = command {
                    skus.extend(lines.iter().map(|line| &line.sku));
                }
            }
            Input::Receive { key, receipt } => {
                keys.push(key);
                skus.insert(&receipt.sku);
            }
        }
    }

    let reservations = RESERVATIONS.load(tx, orders.clone()).await?;
    let held = orders
        .iter()
        .filter_map(|order_id| reservations.get(order_id))
        .flat_map(Reservation::lines);
    skus.extend(held.map(|line| &line.sku));
    // In key order, so that two baskets cannot deadlock on each other's products.
    let stock = sqlx::query_as(
        "SELECT sku, received, available, reserved, sold FROM stock WHERE sku = ANY($1) ORDER BY sku FOR UPDATE",
    );
    let stock: Vec<Stock> = stock.bind(Vec::from_iter(skus)).fetch_all(&mut *tx).await?;

    let mut receipts = Vec::new();
    if !keys.is_empty() {
        let select = sqlx::query_as(
            "SELECT idempotency_key, sku, quantity FROM receipt WHERE idempotency_key = ANY($1)",
        );
        receipts = select.bind(keys).fetch_all(tx).await?;
    }
    Ok(State {
        reservations,
        stock: stock.into_iter().map(|stock| (stock.sku.clone(), stock)).collect(),
        receipts: receipts
            .into_iter()
            .map(|(key, sku, quantity)| (key, Receipt { sku, quantity }))
            .collect(),
    })
}

pub async fn save(tx: &mut PgConnection, state: &State) -> sqlx::Result<()> {
    RESERVATIONS.save(tx, &state.reservations).await?;

    let insert = "INSERT INTO stock (sku, received, available, reserved, sold)
                  SELECT * FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[])";
    let update = "UPDATE stock SET received = new.received, available = new.available, reserved = new.reserved,
                                   sold = new.sold, revision = revision + 1, announced = false
                  FROM unnest($1::text[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[])
                      AS new (sku, received, available, reserved, sold)
                  WHERE stock.sku = new.sku";
    for (statement, rows) in [(insert, state.stock.inserted()), (update, state.stock.updated())] {
        if let Some(rows) = rows {
            sqlx::query(statement)
                .bind(column(&rows, |(sku, _)| *sku))
                .bind(column(&rows, |(_, stock)| stock.received))
                .bind(column(&rows, |(_, stock)| stock.available))
                .bind(column(&rows, |(_, stock)| stock.reserved))
                .bind(column(&rows, |(_, stock)| stock.sold))
                .execute(&mut *tx)
                .await?;
        }
    }

    if let Some(rows) = state.receipts.inserted() {
        sqlx::query("INSERT INTO receipt (idempotency_key, sku, quantity) SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[])")
            .bind(column(&rows, |(key, _)| *key))
            .bind(column(&rows, |(_, receipt)| &receipt.sku))
            .bind(column(&rows, |(_, receipt)| receipt.quantity))
            .execute(tx)
            .await?;
    }
    Ok(())
}

pub async fn get(pool: &PgPool, sku: &Sku) -> sqlx::Result<Option<Stock>> {
    sqlx::query_as("SELECT * FROM stock WHERE sku = $1").bind(sku).fetch_optional(pool).await
}

pub async fn list(pool: &PgPool, paging: &Paging<Sku>) -> sqlx::Result<Vec<StockRecord>> {
    sqlx::query_as(
        "SELECT *, (SELECT coalesce(sum(quantity), 0)::bigint FROM receipt WHERE receipt.sku = stock.sku) AS receipts
         FROM stock WHERE sku > $1 ORDER BY sku LIMIT $2",
    )
    .bind(paging.after.as_ref().map_or("", Sku::as_str))
    .bind(paging.fetch())
    .fetch_all(pool)
    .await
}

/// Marks some changed rows as announced, and returns their levels. It never waits for a lock.
pub async fn take_unannounced(
    tx: &mut PgConnection,
    limit: usize,
) -> sqlx::Result<Vec<StockLevel>> {
    sqlx::query_as(
        "UPDATE stock SET announced = true
         WHERE sku = ANY(ARRAY(SELECT sku FROM stock WHERE NOT announced LIMIT $1 FOR UPDATE SKIP LOCKED))
         RETURNING sku, available, revision",
    )
    .bind(limit as i64)
    .fetch_all(tx)
    .await
}

/// Marks the next page of rows as not announced, and returns its last SKU and its size.
pub async fn unannounce(pool: &PgPool, after: &str) -> sqlx::Result<(Option<String>, i64)> {
    sqlx::query_as(
        "WITH page AS (SELECT sku FROM stock WHERE sku > $1 ORDER BY sku LIMIT 1000 FOR UPDATE),
              marked AS (UPDATE stock SET announced = false WHERE sku = ANY(ARRAY(SELECT sku FROM page)))
         SELECT max(sku), count(*) FROM page",
    )
    .bind(after)
    .fetch_one(pool)
    .await
}

/// Revisions only grow, so a read model whose own sum stays lower has missed an event.
pub async fn sum_of_revisions(pool: &PgPool) -> sqlx::Result<i64> {
    sqlx::query_scalar("SELECT coalesce(sum(revision), 0)::bigint FROM stock").fetch_one(pool).await
}
