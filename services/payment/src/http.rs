//! The list of payments, for the audit.

use axum::Router;
use axum::extract::State;
use axum::routing::get;
use chassis::Chassis;
use chassis::http::{Answer, Paging, Query};
use contracts::OrderId;
use contracts::api::{Page, PaymentRecord};
use sqlx::PgPool;

use crate::PAYMENTS;

pub fn routes(chassis: &Chassis) -> Router {
    Router::new().route("/api/payments", get(list)).with_state(chassis.bus.pool().clone())
}

async fn list(
    State(pool): State<PgPool>,
    Query(paging): Query<Paging<OrderId>>,
) -> Answer<Page<PaymentRecord>> {
    let rows = PAYMENTS.page(&pool, &paging).await?.into_iter();
    let records = rows.map(|(order_id, payment)| PaymentRecord {
        order_id,
        intent: payment.intent().map(str::to_owned),
        state: <&str>::from(payment).to_owned(),
    });
    Ok(paging.page(records, |record| record.order_id))
}
