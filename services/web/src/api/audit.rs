//! Runs the same audit as `sagashop audit`: in the background, and one at a time.

use std::sync::Arc;

use axum::Json;
use axum::http::StatusCode;
use chrono::Utc;
use contracts::api::{AuditRun, AuditState};
use lab::Client;
use lab::audit::{Report, Told, audit};
use tokio::runtime::Handle;

use crate::{Shared, Site};

const MAX_REPORT_LINES: usize = 200;

/// Read the latest audit
#[utoipa::path(
    get, path = "/api/audit", operation_id = "read_audit", tag = "operations",
    responses((status = 200, body = AuditRun, description = "Its state and report")),
)]
pub async fn show(site: Shared) -> Json<AuditRun> {
    Json(site.audit.borrow().clone())
}

/// Start an audit of the six guarantees, unless one is running
#[utoipa::path(
    post, path = "/api/audit", operation_id = "start_audit", tag = "operations",
    responses((status = 202, body = AuditRun, description = "The audit that is now running")),
)]
pub async fn start(site: Shared) -> (StatusCode, Json<AuditRun>) {
    let begin = |latest: &mut AuditRun| {
        let is_free = latest.state != AuditState::Running;
        if is_free {
            *latest =
                AuditRun { state: AuditState::Running, started_at: Some(Utc::now()), report: None };
        }
        is_free
    };
    if site.audit.send_if_modified(begin) {
        tokio::spawn(finish(site.0.clone()));
    }
    (StatusCode::ACCEPTED, show(site).await)
}

async fn finish(site: Arc<Site>) {
    // On a thread of its own, because going through a million orders would hold up requests.
    let (auditor, runtime) = (site.clone(), Handle::current());
    let outcome = tokio::task::spawn_blocking(move || runtime.block_on(run(&auditor))).await;
    let (state, text) = match outcome.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(report) if report.holds() => (AuditState::Holds, report.to_string()),
        Ok(report) => (AuditState::Violated, report.to_string()),
        Err(error) => (AuditState::Failed, format!("{error:#}")),
    };
    let mut lines: Vec<_> = text.lines().collect();
    if lines.len() > MAX_REPORT_LINES {
        // The last line is the verdict.
        lines.splice(
            MAX_REPORT_LINES - 1..lines.len() - 1,
            ["  … `sagashop audit` prints the rest"],
        );
    }
    let report = lines.join("\n");
    site.audit.send_modify(|latest| (latest.state, latest.report) = (state, Some(report)));
}

async fn run(Site { chassis, .. }: &Site) -> anyhow::Result<Report> {
    let client = Client::new(chassis.settings.stack()?)?;
    let finished = chassis.stopping.run_until_cancelled(audit(&client, &Told::default())).await;
    finished.unwrap_or_else(|| anyhow::bail!("web is stopping"))
}
