//! The failed messages of every service, as one list.

use axum::Json;
use axum::http::Uri;
use chassis::http::{Answer, Body, Paging, Path, Problem, Query, Upstream};
use contracts::ServiceName;
use contracts::api::{
    Affected, FailedMessage, FailureFilter, FailureGroup, GroupSelection, Missing, Page,
};
use futures::future::join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::{Shared, Site};

const ROUTE: &str = "/internal/failed-messages";

/// A page, and the services that could not be asked for their part of it.
#[derive(Serialize)]
pub struct Gathered<T> {
    #[serde(flatten)]
    pub page: Page<T>,
    pub missing: Vec<Missing>,
}

pub async fn list(
    site: Shared,
    uri: Uri,
    Query(filter): Query<FailureFilter>,
    Query(paging): Query<Paging<Uuid>>,
) -> Json<Gathered<FailedMessage>> {
    let path = format!("{ROUTE}?{}", uri.query().unwrap_or_default());
    let (pages, missing) = gather::<Page<FailedMessage>>(&site, filter.service, &path).await;
    let has_more = pages.iter().any(|page| page.next.is_some());
    let mut failed: Vec<_> = pages.into_iter().flat_map(|page| page.items).collect();
    failed.sort_by_key(|failed| failed.id);
    let Json(mut page) = paging.page(failed, |failed| failed.id);
    page.next =
        page.next.or(page.items.last().filter(|_| has_more).map(|last| last.id.to_string()));
    Json(Gathered { page, missing })
}

pub async fn groups(site: Shared) -> Json<Gathered<FailureGroup>> {
    let (groups, missing) =
        gather::<Vec<FailureGroup>>(&site, None, &format!("{ROUTE}/groups")).await;
    Json(Gathered { page: Page { items: groups.concat(), next: None }, missing })
}

pub async fn retry(site: Shared, Path(id): Path<Uuid>) -> Answer<Affected> {
    act_on_one(&site, id, "retry").await
}

pub async fn discard(site: Shared, Path(id): Path<Uuid>) -> Answer<Affected> {
    act_on_one(&site, id, "discard").await
}

pub async fn retry_group(site: Shared, Body(group): Body<GroupSelection>) -> Answer<Affected> {
    act_on_group(&site, &group, "retry").await
}

pub async fn discard_group(site: Shared, Body(group): Body<GroupSelection>) -> Answer<Affected> {
    act_on_group(&site, &group, "discard").await
}

async fn act_on_one(site: &Site, id: Uuid, action: &str) -> Answer<Affected> {
    match act(site, None, &format!("{ROUTE}/one/{id}/{action}"), &()).await {
        (0, failure) => Err(failure.unwrap_or_else(|| Problem::not_found("failed message"))),
        (count, _) => Ok(Json(Affected { count })),
    }
}

async fn act_on_group(site: &Site, group: &GroupSelection, action: &str) -> Answer<Affected> {
    match act(site, group.service, &format!("{ROUTE}/{action}"), group).await {
        (0, Some(failure)) => Err(failure),
        (count, _) => Ok(Json(Affected { count })),
    }
}

async fn act(
    site: &Site,
    only: Option<ServiceName>,
    path: &str,
    body: &(impl Serialize + Sync),
) -> (u64, Option<Problem>) {
    let answers =
        join_all(chosen(site, only).iter().map(|service| service.post::<Affected>(path, body)))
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
) -> (Vec<T>, Vec<Missing>) {
    let services = chosen(site, only);
    let answers = join_all(services.iter().map(|service| service.get::<T>(path))).await;
    let (mut parts, mut missing) = (Vec::new(), Vec::new());
    for (service, answer) in services.iter().zip(answers) {
        match answer {
            Ok(part) => parts.push(part),
            Err(problem) => {
                missing.push(Missing { service: service.service, cause: problem.detail })
            }
        }
    }
    (parts, missing)
}

fn chosen(site: &Site, only: Option<ServiceName>) -> Vec<&Upstream> {
    site.services().filter(|service| only.is_none_or(|only| only == service.service)).collect()
}
