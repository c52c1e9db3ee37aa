//! What only change data capture can get wrong.

use anyhow::Result;
use contracts::api::Status;
use contracts::{ServiceName, Style};
use devstack::Mode;
use futures::future::try_join_all;
use sagabus::Source;

use super::outsider::event;
use super::recorder::Note::{Forward, Record};
use super::rig::{Rig, until_down, until_ready};
use crate::harness::{Site, one};

const SLOTS: &str = "pg_replication_slots WHERE database = current_database()";

/// The sweep leaves this row alone, so only the stream can send it.
async fn insert_for_the_stream(rig: &Rig, number: i32) -> Result<()> {
    let insert = sqlx::query(
        "INSERT INTO sagabus.outbox VALUES (($1::json->>'id')::uuid, 'infinity', $1, 'recorder')",
    );
    insert.bind(event(Record(number)).to_string()).execute(&rig.db).await?;
    Ok(())
}

#[tokio::test]
async fn replicas_share_one_slot_and_take_it_over() -> Result<()> {
    let rig = Rig::with_source(Source::Cdc).await?;
    let first = rig.start().await?;
    let second = rig.start().await?;
    insert_for_the_stream(&rig, 1).await?;
    rig.assert_records([1]).await?;
    let holder = format!("SELECT active_pid FROM {SLOTS}");
    let holders: Vec<i32> =
        sqlx::query_scalar(sqlx::AssertSqlSafe(holder)).fetch_all(&rig.db).await?;
    assert_eq!(holders.len(), 1);

    first.bus.shutdown().await;
    rig.until_count(
        &format!("{SLOTS} AND active_pid <> {} AND confirmed_flush_lsn IS NOT NULL", holders[0]),
        1,
    )
    .await?;
    insert_for_the_stream(&rig, 2).await?;
    rig.assert_records([1, 2]).await?;

    second.bus.shutdown().await;
    rig.until_count(SLOTS, 0).await
}

#[tokio::test]
async fn a_slot_moves_on_while_idle_and_while_the_broker_is_down() -> Result<()> {
    let rig = Rig::with_source(Source::Cdc).await?;
    let recorder = rig.start().await?;
    let caught_up = async || {
        let end: String =
            sqlx::query_scalar("SELECT pg_current_wal_lsn()::text").fetch_one(&rig.db).await?;
        rig.until_count(&format!("{SLOTS} AND confirmed_flush_lsn >= '{end}'"), 1).await
    };
    // This writes to the log, and nothing to the stream.
    rig.execute("INSERT INTO recorded VALUES (0)").await?;
    caught_up().await?;

    rig.rabbitmq.set(Mode::Refuse);
    recorder.submit(Forward(1)).await?;
    caught_up().await
}

#[tokio::test]
async fn a_lost_slot_loses_no_message() -> Result<()> {
    let rig = Rig::with_source(Source::Cdc).await?;
    let recorder = rig.start().await?;
    let admin = sqlx::PgPool::connect(&rig.servers.postgres.admin_url()).await?;
    let as_admin = |sql: String| sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&admin);
    as_admin(format!("ALTER ROLE {} NOREPLICATION", rig.name)).await?;
    rig.execute("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE database = current_database()").await?;
    until_down(&recorder.bus, "change data capture", "").await?;
    recorder.submit(Forward(1)).await?;
    rig.assert_records([1]).await?;
    assert_eq!(rig.count(SLOTS).await?, 0);

    as_admin(format!("ALTER ROLE {} REPLICATION", rig.name)).await?;
    until_ready(&recorder.bus).await?;
    insert_for_the_stream(&rig, 2).await?;
    rig.assert_records([1, 2]).await
}

#[tokio::test]
async fn the_shop_runs_on_change_data_capture() -> Result<()> {
    let shop = Site::new().await?.set("SAGASHOP_RELAY", "cdc").start().await?;
    let mut order = shop.database(ServiceName::Order).await?;
    let slots = sqlx::query_scalar(sqlx::AssertSqlSafe(format!("SELECT count(*) FROM {SLOTS}")));
    let slots: i64 = slots.fetch_one(&mut order).await?;
    assert_eq!(slots, 1);

    let sku = shop.product(3).await?;
    let orders = Style::SAGAS.map(|style| one(&sku, "pm_card_visa", style));
    for order in try_join_all(orders.iter().map(|order| shop.buy(order))).await? {
        assert_eq!(order.status, Status::Confirmed);
    }
    shop.assert_sound().await
}
