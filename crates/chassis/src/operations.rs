//! The routes that every service has: its readiness and its status.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use contracts::api::{Backlog, ServiceStatus};

use crate::Chassis;
use crate::http::Readiness;

pub fn readiness(chassis: Chassis) -> Router {
    Router::new().route("/readyz", get(async move || Readiness(problems(&chassis))))
}

pub fn routes(chassis: Chassis) -> Router {
    Router::new().route("/internal/status", get(status)).with_state(chassis)
}

fn problems(chassis: &Chassis) -> BTreeMap<String, String> {
    let problems = chassis.bus.health().problems();
    problems.into_iter().map(|(part, cause)| (part.to_owned(), cause)).collect()
}

async fn status(State(chassis): State<Chassis>) -> Json<ServiceStatus> {
    let measured = tokio::time::timeout(Duration::from_millis(500), chassis.bus.backlog()).await;
    let backlog = measured.ok().and_then(Result::ok).map(|backlog| Backlog {
        queue_depth: backlog.queue_depth,
        consumers: backlog.consumers,
        outbox_age_seconds: backlog.outbox_age,
        parked: backlog.parked,
    });
    Json(ServiceStatus { service: chassis.service, problems: problems(&chassis), backlog })
}
