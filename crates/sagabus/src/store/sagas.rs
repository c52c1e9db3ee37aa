//! The stored state of each state machine.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgPool, QueryBuilder};
use uuid::Uuid;

use super::table::Table;

/// One state machine, with its state as JSON.
#[derive(Clone, Debug, PartialEq, sqlx::FromRow)]
pub struct Instance {
    pub version: i32,
    pub finished: bool,
    pub status: String,
    pub headers: String,
    pub state: String,
}

pub fn table(name: &'static str) -> Table<Uuid, Instance> {
    let table = Table::<Uuid, Instance>::new("sagabus.saga", "id", |columns| {
        columns
            .set("version", |saga| saga.version)
            .set("finished", |saga| saga.finished)
            .set("status", |saga| &saga.status)
            .set("headers", |saga| &saga.headers)
            .set("state", |saga| &saga.state)
            .on_update("updated_at = now()");
    });
    let mut table = table.mostly_new().forget_when(|saga| saga.finished);
    table.saga = Some(name);
    table
}

/// A saga or another state machine, as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize, sqlx::FromRow)]
#[non_exhaustive]
pub struct SagaRecord {
    /// Its correlation id.
    pub id: Uuid,
    /// The name of the saga or the machine.
    pub name: String,
    /// Where it stands, such as `running` or `needs_attention`.
    pub status: String,
    /// Whether it has nothing more to do.
    pub finished: bool,
    /// When its state last changed.
    pub updated_at: DateTime<Utc>,
    /// The version of the state's form.
    pub version: i32,
    /// The state, as JSON.
    pub state: String,
}

/// Which sagas to list. The default is the first hundred of all.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SagaFilter {
    /// Those with this correlation id.
    pub id: Option<Uuid>,
    /// Those of the saga or the machine with this name.
    pub name: Option<String>,
    /// Those with this status.
    pub status: Option<String>,
    /// Those that are finished, or are not.
    pub finished: Option<bool>,
    /// Those with a greater id, in ascending order. Without it, the greatest ids come first.
    pub after: Option<Uuid>,
    /// Those with a smaller id.
    pub before: Option<Uuid>,
    /// How many at most.
    pub limit: Option<u16>,
}

pub async fn list(
    pool: &PgPool,
    service: &str,
    filter: &SagaFilter,
) -> sqlx::Result<Vec<SagaRecord>> {
    let mut query = QueryBuilder::new("SELECT * FROM sagabus.saga WHERE service = ");
    query.push_bind(service);
    for (test, id) in
        [(" AND id = ", filter.id), (" AND id > ", filter.after), (" AND id < ", filter.before)]
    {
        id.map(|id| query.push(test).push_bind(id));
    }
    for (test, text) in [(" AND name = ", &filter.name), (" AND status = ", &filter.status)] {
        text.as_ref().map(|text| query.push(test).push_bind(text));
    }
    filter.finished.map(|finished| query.push(" AND finished = ").push_bind(finished));
    query.push(if filter.after.is_some() { " ORDER BY id" } else { " ORDER BY id DESC" });
    query.push(" LIMIT ").push_bind(i64::from(filter.limit.unwrap_or(100)));
    query.build_query_as().fetch_all(pool).await
}

/// Some states that a deploy must be able to read: those at both ends, and those with work to come.
pub async fn sample(
    db: &mut PgConnection,
    service: &str,
    name: &str,
) -> sqlx::Result<Vec<Instance>> {
    sqlx::query_as(
        "SELECT * FROM sagabus.saga WHERE service = $1 AND name = $2 AND id = ANY(ARRAY(
             (SELECT id FROM sagabus.saga ORDER BY id LIMIT 500)
             UNION (SELECT id FROM sagabus.saga ORDER BY id DESC LIMIT 500)
             UNION (SELECT correlation_id FROM sagabus.task LIMIT 2000)))",
    )
    .bind(service)
    .bind(name)
    .fetch_all(db)
    .await
}
