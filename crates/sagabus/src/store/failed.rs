//! Parked inputs, and what an operator can do with them.

use chrono::{DateTime, Utc};
use sqlx::PgPool;
use uuid::Uuid;

use crate::event::Event;
use crate::{Bus, Error};

/// An input that waits for an operator.
#[derive(Clone, Debug, sqlx::FromRow)]
#[non_exhaustive]
pub struct FailedMessage {
    /// Names it in [`Selection::One`].
    pub id: Uuid,
    /// Its saga. Nil when the body could not be read.
    pub correlation_id: Uuid,
    /// When it last failed.
    pub failed_at: DateTime<Utc>,
    /// How often it was tried.
    pub attempts: i32,
    /// The error without its sources, by which failures are grouped.
    pub cause: String,
    /// The whole error.
    pub error: String,
    /// Its bytes, intact.
    pub body: Vec<u8>,
}

impl FailedMessage {
    /// Its type, if the body can be read.
    pub fn r#type(&self) -> Option<String> {
        Event::parse(&self.body).ok().map(|event| event.name)
    }

    /// The id of its trace, if it has one.
    pub fn trace_id(&self) -> Option<String> {
        Event::parse(&self.body).ok()?.context.trace.id().map(|id| id.to_string())
    }
}

/// The failed messages that share a cause.
#[derive(Clone, Debug, sqlx::FromRow)]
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

impl Bus {
    /// A page of failed messages in order of id, of one cause or of all.
    pub async fn failed(
        &self,
        cause: Option<&str>,
        after: Option<Uuid>,
        limit: i64,
    ) -> Result<Vec<FailedMessage>, Error> {
        let page = sqlx::query_as(
            "SELECT id, correlation_id, failed_at, attempts, cause, error, body FROM sagabus.failed_message
             WHERE id > $2 AND ($1::text IS NULL OR cause = $1) ORDER BY id LIMIT $3",
        );
        Ok(page
            .bind(cause)
            .bind(after.unwrap_or_default())
            .bind(limit)
            .fetch_all(self.pool())
            .await?)
    }

    /// The hundred commonest causes of failure.
    pub async fn failure_groups(&self) -> Result<Vec<FailureGroup>, Error> {
        let groups = sqlx::query_as(
            "SELECT cause, count(*) FROM sagabus.failed_message GROUP BY cause ORDER BY count DESC, cause LIMIT 100",
        );
        Ok(groups.fetch_all(self.pool()).await?)
    }

    /// Gives failed messages a fresh set of attempts, and counts them.
    pub async fn retry(&self, selection: Selection<'_>) -> Result<u64, Error> {
        let statement = "UPDATE sagabus.promise SET due = now(), attempts = 0
                         WHERE due IS NULL AND (generation = $1 OR cause = $2)";
        self.act_on(selection, statement).await
    }

    /// Deletes failed messages, and counts them.
    pub async fn discard(&self, selection: Selection<'_>) -> Result<u64, Error> {
        self.act_on(selection, "DELETE FROM sagabus.failed_message WHERE id = $1 OR cause = $2")
            .await
    }

    async fn act_on(
        &self,
        selection: Selection<'_>,
        statement: &'static str,
    ) -> Result<u64, Error> {
        let (id, cause) = match selection {
            Selection::One(id) => (Some(id), None),
            Selection::Cause(cause) => (None, Some(cause)),
        };
        Ok(sqlx::query(statement).bind(id).bind(cause).execute(self.pool()).await?.rows_affected())
    }
}

pub async fn count(pool: &PgPool) -> sqlx::Result<i64> {
    sqlx::query_scalar("SELECT count(*) FROM sagabus.failed_message").fetch_one(pool).await
}
