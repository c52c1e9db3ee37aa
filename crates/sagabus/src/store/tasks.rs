//! Timers, calls, and messages that wait for another try.

use std::collections::HashSet;
use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgPool};
use uuid::Uuid;

use super::statement::{Statement, join_by_key};
use crate::error::printable;
use crate::event::Event;
use crate::rows::column;

/// How long a task belongs to whoever took it, unless they renew it.
pub const LEASE: Duration = Duration::from_secs(4);

/// What a stored piece of work is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum TaskKind {
    /// A timer, or a recurring schedule.
    Timer,
    /// A call to the outside world.
    Call,
    /// A message on which a consumer failed.
    Retry,
    /// A message that no consumer took.
    Incoming,
    /// An outbox row that could not be sent.
    Outgoing,
}

impl TaskKind {
    /// The line in which a task of this type waits.
    pub(crate) fn queue(self, r#type: &str) -> &str {
        match self {
            Self::Call => r#type,
            Self::Timer => "timer",
            Self::Retry => "retry",
            Self::Incoming => "incoming",
            Self::Outgoing => "outgoing",
        }
    }
}

/// A timer, a call or a message that is stored for later.
#[derive(Clone, Debug, Serialize, Deserialize, sqlx::FromRow)]
#[non_exhaustive]
pub struct Task {
    /// Names it in [`Selection::One`](crate::Selection::One).
    pub id: Uuid,
    /// Its saga. Nil when the body could not be read.
    pub correlation_id: Uuid,
    /// Its key within the saga.
    pub key: String,
    /// What it is.
    pub kind: TaskKind,
    /// Its type. Empty when the body could not be read.
    pub r#type: String,
    /// When it is next tried. None for a dead letter.
    pub due: Option<DateTime<Utc>>,
    /// How many attempts have failed.
    pub attempts: i32,
    /// When it last failed, if it is listed among the failed messages.
    pub failed_at: Option<DateTime<Utc>>,
    /// The last error without its sources, by which failures are grouped.
    pub cause: Option<String>,
    /// The whole of the last error.
    pub error: Option<String>,
    /// Its bytes, intact.
    #[serde(skip)]
    pub body: Vec<u8>,
    #[serde(skip)]
    pub(crate) running: Option<Uuid>,
    #[serde(skip)]
    #[sqlx(default)]
    pub(crate) is_recurring: bool,
}

impl Task {
    pub(crate) fn new(
        kind: TaskKind,
        key: &str,
        event: &Event,
        due: Option<DateTime<Utc>>,
    ) -> Self {
        Self {
            id: event.id,
            correlation_id: event.context.correlation_id,
            r#type: printable(&event.name),
            due,
            ..Self::blank(kind, key.to_owned(), event.body.clone().into_bytes())
        }
    }

    /// Copies of one message share a key, and so are stored once.
    pub(crate) fn of_message(kind: TaskKind, event: &Event) -> Self {
        Self {
            id: Uuid::now_v7(),
            ..Self::new(kind, &format!("message {}", event.id), event, None)
        }
    }

    pub(crate) fn unreadable(kind: TaskKind, body: Vec<u8>) -> Self {
        let id = Uuid::now_v7();
        Self { id, ..Self::blank(kind, format!("message {id}"), body) }
    }

    fn blank(kind: TaskKind, key: String, body: Vec<u8>) -> Self {
        let (
            id,
            correlation_id,
            r#type,
            due,
            attempts,
            failed_at,
            cause,
            error,
            running,
            is_recurring,
        ) = Default::default();
        Self {
            id,
            correlation_id,
            key,
            kind,
            r#type,
            due,
            attempts,
            failed_at,
            cause,
            error,
            body,
            running,
            is_recurring,
        }
    }

    /// The id of its trace, if it has one.
    pub fn trace_id(&self) -> Option<String> {
        Event::parse(&self.body).ok()?.context.trace.id().map(|id| id.to_string())
    }
}

/// A correlation id, a key, and the id that the task there must have, if any.
pub type TaskKey<'a> = (Uuid, &'a str, Option<Uuid>);

/// Whose tasks they are.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub service: &'a str,
    pub consumer: &'a str,
}

