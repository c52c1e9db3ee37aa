//! One row for each input. It is the inbox, because its key is the message's id, and the history.

use std::collections::HashSet;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use sqlx::{PgConnection, PgPool};
use uuid::Uuid;

use super::statement::Statement;
use crate::error::printable;
use crate::event::Event;
use crate::rows::column;

/// Small enough that expiry never holds up live work.
const EXPIRY_BATCH: i64 = 2000;

/// One thing that happened to a message, a timer or a call in one service.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// The saga.
    pub correlation_id: Uuid,
    /// The message, timer or call.
    pub message_id: Uuid,
    /// The message that led to it.
    pub causation_id: Option<Uuid>,
    /// When it happened.
    pub at: DateTime<Utc>,
    /// What happened.
    pub kind: EntryKind,
    /// Its type.
    pub r#type: String,
    /// The JSON data of what was sent, or the cause of a failure.
    pub detail: Option<String>,
}

/// What an [`Entry`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    /// A message was put in the outbox.
    Sent,
    /// A message was handled. A detail is the failure that the service was told of in its place.
    Handled,
    /// A message came again, and was dropped.
    Duplicate,
    /// A timer fired.
    Timer,
    /// A call ended, and its result was decided.
    Call,
    /// An input failed or met an outage, and will be tried again.
    Retry,
    /// An input was left for an operator.
    DeadLettered,
}

/// An entry as it is stored: kind, message id, type, causation id and detail.
#[derive(Clone, Serialize, Deserialize)]
pub struct Line(EntryKind, Uuid, String, Option<Uuid>, Option<Box<RawValue>>);

impl Line {
    pub fn new(kind: EntryKind, event: &Event, cause: Option<&str>) -> Self {
        let cause = cause.and_then(|cause| to_raw_value(cause).ok());
        Self(kind, event.id, printable(&event.name), None, cause)
    }

    pub fn sent(event: &Event, data: Option<Box<RawValue>>) -> Self {
        Self(EntryKind::Sent, event.id, event.name.clone(), event.context.causation_id, data)
    }
}

#[derive(Clone)]
pub struct Record {
    pub correlation_id: Uuid,
    /// The id of the input, if it must take effect only once. Otherwise a new one.
    pub id: Uuid,
    pub at: DateTime<Utc>,
    pub lines: Vec<Line>,
}

impl Record {
    pub fn new(correlation_id: Uuid, id: Option<Uuid>, at: DateTime<Utc>) -> Self {
        Self { correlation_id, id: id.unwrap_or_else(Uuid::now_v7), at, lines: Vec::new() }
    }
}

impl Statement {
    /// Fails with a unique violation if one of the inputs has been handled before.
    pub fn append_to_journal(&mut self, service: &str, consumer: &str, records: &[Record]) {
        let Some(last) = records.last() else { return };
        let json = |record: &Record| serde_json::to_string(&record.lines).expect("plain data");
        let sql = format!(
            "INSERT INTO sagabus.journal (service, consumer, kept_since, correlation_id, id, at, entries)
             SELECT {}, {}, {}, * FROM unnest({}, {}, {}, {})",
            self.bind(service),
            self.bind(consumer),
            self.bind(last.at),
            self.bind(column(records, |record| record.correlation_id)),
            self.bind(column(records, |record| record.id)),
            self.bind(column(records, |record| record.at)),
            self.bind(column(records, json)),
        );
        self.add(sql);
    }
}

/// Those of the (correlation id, input id) pairs that have been handled.
pub async fn seen(
    db: &mut PgConnection,
    service: &str,
    consumer: &str,
    inputs: &[(Uuid, Uuid)],
) -> sqlx::Result<HashSet<(Uuid, Uuid)>> {
    if inputs.is_empty() {
        return Ok(HashSet::new());
    }
    let seen = sqlx::query_as(
        "SELECT * FROM unnest($3, $4) AS input (saga, input_id) WHERE (
             SELECT true FROM sagabus.journal WHERE (correlation_id, id, service, consumer) = (saga, input_id, $1, $2))",
    );
    let (sagas, ids) = (column(inputs, |input| input.0), column(inputs, |input| input.1));
    Ok(seen
        .bind(service)
        .bind(consumer)
        .bind(sagas)
        .bind(ids)
        .fetch_all(db)
        .await?
        .into_iter()
        .collect())
}

/// Records an id that did not come through the bus, and tells whether it is new.
pub async fn deduplicate(tx: &mut PgConnection, service: &str, id: Uuid) -> sqlx::Result<bool> {
    let insert = sqlx::query(
        "INSERT INTO sagabus.journal VALUES ($1, $1, now(), now(), $2, '', '[]') ON CONFLICT DO NOTHING",
    );
    Ok(insert.bind(id).bind(service).execute(tx).await?.rows_affected() == 1)
}

/// Oldest first.
pub async fn history(
    pool: &PgPool,
    service: &str,
    correlation_id: Uuid,
) -> sqlx::Result<Vec<Entry>> {
    let select = sqlx::query_as(
        "SELECT at, entries FROM sagabus.journal WHERE correlation_id = $1 AND service = $2 ORDER BY at",
    );
    let records: Vec<(DateTime<Utc>, String)> =
        select.bind(correlation_id).bind(service).fetch_all(pool).await?;
    let mut entries = Vec::new();
    for (at, json) in records {
        let lines: Vec<Line> =
            serde_json::from_str(&json).map_err(|error| sqlx::Error::Decode(error.into()))?;
        for Line(kind, message_id, r#type, causation_id, detail) in lines {
            let detail = detail.and_then(|detail| match kind {
                EntryKind::Sent => Some(detail.get().to_owned()),
                _ => serde_json::from_str(detail.get()).ok(),
            });
            entries.push(Entry {
                correlation_id,
                message_id,
                causation_id,
                at,
                kind,
                r#type,
                detail,
            });
        }
    }
    Ok(entries)
}

/// Deletes some old rows, but for those of sagas that live or ended lately. Tells whether there may be more.
pub async fn expire(
    db: &mut PgConnection,
    service: &str,
    retention: Duration,
) -> sqlx::Result<bool> {
    // A retention that reaches back before 1970 keeps everything.
    let seconds = retention.as_secs_f64().min(Utc::now().timestamp() as f64);
    let examined: i64 = sqlx::query_scalar(
        "WITH old AS (
             SELECT ctid, now() - make_interval(secs => $2) AS cutoff, greatest(
                 (SELECT max(CASE WHEN finished THEN updated_at ELSE now() END) FROM sagabus.saga
                  WHERE saga.id = journal.correlation_id AND service = $1),
                 (SELECT now() FROM sagabus.task WHERE task.correlation_id = journal.correlation_id AND service = $1 LIMIT 1),
                 '-infinity') AS last_alive
             FROM sagabus.journal WHERE kept_since < now() - make_interval(secs => $2) AND service = $1
             ORDER BY kept_since LIMIT $3 FOR UPDATE SKIP LOCKED),
         kept AS (UPDATE sagabus.journal SET kept_since = last_alive FROM old WHERE journal.ctid = old.ctid AND last_alive >= cutoff),
         gone AS (DELETE FROM sagabus.journal WHERE ctid = ANY(ARRAY(SELECT ctid FROM old WHERE last_alive < cutoff)))
         SELECT count(*) FROM old",
    )
    .persistent(false)
    .bind(service)
    .bind(seconds)
    .bind(EXPIRY_BATCH)
    .fetch_one(db)
    .await?;
    Ok(examined == EXPIRY_BATCH)
}
