//! The failed messages of every service, as one list.

use axum::Json;
use chassis::http::{Answer, Body, Paging, Path, Problem, Query, Upstream};
use contracts::api::{
    Affected, FailedMessage, FailureFilter, FailureGroup, GroupSelection, Missing, Page,
};
use contracts::{OrderId, ServiceName};
use futures::future::join_all;
use sagabus::admin;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use utoipa::ToSchema;
use uuid::Uuid;

use super::parameters::Paged;
use crate::{Shared, Site};

const ROUTE: &str = "/sagabus/api/failed";

/// A page, and the services that could not be asked for their part of it.
#[derive(Serialize, ToSchema)]
pub struct Gathered<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
    pub missing: Vec<Missing>,
}

/// List every service's failed messages
#[utoipa::path(
    get, path = "/api/failed-messages", operation_id = "list_failed_messages", tag = "failed messages",
    params(FailureFilter, Paged),
    responses((status = 200, body = Gathered<FailedMessage>, description = "Oldest first")),
)]
pub async fn list(
    site: Shared,
    Query(filter): Query<FailureFilter>,
    Query(paging): Query<Paging<Uuid>>,
) -> Json<Gathered<FailedMessage>> {
    let path = path_for(&filter, &paging);
    let (failed, missing) = gather(&site, filter.service, &path).await;
    let mut failed: Vec<_> =
        failed.into_iter().map(|(service, failed)| present(service, failed)).collect();
    failed.sort_by_key(|failed| failed.id);
    let Json(Page { items, next }) = paging.page(failed, |failed| failed.id);
    Json(Gathered { items, next, missing })
}

fn present(
    service: ServiceName,
    admin::FailedMessage { task, trace_id, body, .. }: admin::FailedMessage,
) -> FailedMessage {
    FailedMessage {
        id: task.id,
        service,
        r#type: Some(task.r#type).filter(|name| !name.is_empty()),
        order_id: (!task.correlation_id.is_nil()).then_some(OrderId(task.correlation_id)),
        trace_id,
        cause: task.cause.unwrap_or_default(),
        error: task.error.unwrap_or_default(),
        attempts: task.attempts,
        failed_at: task.failed_at.unwrap_or_default(),
        body,
    }
}

/// Count failed messages by cause
#[utoipa::path(
    get, path = "/api/failed-messages/groups", operation_id = "count_failed_messages", tag = "failed messages",
    responses((status = 200, body = Gathered<FailureGroup>, description = "The causes")),
)]
pub async fn groups(site: Shared) -> Json<Gathered<FailureGroup>> {
    let (groups, missing) =
        gather::<sagabus::FailureGroup>(&site, None, &format!("{ROUTE}/groups")).await;
    let items = groups.into_iter().map(|(service, group)| FailureGroup {
        service,
        cause: group.cause,
        count: group.count,
    });
    Json(Gathered { items: items.collect(), next: None, missing })
}

/// Retry a failed message
#[utoipa::path(
    post, path = "/api/failed-messages/{id}/retry", operation_id = "retry_failed_message", tag = "failed messages",
    params(("id" = Uuid, Path)),
    responses((status = 200, body = Affected, description = "Done"), (status = 404, description = "No such message")),
)]
pub async fn retry(site: Shared, Path(id): Path<Uuid>) -> Answer<Affected> {
    act_on_one(&site, id, "retry").await
}

/// Discard a failed message
#[utoipa::path(
    post, path = "/api/failed-messages/{id}/discard", operation_id = "discard_failed_message", tag = "failed messages",
    params(("id" = Uuid, Path)),
    responses(
        (status = 200, body = Affected, description = "Done"),
        (status = 404, description = "No such message"),
        (status = 409, description = "A refund or a deadline that its order still needs"),
    ),
)]
pub async fn discard(site: Shared, Path(id): Path<Uuid>) -> Answer<Affected> {
    act_on_one(&site, id, "discard").await
}

/// Retry all failed messages with one cause
#[utoipa::path(
    post, path = "/api/failed-messages/retry", operation_id = "retry_failed_messages", tag = "failed messages",
    request_body = GroupSelection,
    responses((status = 200, body = Affected, description = "Done")),
)]
pub async fn retry_group(site: Shared, Body(group): Body<GroupSelection>) -> Answer<Affected> {
    act_on_group(&site, &group, "retry").await
}

/// Discard all failed messages with one cause
#[utoipa::path(
    post, path = "/api/failed-messages/discard", operation_id = "discard_failed_messages", tag = "failed messages",
    request_body = GroupSelection,
    responses(
        (status = 200, body = Affected, description = "Done"),
        (status = 409, description = "All are refunds or deadlines that their orders still need"),
    ),
)]
pub async fn discard_group(site: Shared, Body(group): Body<GroupSelection>) -> Answer<Affected> {
    act_on_group(&site, &group, "discard").await
}

fn path_for(filter: &FailureFilter, paging: &Paging<Uuid>) -> String {
    let query = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs(filter.cause.as_ref().map(|cause| ("cause", cause)))
        .extend_pairs(paging.after.map(|after| ("after", after.to_string())))
        .append_pair("limit", &paging.fetch().to_string())
        .finish();
    format!("{ROUTE}?{query}")
}

async fn act_on_one(site: &Site, id: Uuid, action: &str) -> Answer<Affected> {
    match act(site, None, action, json!({"id": id})).await {
        (0, failure) => Err(failure.unwrap_or_else(|| Problem::not_found("failed message"))),
        (count, _) => Ok(Json(Affected { count })),
    }
}

async fn act_on_group(site: &Site, group: &GroupSelection, action: &str) -> Answer<Affected> {
    match act(site, group.service, action, json!({"cause": group.cause})).await {
        (0, Some(failure)) => Err(failure),
        (count, _) => Ok(Json(Affected { count })),
    }
}

async fn act(
    site: &Site,
    only: Option<ServiceName>,
    action: &str,
    selection: Value,
) -> (u64, Option<Problem>) {
    let path = format!("{ROUTE}/{action}");
    let answers = join_all(
        chosen(site, only).iter().map(|service| service.post::<Affected>(&path, &selection)),
    )
    .await;
    (
        answers.iter().flatten().map(|affected| affected.count).sum(),
        answers.into_iter().find_map(Result::err),
    )
}

async fn gather<T: DeserializeOwned>(
    site: &Site,
    only: Option<ServiceName>,
    path: &str,
) -> (Vec<(ServiceName, T)>, Vec<Missing>) {
    let services = chosen(site, only);
    let answers = join_all(services.iter().map(|service| service.get::<Vec<T>>(path))).await;
    let (mut parts, mut missing) = (Vec::new(), Vec::new());
    for (service, answer) in services.iter().zip(answers) {
        match answer {
            Ok(part) => parts.extend(part.into_iter().map(|item| (service.service, item))),
            Err(problem) => {
                missing.push(Missing { service: service.service, cause: problem.detail });
            }
        }
    }
    (parts, missing)
}

fn chosen(site: &Site, only: Option<ServiceName>) -> Vec<&Upstream> {
    site.services().filter(|service| only.is_none_or(|only| only == service.service)).collect()
}
