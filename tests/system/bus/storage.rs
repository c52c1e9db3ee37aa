//! The bus's tables, as they grow and age.

use std::time::Duration;

use anyhow::Result;
use devstack::Mode;
use sagabus::Bus;
use sqlx::Executor;
use sqlx::postgres::PgPoolOptions;

use super::recorder::Note::{Call, Record};
use super::rig::{Rig, new_saga, publish, until_ready};

#[tokio::test]
async fn old_rows_expire_in_small_batches_that_wait_for_no_lock() -> Result<()> {
    let rig = Rig::new().await?;
    rig.execute(
        "INSERT INTO sagabus.journal
         SELECT gen_random_uuid(), gen_random_uuid(), at, at, 'recorder', '', '[]' FROM generate_series(0, 5000) AS number,
             LATERAL (SELECT now() - CASE number WHEN 0 THEN interval '23 hours' ELSE interval '25 hours' END) AS old (at);

         CREATE FUNCTION record_size() RETURNS trigger LANGUAGE plpgsql AS
             'BEGIN INSERT INTO recorded SELECT count(*) FROM gone; RETURN NULL; END';
         CREATE TRIGGER size AFTER DELETE ON sagabus.journal REFERENCING OLD TABLE AS gone EXECUTE FUNCTION record_size()",
    )
    .await?;
    let mut live = rig.db.begin().await?;
    live.execute("SELECT FROM sagabus.journal ORDER BY at LIMIT 1 FOR UPDATE").await?;
    rig.bus()?;
    rig.until_count("sagabus.journal", 2).await?;

    live.commit().await?;
    rig.until_count("sagabus.journal", 1).await?;
    assert_eq!(rig.count("sagabus.journal WHERE at > now() - interval '1 day'").await?, 1);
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
    let url = format!("{}&options[plan_cache_mode]=force_generic_plan", rig.database_url);
    let pool = PgPoolOptions::new().max_connections(1).connect(&url).await?;
    let bus = Bus::start(pool.clone(), rig.config.clone());
    until_ready(&bus).await?;
    publish(&bus, &new_saga(), [Record(1)]).await?;
    rig.until_count("sagabus.outbox", 0).await?;

    let fill = "INSERT INTO sagabus.outbox SELECT gen_random_uuid(), 'infinity', '', 'recorder' FROM generate_series(1, $1)";
    sqlx::query(fill).bind(WAITING).execute(&rig.db).await?;
    publish(&bus, &new_saga(), [Record(2)]).await?;
    rig.until_count("sagabus.outbox WHERE due < 'infinity'", 0).await?;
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

#[tokio::test]
async fn a_batch_reads_no_more_when_many_timers_wait() -> Result<()> {
    const WAITING: i64 = 20_000;
    let rig = Rig::new().await?;
    let recorder = rig.start().await?;
    recorder.submit(Call(1)).await?;
    rig.assert_records([1]).await?;
    // The table now looks empty to the planner, and goes on doing so.
    rig.execute("ALTER TABLE sagabus.task SET (autovacuum_enabled = false)").await?;
    rig.execute("VACUUM ANALYZE sagabus.task").await?;
    recorder.submit(Call(2)).await?;
    rig.assert_records([1, 2]).await?;

    let fill = "INSERT INTO sagabus.task (correlation_id, id, due, key, service, consumer, kind, queue, type, body)
                SELECT gen_random_uuid(), gen_random_uuid(), 'infinity', '', 'recorder', '', 'timer', 'timer', '', ''
                FROM generate_series(1, $1)";
    sqlx::query(fill).bind(WAITING).execute(&rig.db).await?;
    recorder.submit(Call(3)).await?;
    rig.assert_records([1, 2, 3]).await?;
    recorder.bus.shutdown().await;
    rig.until_count("pg_stat_user_tables WHERE relname = 'task' AND n_tup_del = 3", 1).await?;
    let read =
        "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 'task'";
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
