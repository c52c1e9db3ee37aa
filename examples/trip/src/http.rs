//! Routes that turn requests into the saga's events.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{post, put};
use axum::{Json, Router};
use sagabus::{Bus, Context, Error};
use serde::Serialize;
use uuid::Uuid;

use crate::saga::Trip;

#[derive(Serialize)]
#[serde(tag = "type", content = "data")]
#[expect(clippy::enum_variant_names, reason = "they are the names of the events")]
enum Event {
    TripRequested(Trip),
    TripApproved,
    TripRejected,
}

/// The client makes the id, so a request that is sent twice starts one trip.
pub fn routes(bus: Bus) -> Router {
    Router::new()
        .route(
            "/trips/{id}",
            put(|bus, id, Json(trip)| publish(bus, id, Event::TripRequested(trip))),
        )
        .route("/trips/{id}/approve", post(|bus, id| publish(bus, id, Event::TripApproved)))
        .route("/trips/{id}/reject", post(|bus, id| publish(bus, id, Event::TripRejected)))
        .with_state(bus.clone())
        .nest("/sagabus", sagabus::admin::router(bus))
}

async fn publish(
    State(bus): State<Bus>,
    Path(id): Path<Uuid>,
    event: Event,
) -> Result<StatusCode, Error> {
    bus.publish(&mut *bus.pool().acquire().await?, &event, &Context::new(id)).await?;
    Ok(StatusCode::ACCEPTED)
}
