//! This table swings between empty and huge, so no query that reads it keeps its plan.

use std::time::Duration;

use chrono::{DateTime, Utc};
use sqlx::{PgExecutor, PgPool};
use uuid::Uuid;

use super::statement::Statement;
use crate::column;
use crate::event::Event;

/// How long a row belongs to whoever took it. After that, any sweep may send it again.
pub const LEASE: Duration = Duration::from_secs(2);

impl Statement {
    pub fn append_to_outbox(self, events: &[&Event], due: DateTime<Utc>) -> Self {
        if events.is_empty() {
            return self;
        }
        self.and("INSERT INTO sagabus.outbox (due, id, body) SELECT ?, * FROM unnest(?, ?)")
            .bind(due)
            .bind(column(events, |event| event.id))
            .bind(column(events, |event| &event.body))
    }
}

/// Takes the rows that have waited longest. It keeps no cursor, because ids commit out of order.
pub async fn claim(pool: &PgPool, limit: usize) -> sqlx::Result<Vec<(Uuid, String)>> {
    let now = Utc::now();
    let mut rows: Vec<(Uuid, String)> = sqlx::query_as(
        "UPDATE sagabus.outbox SET due = $2
         WHERE id = ANY(ARRAY(SELECT id FROM sagabus.outbox WHERE due <= $1 ORDER BY due LIMIT $3 FOR UPDATE SKIP LOCKED))
         RETURNING id, body",
    )
    .persistent(false)
    .bind(now)
    .bind(now + LEASE)
    .bind(limit as i64)
    .fetch_all(pool)
    .await?;
    rows.sort_unstable();
    Ok(rows)
}

pub async fn remove(db: impl PgExecutor<'_>, ids: &[Uuid]) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM sagabus.outbox WHERE id = ANY($1)")
        .persistent(false)
        .bind(ids)
        .execute(db)
        .await?;
    Ok(())
}

/// When the oldest row was made, which its version 7 id tells.
pub async fn oldest(pool: &PgPool) -> sqlx::Result<Option<DateTime<Utc>>> {
    let id: Option<Uuid> = sqlx::query_scalar("SELECT id FROM sagabus.outbox ORDER BY id LIMIT 1")
        .persistent(false)
        .fetch_optional(pool)
        .await?;
    let made = id.and_then(|id| id.get_timestamp()).map(|time| time.to_unix());
    Ok(made.and_then(|(seconds, nanos)| DateTime::from_timestamp(seconds as i64, nanos)))
}