impl Statement {
    /// Replaces what is under each key. A call waits for the one in progress there, unless that is
    /// among the `finished`. Reports the calls that are in progress afterwards.
    pub fn put_tasks(&mut self, owner: Owner, tasks: &[&Task], finished: &[Uuid]) {
        if tasks.is_empty() {
            return;
        }
        let must_wait = format!(
            "old.kind = 'call' AND excluded.kind = 'call' AND excluded.due IS NOT NULL
             AND old.running IS NOT NULL AND old.running <> ALL({})",
            self.bind(finished)
        );
        let sql = format!(
            "INSERT INTO sagabus.task AS old (service, consumer, correlation_id, key, id, kind, queue, type, body, running, due, attempts, failed_at, cause, error)
             SELECT {}, {}, * FROM unnest({}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {})
             ON CONFLICT (correlation_id, key, service, consumer) DO UPDATE
             SET (id, kind, queue, type, body, attempts, failed_at, cause, error, period) = (excluded.id, excluded.kind, excluded.queue,
                     excluded.type, excluded.body, excluded.attempts, excluded.failed_at, excluded.cause, excluded.error, NULL),
                 running = CASE WHEN {must_wait} THEN old.running ELSE excluded.running END,
                 due = CASE WHEN {must_wait} THEN old.due ELSE excluded.due END
             RETURNING running",
            self.bind(owner.service),
            self.bind(owner.consumer),
            self.bind(column(tasks, |task| task.correlation_id)),
            self.bind(column(tasks, |task| &task.key)),
            self.bind(column(tasks, |task| task.id)),
            self.bind(column(tasks, |task| task.kind)),
            self.bind(column(tasks, |task| task.kind.queue(&task.r#type))),
            self.bind(column(tasks, |task| &task.r#type)),
            self.bind(column(tasks, |task| task.body.as_slice())),
            self.bind(column(tasks, |task| task.running)),
            self.bind(column(tasks, |task| task.due)),
            self.bind(column(tasks, |task| task.attempts)),
            self.bind(column(tasks, |task| task.failed_at)),
            self.bind(column(tasks, |task| &task.cause)),
            self.bind(column(tasks, |task| &task.error)),
        );
        self.add_reporting(sql);
    }

    /// Deletes what is under each key: with an id, only that task. Reports what it deleted.
    pub fn delete_tasks(&mut self, owner: Owner, keys: &[TaskKey]) {
        if keys.is_empty() {
            return;
        }
        let (service, consumer) = (self.bind(owner.service), self.bind(owner.consumer));
        let rest = format!(
            "(key, service, consumer, id) = (name, {service}, {consumer}, coalesce(only_id, id))"
        );
        let sql = format!(
            "DELETE FROM sagabus.task USING unnest({}, {}, {}) AS gone (saga, name, only_id) WHERE {} RETURNING id",
            self.bind(column(keys, |key| key.0)),
            self.bind(column(keys, |key| key.1)),
            self.bind(column(keys, |key| key.2)),
            join_by_key("correlation_id", "saga", &rest),
        );
        self.add_reporting(sql);
    }

    /// Moves a recurring timer on to its next time. Times that were missed are skipped.
    pub fn advance_schedule(&mut self, task: &Task) {
        let sql = format!(
            "UPDATE sagabus.task SET id = gen_random_uuid(), due = date_bin(period, now(), 'epoch') + period,
                 running = NULL, attempts = 0, failed_at = NULL, cause = NULL, error = NULL
             WHERE correlation_id = {} AND id = {}",
            self.bind(task.correlation_id),
            self.bind(task.id),
        );
        self.add(sql);
    }

    /// Stores a failed attempt. If the task has been replaced meanwhile, its successor may start.
    pub fn reschedule(&mut self, task: &Task) {
        let (saga, id) = (self.bind(task.correlation_id), self.bind(task.id));
        let sql = format!(
            "UPDATE sagabus.task SET running = NULL, due = least({}, now() + period), attempts = {}, failed_at = {}, cause = {}, error = {}
             WHERE correlation_id = {saga} AND id = {id}",
            self.bind(task.due),
            self.bind(task.attempts),
            self.bind(task.failed_at),
            self.bind(&task.cause),
            self.bind(&task.error),
        );
        self.add(sql);
        self.release_successor(task);
    }

    pub fn release_successor(&mut self, task: &Task) {
        let (saga, id) = (self.bind(task.correlation_id), self.bind(task.id));
        self.add(format!(
            "UPDATE sagabus.task SET running = NULL, due = now() WHERE correlation_id = {saga} AND running = {id} AND id <> {id}"
        ));
    }
}

/// Sets a recurring timer. One that is there with the same period keeps its next time.
pub async fn put_schedule(
    db: &mut PgConnection,
    service: &str,
    task: &Task,
    period: Duration,
) -> sqlx::Result<()> {
    sqlx::query(
        "INSERT INTO sagabus.task AS old (service, consumer, kind, queue, correlation_id, key, id, type, body, period, due)
         VALUES ($1, '', 'timer', 'timer', $2, $3, $4, $5, $6, $7, date_bin($7, now(), 'epoch') + $7)
         ON CONFLICT (correlation_id, key, service, consumer) DO UPDATE
         SET (type, body, period, due) = ($5, $6, $7, CASE WHEN old.period = $7 THEN old.due ELSE excluded.due END)",
    )
    .bind(service)
    .bind(task.correlation_id)
    .bind(&task.key)
    .bind(task.id)
    .bind(&task.r#type)
    .bind(&task.body)
    .bind(period)
    .execute(db)
    .await
    .map(drop)
}

/// Takes up to so many due tasks from each queue, for one lease. A type that is not `known` is left
/// for a replica that knows it.
pub async fn claim(
    db: &mut PgConnection,
    owner: Owner<'_>,
    queues: &[(&str, usize)],
    known: Option<Vec<String>>,
) -> sqlx::Result<Vec<Task>> {
    sqlx::query_as(
        "UPDATE sagabus.task SET due = now() + $6, running = id WHERE ctid = ANY(ARRAY(
             SELECT taken.ctid FROM unnest($3, $4) AS wanted (name, most), LATERAL (
                 SELECT ctid FROM sagabus.task
                 WHERE (queue, service, consumer) = (name, $1, $2) AND due <= now() AND ($5 IS NULL OR type = ANY($5))
                 ORDER BY due LIMIT most FOR UPDATE SKIP LOCKED) AS taken))
         RETURNING *, period IS NOT NULL AS is_recurring",
    )
    .bind(owner.service)
    .bind(owner.consumer)
    .bind(column(queues, |queue| queue.0))
    .bind(column(queues, |queue| queue.1 as i64))
    .bind(known)
    .bind(LEASE)
    .fetch_all(db)
    .await
}

/// Extends the leases of these (correlation id, task id) pairs.
pub async fn renew(db: &mut PgConnection, held: &[(Uuid, Uuid)]) -> sqlx::Result<()> {
    sqlx::query(
        "UPDATE sagabus.task SET due = now() + $3 WHERE ctid = ANY(ARRAY(
             SELECT ctid FROM sagabus.task WHERE correlation_id = ANY($1) AND running = ANY($2) FOR UPDATE SKIP LOCKED))",
    )
    .bind(column(held, |held| held.0))
    .bind(column(held, |held| held.1))
    .bind(LEASE)
    .execute(db)
    .await
    .map(drop)
}

/// Locks those of the tasks that have not been replaced or cancelled, and returns their ids.
pub async fn lock_current(tx: &mut PgConnection, tasks: &[&Task]) -> sqlx::Result<HashSet<Uuid>> {
    let select = sqlx::query_scalar(
        "SELECT id FROM sagabus.task WHERE correlation_id = ANY($1) AND id = ANY($2) FOR UPDATE",
    );
    let (sagas, ids) = (column(tasks, |task| task.correlation_id), column(tasks, |task| task.id));
    Ok(select.bind(sagas).bind(ids).fetch_all(tx).await?.into_iter().collect())
}

pub async fn of_saga(
    pool: &PgPool,
    service: &str,
    correlation_id: Uuid,
) -> sqlx::Result<Vec<Task>> {
    let select = sqlx::query_as(
        "SELECT * FROM sagabus.task WHERE correlation_id = $1 AND service = $2 ORDER BY due LIMIT 1000",
    );
    select.bind(correlation_id).bind(service).fetch_all(pool).await
}

/// The first and the last timer or call of each type, which a deploy must be able to read.
pub async fn sample(db: &mut PgConnection, owner: Owner<'_>) -> sqlx::Result<Vec<Task>> {
    sqlx::query_as(
        "SELECT * FROM sagabus.task WHERE ctid = ANY(ARRAY(
             SELECT unnest(ARRAY[min(ctid), max(ctid)]) FROM sagabus.task
             WHERE (service, consumer) = ($1, $2) AND kind IN ('timer', 'call') GROUP BY kind, type))",
    )
    .bind(owner.service)
    .bind(owner.consumer)
    .fetch_all(db)
    .await
}

/// Moves stored timers whose types are now calls, as happens when format 1's promises are upgraded.
pub async fn reclassify(
    db: &mut PgConnection,
    owner: Owner<'_>,
    calls: &[String],
) -> sqlx::Result<()> {
    let update = sqlx::query(
        "UPDATE sagabus.task SET kind = 'call', queue = type WHERE (service, consumer, kind) = ($1, $2, 'timer') AND type = ANY($3)",
    );
    update.bind(owner.service).bind(owner.consumer).bind(calls).execute(db).await.map(drop)
}
