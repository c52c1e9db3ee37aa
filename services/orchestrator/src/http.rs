//! The state of one saga, for an order's history.

use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use chassis::Chassis;
use chassis::http::{Answer, Path};
use contracts::OrderId;
use sqlx::PgPool;

use crate::SAGAS;

pub fn routes(chassis: &Chassis) -> Router {
    Router::new()
        .route("/internal/sagas/{order_id}", get(show))
        .with_state(chassis.bus.pool().clone())
}

async fn show(
    State(pool): State<PgPool>,
    Path(order_id): Path<OrderId>,
) -> Answer<Option<&'static str>> {
    Ok(Json(SAGAS.get(&pool, order_id).await?.map(Into::into)))
}
