//! The bus's tables, as they grow and age.

use std::time::Duration;

use anyhow::Result;
use devstack::Mode;
use sqlx::Executor;
use sqlx::postgres::PgPoolOptions;

use super::recorder::Note::Record;
use super::recorder::Recorder;
use super::rig::{Rig, new_saga, publish};

#[tokio::test]
async fn old_rows_expire_in_small_batches_that_wait_for_no_lock() -> Result<()> {
    let rig = Rig::new().await?;
    rig.execute(
        "INSERT INTO sagabus.inbox SELECT gen_random_uuid(), gen_random_uuid(), now() - interval '25 hours'
         FROM generate_series(1, 5000);
         INSERT INTO sagabus.inbox VALUES (gen_random_uuid(), gen_random_uuid(), now() - interval '23 hours');
         INSERT INTO sagabus.journal SELECT correlation_id, message_id, NULL, at, 'sent', '' FROM sagabus.inbox;

         CREATE FUNCTION record_size() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN INSERT INTO recorded SELECT count(*) FROM gone; RETURN NULL; END';
         CREATE TRIGGER size AFTER DELETE ON sagabus.inbox REFERENCING OLD TABLE AS gone EXECUTE FUNCTION record_size();
         CREATE TRIGGER size AFTER DELETE ON sagabus.journal REFERENCING OLD TABLE AS gone EXECUTE FUNCTION record_size()",
    )
    .await?;
    let mut live = rig.db.begin().await?;
    live.execute("SELECT FROM sagabus.inbox ORDER BY at LIMIT 1 FOR UPDATE").await?;
    rig.bus()?;
    rig.until_count("sagabus.inbox", 2).await?;

    live.commit().await?;
    for table in ["sagabus.inbox", "sagabus.journal"] {
        rig.until_count(table, 1).await?;
        assert_eq!(rig.count(&format!("{table} WHERE at > now() - interval '1 day'")).await?, 1);
    }
    assert_eq!(rig.recorded().await?.last(), Some(&2000));
    Ok(())
}

#[tokio::test]
async fn the_relay_reads_no_more_when_many_rows_wait() -> Result<()> {
    const WAITING: i64 = 50_000;
    let rig = Rig::new().await?;
    // A plan that is made now, and kept, reads the whole table.
    rig.execute("ALTER TABLE sagabus.outbox SET (autovacuum_enabled = false)").await?;
    rig.execute("VACUUM ANALYZE sagabus.outbox").await?;
    let pool = PgPoolOptions::new().max_connections(1).connect(&rig.database_url).await?;
    pool.execute("SET plan_cache_mode = force_generic_plan").await?;
    let bus = Recorder::serve(sagabus::Bus::start(pool.clone(), rig.config.clone())).bus;
    publish(&bus, &new_saga(), [Record(1)]).await?;
    rig.until_count("sagabus.outbox", 0).await?;

    let fill = "INSERT INTO sagabus.outbox SELECT gen_random_uuid(), 'infinity', '' FROM generate_series(1, $1)";
    sqlx::query(fill).bind(WAITING).execute(&rig.db).await?;
    publish(&bus, &new_saga(), [Record(2)]).await?;
    rig.assert_records([1, 2]).await?;
    bus.backlog().await?;
    bus.shutdown().await;
    // A connection reports its statistics when it closes.
    pool.close().await;
    rig.until_count("pg_stat_user_tables WHERE relname = 'outbox' AND n_tup_del = 2", 1).await?;
    let read =
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'outbox'";
    let read: i64 = sqlx::query_scalar(read).fetch_one(&rig.db).await?;
    assert!(read < WAITING / 10, "{read} rows were read");
    Ok(())
}

/// The bus puts timeouts on queries that use the caller's pool, so it relies on this of sqlx.
#[tokio::test]
async fn a_cancelled_begin_leaves_no_transaction_in_the_pool() -> Result<()> {
    let rig = Rig::new().await?;
    let options = PgPoolOptions::new().max_connections(1).test_before_acquire(false);
    let pool = options.connect(&rig.postgres.reroute(&rig.database_url)).await?;
    rig.postgres.set(Mode::Delay(Duration::from_millis(200)));
    assert!(tokio::time::timeout(Duration::from_millis(100), pool.begin()).await.is_err());

    rig.postgres.set(Mode::Open);
    pool.execute("INSERT INTO recorded VALUES (1)").await?;
    assert_eq!(rig.recorded().await?, [1]);
    Ok(())
}
