//! Servers that are down, silent or overloaded.

use std::time::Duration;

use anyhow::Result;
use devstack::{Mode, Proxy, RabbitMq};
use sagabus::SubmitError;
use sqlx::Executor;

use super::outsider::Outsider;
use super::recorder::Note::{Forward, Record};
use super::recorder::Recorder;
use super::rig::{Rig, until_down, until_ready};
use crate::harness::{scratch, servers};

/// One failed attempt would dead-letter a message.
async fn unforgiving_rig() -> Result<Rig> {
    let mut rig = Rig::new().await?;
    (rig.config.retry.max_attempts, rig.config.patience) = (1, Duration::from_secs(2));
    Ok(rig)
}

async fn postgres_fails_in_mid_transaction(mode: Mode) -> Result<()> {
    let rig = unforgiving_rig().await?;
    let recorder = rig.start().await?;
    recorder.loads.shut();
    Outsider::connect(&rig).await?.send_note(Record(1)).await?;
    recorder.loads.until_arrivals(1).await?;
    rig.postgres.set(mode);
    recorder.loads.open();
    until_down(&recorder.bus, "postgres", "").await?;
    assert!(matches!(recorder.submit(Record(2)).await, Err(SubmitError::Unavailable)));

    rig.postgres.set(Mode::Open);
    rig.assert_records([1]).await?;
    until_ready(&recorder.bus).await
}

#[tokio::test]
async fn a_database_that_is_down_uses_no_attempts() -> Result<()> {
    postgres_fails_in_mid_transaction(Mode::Refuse).await
}

#[tokio::test]
async fn a_database_that_is_silent_uses_no_attempts() -> Result<()> {
    postgres_fails_in_mid_transaction(Mode::BlackHole).await
}

#[tokio::test]
async fn a_table_that_is_locked_uses_no_attempts() -> Result<()> {
    let rig = unforgiving_rig().await?;
    let recorder = rig.start().await?;
    let mut migration = rig.db.begin().await?;
    migration.execute("LOCK recorded IN SHARE MODE").await?;
    Outsider::connect(&rig).await?.send_note(Record(1)).await?;
    rig.until_count("sagabus.task WHERE cause LIKE '%lock timeout%' AND attempts = 0", 1).await?;

    migration.commit().await?;
    rig.assert_records([1]).await?;
    until_ready(&recorder.bus).await
}

#[tokio::test]
async fn the_broker_is_tried_without_limit_and_node_by_node() -> Result<()> {
    let mut rig = Rig::new().await?;
    let dead = Proxy::start(rig.servers.rabbitmq.port).await?;
    dead.set(Mode::Refuse);
    // One more than lapin's own recovery would try.
    let mut urls = vec![dead.reroute(&rig.amqp_url); 17];
    urls.push(rig.amqp_url.clone());
    rig.broker().urls = urls;
    rig.start().await?.submit(Forward(1)).await?;
    rig.assert_records([1]).await
}

#[tokio::test]
async fn a_broker_that_restarts_empty_is_declared_and_consumed_again() -> Result<()> {
    let (servers, dir) = (servers().await?, scratch()?);
    let broker = RabbitMq::start(&servers.tools, dir.path()).await?;
    let rig = Rig::on(&servers.postgres, &broker).await?;
    let recorder = rig.start().await?;
    broker.wipe().await?;
    until_down(&recorder.bus, "rabbitmq consumer", "").await?;
    recorder.submit(Forward(1)).await?;

    broker.virtual_host(&rig.name).await?;
    rig.assert_records([1]).await?;
    until_ready(&recorder.bus).await
}

#[tokio::test]
async fn a_memory_alarm_blocks_publishing_but_not_acks() -> Result<()> {
    let (servers, dir) = (servers().await?, scratch()?);
    let broker = RabbitMq::start(&servers.tools, dir.path()).await?;
    let mut rig = Rig::on(&servers.postgres, &broker).await?;
    // The prefetch is then 32, so the last messages come only if the first are acked.
    rig.config.max_batch = 1;
    let bus = rig.bus()?;
    until_ready(&bus).await?;
    let outsider = Outsider::connect(&rig).await?;
    for number in 1..=40 {
        outsider.send_note(Record(number)).await?;
    }

    broker.set_memory_alarm(true).await?;
    bus.pause(true);
    let recorder = Recorder::serve(bus);
    recorder.submit(Forward(0)).await?;
    until_down(&recorder.bus, "rabbitmq publisher", "alarm").await?;
    recorder.bus.pause(false);
    rig.until_count("recorded WHERE number > 0", 40).await?;

    broker.set_memory_alarm(false).await?;
    rig.assert_records(0..=40).await?;
    until_ready(&recorder.bus).await
}
