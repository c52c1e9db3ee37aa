use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use uuid::Uuid;

use super::statement::Statement;
use crate::error::printable;
use crate::event::Event;
use crate::{Bus, Error, column};

/// Small enough that expiry never holds up live work.
const EXPIRY_BATCH: i64 = 2000;

/// One thing that happened to a message or a promise in one service.
#[derive(Clone, Debug, Serialize, Deserialize, sqlx::FromRow)]
#[non_exhaustive]
pub struct Entry {
    /// The saga.
    pub correlation_id: Uuid,
    /// The message or promise.
    pub message_id: Uuid,
    /// The message that led to it.
    pub causation_id: Option<Uuid>,
    /// When it happened.
    pub at: DateTime<Utc>,
    /// What happened.
    pub kind: EntryKind,
    /// Its type. Empty for [`EntryKind::Handled`], where the sender's journal has it.
    pub r#type: String,
    /// The JSON data of what was sent, or the cause of a failure.
    pub detail: Option<String>,
}

/// What a journal [`Entry`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum EntryKind {
    /// A message was put in the outbox.
    Sent,
    /// A message was handled.
    Handled,
    /// A message came again, and was dropped.
    Duplicate,
    /// A promise was kept. Its result was handled, unless the detail says why not.
    Kept,
    /// An input failed or met an outage, and will be tried again.
    Retry,
    /// An input was left for an operator.
    Parked,
}

impl Entry {
    pub(crate) fn new(kind: EntryKind, event: &Event, detail: Option<String>) -> Self {
        Self {
            correlation_id: event.context.correlation_id,
            message_id: event.id,
            causation_id: event.context.causation_id,
            at: Utc::now(),
            kind,
            r#type: printable(&event.name),
            detail,
        }
    }
}

impl Bus {
    /// What this service remembers of one saga, oldest first.
    pub async fn journal(&self, correlation_id: Uuid) -> Result<Vec<Entry>, Error> {
        let entries = sqlx::query_as(
            "SELECT correlation_id, message_id, causation_id, at, kind, type, detail
             FROM sagabus.journal WHERE correlation_id = $1
             UNION ALL
             SELECT correlation_id, message_id, NULL, at, 'handled', '', NULL
             FROM sagabus.inbox WHERE correlation_id = $1
             ORDER BY at",
        );
        Ok(entries.bind(correlation_id).fetch_all(self.pool()).await?)
    }
}

impl Statement {
    pub fn append_to_journal(self, entries: &[Entry]) -> Self {
        if entries.is_empty() {
            return self;
        }
        self.and(
            "INSERT INTO sagabus.journal (correlation_id, message_id, causation_id, at, kind, type, detail)
             SELECT * FROM unnest(?, ?, ?, ?, ?, ?, ?)",
        )
        .bind(column(entries, |entry| entry.correlation_id))
        .bind(column(entries, |entry| entry.message_id))
        .bind(column(entries, |entry| entry.causation_id))
        .bind(column(entries, |entry| entry.at))
        .bind(column(entries, |entry| entry.kind))
        .bind(column(entries, |entry| &entry.r#type))
        .bind(column(entries, |entry| &entry.detail))
    }
}

/// Deletes some of the old inbox and journal rows, and tells whether there may be more.
pub async fn expire(pool: &PgPool, retention: Duration) -> sqlx::Result<bool> {
    // A retention that reaches back before 1970 keeps everything.
    let now = Utc::now();
    let before = now - retention.min(Duration::from_secs(now.timestamp().unsigned_abs()));
    let mut more = false;
    for statement in [
        "DELETE FROM sagabus.inbox WHERE ctid = ANY(ARRAY(
             SELECT ctid FROM sagabus.inbox WHERE at < $1 ORDER BY at LIMIT $2 FOR UPDATE SKIP LOCKED))",
        "DELETE FROM sagabus.journal WHERE ctid = ANY(ARRAY(
             SELECT ctid FROM sagabus.journal WHERE at < $1 ORDER BY at LIMIT $2 FOR UPDATE SKIP LOCKED))",
    ] {
        let deleted = sqlx::query(statement).bind(before).bind(EXPIRY_BATCH).execute(pool).await?;
        more |= deleted.rows_affected() == EXPIRY_BATCH as u64;
    }
    Ok(more)
}
