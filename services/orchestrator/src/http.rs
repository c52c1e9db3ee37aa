//! Where one checkout stands, for an order's history.

use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use chassis::Chassis;
use chassis::http::{Answer, Path, Problem};
use contracts::OrderId;
use sagabus::StepStatus::{Running, Succeeded};
use sagabus::{Bus, Progress, Status};

use crate::rules::{self, Checkout};

pub fn routes(chassis: &Chassis) -> Router {
    Router::new().route("/internal/sagas/{order_id}", get(show)).with_state(chassis.bus.clone())
}

async fn show(
    State(bus): State<Bus>,
    Path(order_id): Path<OrderId>,
) -> Answer<Option<&'static str>> {
    let progress =
        bus.state(&rules::checkout(), order_id.0).await.map_err(|failure| match failure
            .downcast::<sagabus::Error>(
        ) {
            Ok(error) => Problem::from(*error),
            Err(failure) => Problem::internal(anyhow::Error::from_boxed(failure)),
        })?;
    Ok(Json(progress.as_ref().map(describe)))
}

fn describe(progress: &Progress<Checkout>) -> &'static str {
    match (progress.status, progress.step("ReserveStock"), progress.step("ChargePayment")) {
        (Status::Completed, ..) => "confirmed",
        (Status::Compensated, ..) => "cancelled",
        (Status::Running, Some(Running), None) => "reserving",
        (Status::Running, Some(Running), Some(Running)) => "awaiting_both",
        (Status::Running, Some(Running), Some(Succeeded)) => "awaiting_stock",
        (Status::Running, Some(Succeeded), Some(Running)) => "awaiting_payment",
        _ => "awaiting_outcome",
    }
}
