use std::collections::HashSet;

use chrono::Utc;
use sqlx::PgConnection;
use uuid::Uuid;

/// Inserts (correlation id, message id) pairs, and returns those that were new.
///
/// It comes first in its transaction, so that of two copies handled at once, one waits and loses.
pub async fn record(
    tx: &mut PgConnection,
    mut keys: Vec<(Uuid, Uuid)>,
) -> sqlx::Result<HashSet<(Uuid, Uuid)>> {
    if keys.is_empty() {
        return Ok(HashSet::new());
    }
    keys.sort_unstable();
    let (correlation_ids, message_ids): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
    let new = sqlx::query_as(
        "INSERT INTO sagabus.inbox SELECT *, $3 FROM unnest($1::uuid[], $2::uuid[])
         ON CONFLICT DO NOTHING RETURNING correlation_id, message_id",
    )
    .bind(correlation_ids)
    .bind(message_ids)
    .bind(Utc::now())
    .fetch_all(tx)
    .await?;
    Ok(new.into_iter().collect())
}
