//! The routes of stock. They parse, submit an input, and answer.

use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use chassis::Chassis;
use chassis::http::{Answer, Body, IdempotencyKey, Paging, Path, Problem, Query};
use contracts::api::{Affected, NewReceipt, Page, ReservationRecord, Stock, StockRecord};
use contracts::{OrderId, Sku};
use sagabus::{Bus, Context, Requests};
use sqlx::PgPool;
use uuid::Uuid;

use crate::rules::{Input, Receipt};
use crate::store::{self, RESERVATIONS, STOCK};
use crate::{Inventory, announcer};

pub fn routes(chassis: &Chassis, requests: Requests<Inventory>) -> Router {
    Router::new()
        .route("/api/stock", get(list))
        .route("/api/stock/{sku}", get(show))
        .route("/api/stock/{sku}/receipts", post(receive).with_state(requests))
        .route("/api/reservations", get(reservations))
        .route("/internal/announce", post(announce_all).with_state(chassis.bus.clone()))
        .route("/internal/revisions", get(revisions))
        .with_state(chassis.bus.pool().clone())
}

async fn show(State(pool): State<PgPool>, Path(sku): Path<Sku>) -> Answer<Stock> {
    STOCK.get(&pool, &sku).await?.map(Json).ok_or_else(|| Problem::not_found("product"))
}

async fn list(
    State(pool): State<PgPool>,
    Query(paging): Query<Paging<Sku>>,
) -> Answer<Page<StockRecord>> {
    Ok(paging.page(store::list(&pool, &paging).await?, |record| record.stock.sku.clone()))
}

async fn receive(
    State(requests): State<Requests<Inventory>>,
    Path(sku): Path<Sku>,
    IdempotencyKey(key): IdempotencyKey,
    Body(NewReceipt { quantity }): Body<NewReceipt>,
) -> Answer<Stock> {
    let id = Uuid::now_v7();
    let input = Input::Receive {
        key: key.unwrap_or_else(|| id.to_string()),
        receipt: Receipt { sku, quantity },
    };
    let stock = requests.submit("ReceiveStock", input, Context::new(id)).await?;
    stock.map(Json).ok_or_else(|| {
        Problem::invalid("Idempotency-Key", "this key was already used for a different receipt")
    })
}

async fn reservations(
    State(pool): State<PgPool>,
    Query(paging): Query<Paging<OrderId>>,
) -> Answer<Page<ReservationRecord>> {
    let rows = RESERVATIONS
        .page(&pool, &paging.after.unwrap_or(OrderId(Uuid::nil())), paging.fetch())
        .await?
        .into_iter();
    let records = rows.map(|(order_id, reservation)| ReservationRecord {
        order_id,
        lines: reservation.lines().to_vec(),
        state: <&str>::from(reservation).to_owned(),
    });
    Ok(paging.page(records, |record| record.order_id))
}

/// Has every level published again, so that a read model can be rebuilt.
async fn announce_all(State(bus): State<Bus>) -> Answer<Affected> {
    Ok(Json(Affected { count: announcer::announce_all(&bus).await? }))
}

async fn revisions(State(pool): State<PgPool>) -> Answer<i64> {
    Ok(Json(store::sum_of_revisions(&pool).await?))
}
