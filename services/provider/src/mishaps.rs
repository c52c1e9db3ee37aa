//! Everything between the ledger and the caller: the key, lab faults, and late or lost answers.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use chassis::{Chassis, token};
use contracts::Fault;
use tokio::time::sleep;

use crate::wire::{self, Answer, Delivery};

const LATE_BY: Duration = Duration::from_secs(3);

pub async fn gate(State(chassis): State<Arc<Chassis>>, request: Request, next: Next) -> Response {
    if !chassis.settings.provider_key().is_ok_and(|key| token::has_bearer(request.headers(), key)) {
        return wire::unauthorized().into_response();
    }
    let (mut delay, mut fails) = (Duration::ZERO, false);
    for fault in chassis.faults.borrow().iter() {
        match *fault {
            Fault::SlowProvider { delay_ms } => delay = Duration::from_millis(delay_ms.into()),
            Fault::FailingProvider { percent } => fails = rand::random_range(0..100) < percent,
            _ => {}
        }
    }
    // Half of the failures come after the work is done, so a caller cannot tell which it was.
    if fails && rand::random() {
        return wire::server_error().into_response();
    }

    let mut response = next.run(request).await;
    match response.extensions().get() {
        Some(Delivery::Replayed) => drop(
            response.headers_mut().insert("idempotent-replayed", HeaderValue::from_static("true")),
        ),
        Some(Delivery::Late) => delay += LATE_BY,
        // A body that fails at once makes the server drop the connection before it has written anything.
        Some(Delivery::Lost) => {
            *response.body_mut() =
                Body::from_stream(futures::stream::iter([Err::<Bytes, _>("lost")]));
        }
        Some(Delivery::Prompt) | None => {}
    }
    if !delay.is_zero() {
        sleep(delay).await;
    }
    if fails { wire::server_error().into_response() } else { response }
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, [(CONTENT_TYPE, "application/json")], axum::Extension(self.delivery), self.body)
            .into_response()
    }
}
