//! The SQL of stock, receipts and reservations.

use chassis::http::Paging;
use contracts::api::{Stock, StockRecord};
use contracts::{OrderId, Sku, StockLevel};
use sagabus::{Batch, Table};
use sqlx::PgPool;

use crate::rules::{Command, Input, Receipt, Reservation, State};

pub const RESERVATIONS: Table<OrderId, Reservation> =
    Table::json("reservation", "order_id").mostly_new().forget_when(|reservation| {
        !matches!(reservation, Reservation::Held(_) | Reservation::Refused { .. })
    });
pub const STOCK: Table<Sku, Stock> = Table::<_, Stock>::new("stock", "sku", |columns| {
    columns
        .set("received", |stock| stock.received)
        .set("available", |stock| stock.available)
        .set("reserved", |stock| stock.reserved)
        .set("sold", |stock| stock.sold)
        .on_update("revision = revision + 1");
});
const RECEIPTS: Table<String, Receipt> =
    Table::<_, Receipt>::new("receipt", "idempotency_key", |columns| {
        columns.set("sku", |receipt| &receipt.sku).set("quantity", |receipt| receipt.quantity);
    })
    .mostly_new()
    .forget_when(|_| true);

pub async fn load(batch: &mut Batch<'_>, inputs: &[&Input]) -> sqlx::Result<State> {
    let (mut orders, mut keys, mut skus) = (Vec::new(), Vec::new(), Vec::new());
    for input in inputs {
        match input {
            Input::Order(order_id, command) => {
                orders.push(*order_id);
                if let Command::Reserve(lines) = command {
                    skus.extend(lines.iter().map(|line| line.sku.clone()));
                }
            }
            Input::Receive { key, receipt } => {
                keys.push(key.clone());
                skus.push(receipt.sku.clone());
            }
        }
    }
    let reservations = RESERVATIONS.load(batch, orders).await?;
    skus.extend(
        reservations.iter().flat_map(|(_, held)| held.lines()).map(|line| line.sku.clone()),
    );
    Ok(State {
        reservations,
        stock: STOCK.load(batch, skus).await?,
        receipts: RECEIPTS.load(batch, keys).await?,
    })
}

pub fn save(batch: &mut Batch<'_>, state: &State) {
    RESERVATIONS.save(batch, &state.reservations);
    STOCK.save(batch, &state.stock);
    RECEIPTS.save(batch, &state.receipts);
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

pub async fn levels_of(pool: &PgPool, skus: &[Sku]) -> sqlx::Result<Vec<StockLevel>> {
    sqlx::query_as("SELECT sku, available, revision FROM stock WHERE sku = ANY($1)")
        .bind(skus)
        .fetch_all(pool)
        .await
}

pub async fn levels_after(
    pool: &PgPool,
    after: &str,
    limit: usize,
) -> sqlx::Result<Vec<StockLevel>> {
    let select = sqlx::query_as(
        "SELECT sku, available, revision FROM stock WHERE sku > $1 ORDER BY sku LIMIT $2",
    );
    select.bind(after).bind(limit as i64).fetch_all(pool).await
}

/// Revisions only grow, so a read model whose own sum stays lower has missed an event.
pub async fn sum_of_revisions(pool: &PgPool) -> sqlx::Result<i64> {
    sqlx::query_scalar("SELECT coalesce(sum(revision), 0)::bigint FROM stock").fetch_one(pool).await
}
