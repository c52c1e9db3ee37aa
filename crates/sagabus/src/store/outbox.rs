//! One row for each transaction, with the events that the broker has not confirmed yet.
//!
//! This table swings between empty and huge, so no query that reads it keeps its plan. Claims and
//! deletes do not wait for the disk: if one is lost, the row is only sent again.

use std::time::Duration;

use sqlx::PgConnection;
use uuid::Uuid;

use super::statement::Statement;
use crate::event::{self, Event};
use crate::spans::Span;

/// How long a row belongs to whoever took it. After that, any sweep may send it again.
pub const LEASE: Duration = Duration::from_secs(2);

pub struct OutboxRow {
    pub id: Uuid,
    pub events: Vec<Event>,
    /// They end when the events are handed to the broker.
    pub spans: Vec<Span>,
}

impl OutboxRow {
    pub fn new(id: Uuid) -> Self {
        Self { id, events: Vec::new(), spans: Vec::new() }
    }

    pub fn parse(id: Uuid, body: &[u8]) -> Result<Self, crate::error::Error> {
        let events = event::split(body).into_iter().map(Event::parse).collect::<Result<_, _>>()?;
        Ok(Self { events, ..Self::new(id) })
    }
}

impl Statement {
    pub fn append_to_outbox(&mut self, service: &str, row: &OutboxRow, lease: Duration) {
        if !row.events.is_empty() {
            let sql = format!(
                "INSERT INTO sagabus.outbox (id, service, due, body) VALUES ({}, {}, clock_timestamp() + {}, {})",
                self.bind(row.id),
                self.bind(service),
                self.bind(lease),
                self.bind(event::join(&row.events)),
            );
            self.add(sql);
        }
    }

    pub fn remove_from_outbox(&mut self, id: Uuid) {
        let id = self.bind(id);
        self.add(format!("DELETE FROM sagabus.outbox WHERE id = {id}"));
    }
}

/// Takes the rows that have waited longest, up to about `bytes`. It keeps no cursor, because ids commit out of order.
pub async fn claim(
    db: &mut PgConnection,
    service: &str,
    rows: usize,
    bytes: usize,
) -> sqlx::Result<Vec<(Uuid, String)>> {
    let mut rows: Vec<(Uuid, String)> = sqlx::query_as(
        "WITH waiting AS (
             SELECT id, due, octet_length(body) AS size FROM sagabus.outbox WHERE due <= now() AND service = $1
             ORDER BY due LIMIT $2 FOR UPDATE SKIP LOCKED),
         summed AS (SELECT id, sum(size) OVER (ORDER BY due, id) - size AS ahead FROM waiting)
         UPDATE sagabus.outbox SET due = now() + $4
         WHERE id = ANY(ARRAY(SELECT id FROM summed WHERE ahead < $3))
             AND (SELECT set_config('synchronous_commit', 'off', true)) = 'off'
         RETURNING id, body",
    )
    .persistent(false)
    .bind(service)
    .bind(rows as i64)
    .bind(bytes as i64)
    .bind(LEASE)
    .fetch_all(db)
    .await?;
    rows.sort_unstable();
    Ok(rows)
}

pub async fn remove(db: &mut PgConnection, ids: &[Uuid]) -> sqlx::Result<()> {
    let delete = "DELETE FROM sagabus.outbox WHERE id = ANY($1) AND (SELECT set_config('synchronous_commit', 'off', true)) = 'off'";
    sqlx::query(delete).persistent(false).bind(ids).execute(db).await.map(drop)
}

/// Leaves only these events in their rows, so that the others are not sent again.
pub async fn shrink(db: &mut PgConnection, rows: &[OutboxRow]) -> sqlx::Result<()> {
    let (ids, bodies): (Vec<_>, Vec<_>) =
        rows.iter().map(|row| (row.id, event::join(&row.events))).unzip();
    let update = "UPDATE sagabus.outbox SET body = new.body FROM unnest($1, $2) AS new (id, body) WHERE outbox.id = new.id";
    sqlx::query(update).persistent(false).bind(ids).bind(bodies).execute(db).await.map(drop)
}

/// The age in seconds of the oldest row, or 0.
pub async fn age(db: &mut PgConnection, service: &str) -> sqlx::Result<f64> {
    let oldest = "SELECT date_part('epoch', clock_timestamp() - written_at) FROM sagabus.outbox WHERE service = $1 ORDER BY id LIMIT 1";
    Ok(sqlx::query_scalar(oldest)
        .persistent(false)
        .bind(service)
        .fetch_optional(db)
        .await?
        .unwrap_or(0.))
}
