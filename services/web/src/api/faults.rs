//! Lab mode's faults. Web keeps the list, and every replica of every service follows it.

use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use chassis::http::{Answer, Body, Problem, Query};
use chrono::{DateTime, Utc};
use contracts::api::Page;
use contracts::{Fault, FaultRecord, ServiceName};
use serde::Deserialize;
use sqlx::PgPool;
use sqlx::types::Json as Jsonb;
use utoipa::IntoParams;

use crate::{Shared, Site};

/// Two of the services' polls, so that a change has taken hold when it is answered.
const TAKES_HOLD: Duration = Duration::from_millis(500);

type Row = (Jsonb<Fault>, DateTime<Utc>, Option<DateTime<Utc>>);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Which {
    kind: Option<String>,
    target: Option<String>,
}

/// List the faults in force
#[utoipa::path(
    get, path = "/api/lab/faults", operation_id = "list_faults", tag = "lab",
    responses((status = 200, body = Page<FaultRecord>, description = "The faults"), (status = 403, description = "Not in lab mode")),
)]
pub async fn list(site: Shared) -> Answer<Page<FaultRecord>> {
    let rows =
        sqlx::query_as("SELECT fault, started_at, ended_at FROM fault WHERE ended_at IS NULL");
    Ok(page(rows.fetch_all(lab(&site)?).await?))
}

/// Start a fault
#[utoipa::path(
    post, path = "/api/lab/faults", operation_id = "start_fault", tag = "lab",
    request_body = Fault,
    responses((status = 200, body = FaultRecord, description = "It has taken hold"), (status = 403, description = "Not in lab mode")),
)]
pub async fn start(site: Shared, Body(fault): Body<Fault>) -> Answer<FaultRecord> {
    let pool = lab(&site)?;
    match &fault {
        Fault::FailingProvider { percent: 101.. } => {
            return Err(Problem::invalid("percent", "must be from 0 to 100"));
        }
        Fault::PausedConsumer { service: ServiceName::Provider }
        | Fault::PoisonMessage { service: ServiceName::Provider } => {
            return Err(Problem::invalid("service", "the provider has no queue"));
        }
        Fault::RowLock { sku } => {
            drop(site.inventory.get::<contracts::api::Stock>(&format!("/api/stock/{sku}")).await?);
        }
        _ => {}
    }
    // New settings end the old fault, so that the log shows both.
    end(pool, Some(fault.kind()), Some(&fault.target())).await?;
    let row = sqlx::query_as(
        "INSERT INTO fault (kind, target, fault) VALUES ($1, $2, $3)
         ON CONFLICT (kind, target) WHERE ended_at IS NULL DO UPDATE SET fault = $3
         RETURNING fault, started_at, ended_at",
    );
    let row =
        row.bind(fault.kind()).bind(fault.target()).bind(Jsonb(&fault)).fetch_one(pool).await?;
    tokio::time::sleep(TAKES_HOLD).await;
    Ok(Json(record(row)))
}

/// Stop every fault, or those of one kind or target
#[utoipa::path(
    delete, path = "/api/lab/faults", operation_id = "stop_faults", tag = "lab",
    params(Which),
    responses((status = 200, body = Page<FaultRecord>, description = "Those that ended"), (status = 403, description = "Not in lab mode")),
)]
pub async fn stop(site: Shared, Query(which): Query<Which>) -> Answer<Page<FaultRecord>> {
    let ended = end(lab(&site)?, which.kind.as_deref(), which.target.as_deref()).await?;
    if !ended.is_empty() {
        tokio::time::sleep(TAKES_HOLD).await;
    }
    Ok(page(ended))
}

/// Read the log of faults
#[utoipa::path(
    get, path = "/api/lab/fault-log", operation_id = "read_fault_log", tag = "lab",
    responses(
        (status = 200, content_type = "application/jsonl", description = "One `FaultRecord` a line, oldest first"),
        (status = 403, description = "Not in lab mode"),
    ),
)]
pub async fn log(site: Shared) -> Result<impl IntoResponse, Problem> {
    let rows = sqlx::query_as("SELECT fault, started_at, ended_at FROM fault ORDER BY id")
        .fetch_all(lab(&site)?)
        .await?;
    let lines: String =
        rows.into_iter().map(|row| format!("{}\n", serde_json::json!(record(row)))).collect();
    Ok(([(CONTENT_TYPE, "application/jsonl")], lines))
}

async fn end(pool: &PgPool, kind: Option<&str>, target: Option<&str>) -> sqlx::Result<Vec<Row>> {
    let ended = sqlx::query_as(
        "UPDATE fault SET ended_at = now()
         WHERE ended_at IS NULL AND kind = coalesce($1, kind) AND lower(target) = lower(coalesce($2, target))
         RETURNING fault, started_at, ended_at",
    );
    ended.bind(kind).bind(target).fetch_all(pool).await
}

fn lab(site: &Site) -> Result<&PgPool, Problem> {
    let advice =
        "this needs lab mode: `sagashop up --lab`, or `SAGASHOP_LAB=true docker compose up`";
    site.chassis
        .settings
        .lab
        .then(|| site.chassis.bus.pool())
        .ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, advice))
}

fn page(rows: Vec<Row>) -> Json<Page<FaultRecord>> {
    Json(Page { items: rows.into_iter().map(record).collect(), next: None })
}

fn record((Jsonb(fault), start, end): Row) -> FaultRecord {
    let (kind, target, symptom) =
        (fault.kind().to_owned(), fault.target(), fault.symptom().to_owned());
    FaultRecord { kind, target, symptom, start, end, fault: Some(fault) }
}
