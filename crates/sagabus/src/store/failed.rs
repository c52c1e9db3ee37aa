//! Failed messages, and what an operator can do with them.

use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgPool};
use uuid::Uuid;

use super::tasks::Task;
use crate::error::Error;

/// The failed messages that share a cause.
#[derive(Clone, Debug, Serialize, Deserialize, sqlx::FromRow)]
#[non_exhaustive]
pub struct FailureGroup {
    /// What they share.
    pub cause: String,
    /// How many there are.
    pub count: i64,
}

/// Which failed messages to act on.
#[derive(Clone, Copy, Debug)]
pub enum Selection<'a> {
    /// The one with this id.
    One(Uuid),
    /// All with this cause.
    Cause(&'a str),
}

pub async fn page(
    pool: &PgPool,
    service: &str,
    cause: Option<&str>,
    after: Option<Uuid>,
    limit: i64,
) -> sqlx::Result<Vec<Task>> {
    let page = sqlx::query_as(
        "SELECT * FROM sagabus.task WHERE failed_at IS NOT NULL AND service = $1 AND id > $3 AND ($2::text IS NULL OR cause = $2)
         ORDER BY id LIMIT $4",
    );
    page.bind(service).bind(cause).bind(after.unwrap_or_default()).bind(limit).fetch_all(pool).await
}

pub async fn groups(pool: &PgPool, service: &str) -> sqlx::Result<Vec<FailureGroup>> {
    let groups = sqlx::query_as(
        "SELECT cause, count(*) FROM sagabus.failed_message WHERE service = $1 GROUP BY cause ORDER BY count DESC, cause LIMIT 100",
    );
    groups.bind(service).fetch_all(pool).await
}

pub async fn count(db: &mut PgConnection, service: &str) -> sqlx::Result<i64> {
    sqlx::query_scalar("SELECT count(*) FROM sagabus.failed_message WHERE service = $1")
        .bind(service)
        .fetch_one(db)
        .await
}

pub async fn retry(pool: &PgPool, service: &str, selection: Selection<'_>) -> sqlx::Result<u64> {
    let statement = "
        WITH selected AS (SELECT ctid, kind FROM sagabus.task WHERE failed_at IS NOT NULL AND service = $1 AND (id = $2 OR cause = $3)),
             retried AS (
                 UPDATE sagabus.task SET attempts = 0, failed_at = NULL, due = CASE WHEN running IS NULL THEN now() ELSE due END
                 WHERE ctid = ANY(ARRAY(SELECT ctid FROM selected WHERE kind <> 'outgoing'))),
             unsent AS (
                 DELETE FROM sagabus.task WHERE ctid = ANY(ARRAY(SELECT ctid FROM selected WHERE kind = 'outgoing')) RETURNING id, body),
             returned AS (INSERT INTO sagabus.outbox (id, service, due, body) SELECT id, $1, now(), convert_from(body, 'UTF8') FROM unsent)
        SELECT count(*) FROM selected";
    act(pool, statement, service, selection).await
}

/// A timer or a call is work that its saga still owes, and is not deleted.
pub async fn discard(pool: &PgPool, service: &str, selection: Selection<'_>) -> sqlx::Result<u64> {
    let statement = "
        WITH gone AS (
            DELETE FROM sagabus.task WHERE failed_at IS NOT NULL AND service = $1 AND (id = $2 OR cause = $3)
                AND kind NOT IN ('timer', 'call') RETURNING 1)
        SELECT count(*) FROM gone";
    act(pool, statement, service, selection).await
}

/// How many there are of those that `discard` leaves.
pub async fn owed(pool: &PgPool, service: &str, selection: Selection<'_>) -> sqlx::Result<u64> {
    let statement = "SELECT count(*) FROM sagabus.failed_message WHERE service = $1 AND (id = $2 OR cause = $3) AND kind IN ('timer', 'call')";
    act(pool, statement, service, selection).await
}

async fn act(
    pool: &PgPool,
    statement: &'static str,
    service: &str,
    selection: Selection<'_>,
) -> sqlx::Result<u64> {
    let (id, cause) = match selection {
        Selection::One(id) => (Some(id), None),
        Selection::Cause(cause) => (None, Some(cause)),
    };
    let count: i64 =
        sqlx::query_scalar(statement).bind(service).bind(id).bind(cause).fetch_one(pool).await?;
    Ok(count as u64)
}

/// Takes some messages that no consumer took, and that an operator has retried or that are of a type
/// which this replica knows. They stay locked until the transaction ends.
pub async fn take_incoming(
    tx: &mut PgConnection,
    service: &str,
    known: Option<Vec<String>>,
    limit: usize,
) -> sqlx::Result<Vec<Task>> {
    sqlx::query_as(
        "DELETE FROM sagabus.task WHERE ctid = ANY(
             ARRAY(SELECT ctid FROM sagabus.task WHERE (queue, service, consumer) = ('incoming', $1, '') AND due <= now()
                   LIMIT $4 FOR UPDATE SKIP LOCKED)
             || ARRAY(SELECT ctid FROM sagabus.task WHERE failed_at IS NOT NULL AND (service, kind, cause) = ($1, 'incoming', $2)
                      AND ($3 IS NULL OR type = ANY($3)) LIMIT $4 FOR UPDATE SKIP LOCKED))
         RETURNING *",
    )
    .bind(service)
    .bind(Error::UnknownType.to_string())
    .bind(known)
    .bind(limit as i64)
    .fetch_all(tx)
    .await
}
