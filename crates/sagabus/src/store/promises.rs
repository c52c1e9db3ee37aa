use std::collections::HashSet;
use std::time::Duration;

use chrono::{DateTime, Utc};
use sqlx::{PgConnection, PgPool};
use uuid::Uuid;

use super::statement::Statement;
use crate::column;

/// How long a promise belongs to whoever took it, unless they renew it.
pub const LEASE: Duration = Duration::from_secs(4);

/// Names one version of a promise, so that a late worker cannot finish its successor.
#[derive(Clone, PartialEq, Eq, Hash, sqlx::FromRow)]
pub struct Ticket {
    pub correlation_id: Uuid,
    pub key: String,
    pub generation: Uuid,
}

#[derive(Clone, Copy, PartialEq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Kind {
    /// Scheduled by the service.
    Promise,
    /// A message that failed.
    Incoming,
    /// An outbox row that could not be sent.
    Outgoing,
}

#[derive(Clone, sqlx::FromRow)]
pub struct Promise {
    #[sqlx(flatten)]
    pub ticket: Ticket,
    /// None while it is parked.
    pub due: Option<DateTime<Utc>>,
    pub attempts: i32,
    pub kind: Kind,
    pub body: Vec<u8>,
    pub cause: Option<String>,
    pub error: Option<String>,
}

impl Promise {
    pub fn new(kind: Kind, ticket: Ticket, body: Vec<u8>, due: Option<DateTime<Utc>>) -> Self {
        Self { ticket, due, attempts: 0, kind, body, cause: None, error: None }
    }
}

impl Statement {
    /// One that has not failed replaces what is under its key; one that has, yields.
    pub fn put_promises(self, promises: &[&Promise]) -> Self {
        if promises.is_empty() {
            return self;
        }
        self.and(
            "INSERT INTO sagabus.promise (correlation_id, key, generation, due, attempts, kind, body, cause, error, failed_at)
             SELECT *, CASE WHEN cause IS NOT NULL THEN now() END
             FROM unnest(?, ?, ?, ?, ?, ?, ?, ?, ?) AS new (correlation_id, key, generation, due, attempts, kind, body, cause, error)
             ON CONFLICT (correlation_id, key) DO UPDATE
             SET generation = excluded.generation, due = excluded.due, body = excluded.body,
                 attempts = 0, cause = NULL, error = NULL, failed_at = NULL
             WHERE excluded.cause IS NULL",
        )
        .bind(column(promises, |promise| promise.ticket.correlation_id))
        .bind(column(promises, |promise| &promise.ticket.key))
        .bind(column(promises, |promise| promise.ticket.generation))
        .bind(column(promises, |promise| promise.due))
        .bind(column(promises, |promise| promise.attempts))
        .bind(column(promises, |promise| promise.kind))
        .bind(column(promises, |promise| promise.body.as_slice()))
        .bind(column(promises, |promise| &promise.cause))
        .bind(column(promises, |promise| &promise.error))
    }

    pub fn cancel_promises(self, keys: &[&(Uuid, String)]) -> Self {
        if keys.is_empty() {
            return self;
        }
        self.and(
            "DELETE FROM sagabus.promise USING unnest(?, ?) AS gone (id, name)
             WHERE correlation_id = gone.id AND key = gone.name",
        )
        .bind(column(keys, |key| key.0))
        .bind(column(keys, |key| &key.1))
    }
}

/// Deletes the promises that are still current, and returns their generations.
pub async fn finish(tx: &mut PgConnection, tickets: &[&Ticket]) -> sqlx::Result<HashSet<Uuid>> {
    if tickets.is_empty() {
        return Ok(HashSet::new());
    }
    let finished = sqlx::query_scalar(
        "DELETE FROM sagabus.promise WHERE correlation_id = ANY($1) AND generation = ANY($2) RETURNING generation",
    )
    .bind(column(tickets, |ticket| ticket.correlation_id))
    .bind(column(tickets, |ticket| ticket.generation))
    .fetch_all(tx)
    .await?;
    Ok(finished.into_iter().collect())
}

/// Takes promises that are due, for one lease.
pub async fn claim(pool: &PgPool, limit: usize) -> sqlx::Result<Vec<Promise>> {
    let now = Utc::now();
    sqlx::query_as(
        "UPDATE sagabus.promise SET due = $2 WHERE ctid = ANY(ARRAY(
             SELECT ctid FROM sagabus.promise WHERE due <= $1 ORDER BY due LIMIT $3 FOR UPDATE SKIP LOCKED))
         RETURNING correlation_id, key, generation, due, attempts, kind, body, cause, error",
    )
    .bind(now)
    .bind(now + LEASE)
    .bind(limit as i64)
    .fetch_all(pool)
    .await
}

pub async fn renew(pool: &PgPool, tickets: &[Ticket]) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE sagabus.promise SET due = $3 WHERE ctid = ANY(ARRAY(
             SELECT ctid FROM sagabus.promise WHERE correlation_id = ANY($1) AND generation = ANY($2)
             AND coalesce(due < $3, false) FOR UPDATE SKIP LOCKED))",
    )
    .bind(column(tickets, |ticket| ticket.correlation_id))
    .bind(column(tickets, |ticket| ticket.generation))
    .bind(Utc::now() + LEASE)
    .execute(pool)
    .await?;
    Ok(())
}

/// Stores a failed attempt, and tells whether the promise was still current.
pub async fn put_back(tx: &mut PgConnection, promise: &Promise) -> sqlx::Result<bool> {
    let updated = sqlx::query(
        "UPDATE sagabus.promise SET due = $4, attempts = $5, cause = $6, error = $7, failed_at = now()
         WHERE correlation_id = $1 AND key = $2 AND generation = $3",
    )
    .bind(promise.ticket.correlation_id)
    .bind(&promise.ticket.key)
    .bind(promise.ticket.generation)
    .bind(promise.due)
    .bind(promise.attempts)
    .bind(&promise.cause)
    .bind(&promise.error)
    .execute(tx)
    .await?;
    Ok(updated.rows_affected() > 0)
}
