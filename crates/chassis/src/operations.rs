//! The routes that every service has: readiness, status, its journal and its failed messages.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::State;
use axum::routing::{get, post};
use axum::{Json, Router};
use contracts::OrderId;
use contracts::api::{
    Affected, Backlog, FailedMessage, FailureFilter, FailureGroup, GroupSelection, Page,
    ServiceStatus,
};
use sagabus::{Entry, Selection};
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use crate::Chassis;
use crate::http::{Answer, Body, Paging, Path, Problem, Query, Readiness};

const MAX_SHOWN_BYTES: usize = 16 * 1024;

pub fn readiness(chassis: Chassis) -> Router {
    Router::new().route("/readyz", get(async move || Readiness(problems(&chassis))))
}

pub fn routes(chassis: Chassis) -> Router {
    Router::new()
        .route("/internal/status", get(status))
        .route("/internal/journal/{order}", get(journal))
        .route("/internal/failed-messages", get(list))
        .route("/internal/failed-messages/groups", get(groups))
        .route("/internal/failed-messages/{action}", post(act_on_group))
        .route("/internal/failed-messages/one/{id}/{action}", post(act_on_one))
        .with_state(chassis)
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

async fn journal(State(chassis): State<Chassis>, Path(order): Path<Uuid>) -> Answer<Vec<Entry>> {
    Ok(Json(chassis.bus.journal(order).await?))
}

async fn list(
    State(chassis): State<Chassis>,
    Query(filter): Query<FailureFilter>,
    Query(paging): Query<Paging<Uuid>>,
) -> Answer<Page<FailedMessage>> {
    let failed = chassis.bus.failed(filter.cause.as_deref(), paging.after, paging.fetch()).await?;
    let shown = failed.into_iter().map(|failed| FailedMessage {
        id: failed.id,
        service: chassis.service,
        r#type: failed.r#type(),
        order_id: (!failed.correlation_id.is_nil()).then_some(OrderId(failed.correlation_id)),
        trace_id: failed.trace_id(),
        body: show(&failed.body),
        cause: failed.cause,
        error: failed.error,
        attempts: failed.attempts,
        failed_at: failed.failed_at,
    });
    Ok(paging.page(shown, |failed| failed.id))
}

async fn groups(State(chassis): State<Chassis>) -> Answer<Vec<FailureGroup>> {
    let groups = chassis.bus.failure_groups().await?.into_iter();
    Ok(Json(
        groups
            .map(|group| FailureGroup {
                service: chassis.service,
                cause: group.cause,
                count: group.count,
            })
            .collect(),
    ))
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Retry,
    Discard,
}

async fn act_on_one(
    State(chassis): State<Chassis>,
    Path((id, action)): Path<(Uuid, Action)>,
) -> Answer<Affected> {
    act(&chassis, action, Selection::One(id)).await
}

async fn act_on_group(
    State(chassis): State<Chassis>,
    Path(action): Path<Action>,
    Body(group): Body<GroupSelection>,
) -> Answer<Affected> {
    act(&chassis, action, Selection::Cause(&group.cause)).await
}

async fn act(
    chassis: &Chassis,
    action: Action,
    selection: Selection<'_>,
) -> Result<Json<Affected>, Problem> {
    let count = match action {
        Action::Retry => chassis.bus.retry(selection).await?,
        Action::Discard => chassis.bus.discard(selection).await?,
    };
    Ok(Json(Affected { count }))
}

fn show(body: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(body).into_owned();
    if let Ok(mut event) = serde_json::from_str::<Value>(&text)
        && redact(&mut event)
    {
        text = event.to_string();
    }
    text.truncate(text.floor_char_boundary(MAX_SHOWN_BYTES));
    text
}

/// Hides every payment method in a message, and tells whether there was one.
pub fn redact(value: &mut Value) -> bool {
    let Some(fields) = value.as_object_mut() else { return false };
    let hidden =
        fields.get_mut("payment_method").map(|method| *method = "[hidden]".into()).is_some();
    fields.values_mut().fold(hidden, |found, field| redact(field) | found)
}
