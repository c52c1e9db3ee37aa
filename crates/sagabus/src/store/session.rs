//! A worker's own connection. It is out of the pool, so one that has gone silent can simply be dropped.

use std::time::{Duration, Instant};

use sqlx::{Executor, PgConnection};
use tokio::time::timeout;

use super::batch::Caches;
use super::database::{Connection, QUERY_TIMEOUT};

/// Long enough for another replica's batch. All the inputs of a batch wait together.
const WAIT_FOR_LOCKS: &str = "SET lock_timeout = '250ms'";
/// Once a lock has been held for longer, finding the inputs that need it must cost no more waiting.
const WAIT_FOR_NO_LOCK: &str = "SET lock_timeout = '1ms'";
const NO_WAITING_FOR: Duration = Duration::from_secs(5);
/// Every row of a batch is found by its key. Plan that once, and never for a table that looked empty.
const PLAN_BY_INDEX: &str = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_hashjoin = off;
                             SET enable_mergejoin = off; SET enable_bitmapscan = off; SET jit = off";

pub struct Session {
    pub connection: PgConnection,
    /// They end with the connection, since the next may be to a restored database.
    pub caches: Caches,
    is_batched: bool,
    not_waiting_since: Option<Instant>,
}

impl Session {
    /// Sets the timeouts that the connection does not have already. A held lock then shows as what
    /// it is, and Postgres ends a transaction that the worker has given up.
    pub async fn open(
        connection: Connection,
        patience: Duration,
        is_batched: bool,
    ) -> sqlx::Result<Self> {
        let mut connection = connection.detach();
        sqlx::query(
            "SELECT set_config(name, least($1 * share, 2147483647)::int::text, false)
             FROM (VALUES ('lock_timeout', 0.5), ('statement_timeout', 1), ('idle_in_transaction_session_timeout', 1)) AS wanted (name, share)
             WHERE current_setting(name) = '0'",
        )
        .bind(patience.as_secs_f64() * 1000.)
        .execute(&mut connection)
        .await?;
        if is_batched {
            connection.execute(PLAN_BY_INDEX).await?;
            connection.execute(WAIT_FOR_LOCKS).await?;
        }
        Ok(Self { connection, caches: Caches::new(), is_batched, not_waiting_since: None })
    }

    pub async fn prepare(&mut self) -> sqlx::Result<()> {
        if self.not_waiting_since.take_if(|since| since.elapsed() > NO_WAITING_FOR).is_some() {
            self.connection.execute(WAIT_FOR_LOCKS).await?;
        }
        Ok(())
    }

    /// Ends a failed transaction, and tells whether the session still works and can write.
    pub async fn recover(&mut self, met_a_lock: bool) -> bool {
        let recovering = async {
            if met_a_lock && self.is_batched && self.not_waiting_since.is_none() {
                self.not_waiting_since = Some(Instant::now());
                self.connection.execute(WAIT_FOR_NO_LOCK).await?;
            }
            sqlx::query_scalar("SELECT NOT current_setting('transaction_read_only')::bool")
                .fetch_one(&mut self.connection)
                .await
        };
        matches!(timeout(QUERY_TIMEOUT, recovering).await, Ok(Ok(true)))
    }
}
