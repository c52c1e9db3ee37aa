use std::time::Duration;

use sqlx::PgConnection;

/// Gives a worker's connection the timeouts that it does not have already.
///
/// A held lock then shows as what it is, and not as a slow input. And Postgres ends a transaction
/// that the worker has given up, whose locks would hold up the next try.
pub async fn set_timeouts(connection: &mut PgConnection, patience: Duration) -> sqlx::Result<()> {
    sqlx::query(
        "SELECT set_config(name, least($1 * share, 2147483647)::int::text, false)
         FROM (VALUES ('lock_timeout', 0.5), ('statement_timeout', 1), ('idle_in_transaction_session_timeout', 1)) AS wanted (name, share)
         WHERE current_setting(name) = '0'",
    )
    .bind(patience.as_secs_f64() * 1000.)
    .execute(connection)
    .await?;
    Ok(())
}
