use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::{OrderId, ServiceName};

/// An input that waits for an operator.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FailedMessage {
    pub id: Uuid,
    pub service: ServiceName,
    /// Null, like the order and the trace, when the body cannot be read.
    pub r#type: Option<String>,
    pub order_id: Option<OrderId>,
    pub trace_id: Option<String>,
    pub cause: String,
    pub error: String,
    pub attempts: i32,
    pub failed_at: DateTime<Utc>,
    /// As text, without its payment method, and cut at 16 KiB. The stored bytes are intact.
    pub body: String,
}

/// One service's failed messages that share a cause.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FailureGroup {
    pub service: ServiceName,
    pub cause: String,
    pub count: i64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FailureFilter {
    pub service: Option<ServiceName>,
    pub cause: Option<String>,
}

/// The failed messages with this cause, in one service or in all.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupSelection {
    pub cause: String,
    pub service: Option<ServiceName>,
}

/// How many failed messages were retried or discarded.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Affected {
    pub count: u64,
}

/// One replica's health, and what waits for its service.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ServiceStatus {
    pub service: ServiceName,
    /// The cause of each part that is down. Empty means ready.
    pub problems: BTreeMap<String, String>,
    /// Null when it could not be measured.
    pub backlog: Option<Backlog>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Backlog {
    pub queue_depth: u32,
    pub consumers: u32,
    pub outbox_age_seconds: f64,
    pub parked: i64,
}

/// The latest audit that was started through this replica of web.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct AuditRun {
    pub state: AuditState,
    pub started_at: Option<DateTime<Utc>>,
    /// What it found, as text; or why it could not finish.
    pub report: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuditState {
    #[default]
    NeverRun,
    Running,
    Holds,
    Violated,
    Failed,
}
