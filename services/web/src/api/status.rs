//! The health of the whole shop.

use axum::Json;
use chassis::http::{Readiness, Upstream};
use contracts::api::{Page, ServiceStatus};
use futures::future::join_all;

use crate::{Shared, Site};

/// Read each replica's health and backlog
#[utoipa::path(
    get, path = "/api/status", operation_id = "read_status", tag = "operations",
    responses((status = 200, body = Page<ServiceStatus>, description = "One item a replica")),
)]
pub async fn list(site: Shared) -> Json<Page<ServiceStatus>> {
    Json(Page { items: of_every_replica(&site).await, next: None })
}

/// Ask whether everything behind the public port is ready
#[utoipa::path(
    get, path = "/readyz", operation_id = "read_readiness", tag = "operations",
    responses((status = 200, body = String, description = "Ready"), (status = 503, description = "What is not")),
)]
pub async fn readiness(site: Shared) -> Readiness {
    let problems = |status: ServiceStatus| {
        status
            .problems
            .into_iter()
            .map(move |(part, cause)| (format!("{} {part}", status.service), cause))
    };
    Readiness(of_every_replica(&site).await.into_iter().flat_map(problems).collect())
}

pub async fn of_every_replica(site: &Site) -> Vec<ServiceStatus> {
    let replicas: Vec<_> = site.services().flat_map(Upstream::replicas).collect();
    join_all(replicas.iter().map(of_replica)).await
}

async fn of_replica(replica: &Upstream) -> ServiceStatus {
    replica.get("/internal/status").await.unwrap_or_else(|_| ServiceStatus {
        service: replica.service,
        problems: [("process".to_owned(), "does not answer".to_owned())].into(),
        backlog: None,
    })
}
