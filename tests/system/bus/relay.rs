//! From the outbox to the broker. Each test runs with each source of rows.

use anyhow::Result;
use devstack::{Mode, Proxy};
use futures::future::try_join_all;
use sagabus::{Config, Error, MAX_EVENT_BYTES, Source};

use super::outsider::{Outsider, note_in};
use super::recorder::Note::{Forward, Record, Text};
use super::rig::{EVENTS_IN_OUTBOX, QUEUE, Rig, new_saga, publish, topology, until_down};

macro_rules! with_each_source {
    ($($test:ident,)*) => {$(
        mod $test {
            #[tokio::test]
            async fn by_handover() -> anyhow::Result<()> {
                super::$test(super::Rig::with_source(super::Source::Handover).await?).await
            }

            #[tokio::test]
            async fn by_capture() -> anyhow::Result<()> {
                super::$test(super::Rig::with_source(super::Source::Cdc).await?).await
            }
        }
    )*};
}

with_each_source! {
    a_row_that_commits_late_is_sent,
    a_failed_publish_is_tried_again,
    a_backlog_is_sent_at_start_up,
    only_the_rows_that_no_queue_took_are_kept,
    a_row_that_cannot_be_sent_is_dead_lettered,
    the_rows_of_a_dead_relay_are_sent_by_another,
}

/// Nothing here wakes the relay, either.
async fn a_row_that_commits_late_is_sent(rig: Rig) -> Result<()> {
    let bus = rig.start().await?.bus;
    let mut slow = rig.db.begin().await?;
    bus.publish(&mut slow, &Record(1), &new_saga()).await?;
    publish(&bus, &new_saga(), [Record(2)]).await?;
    rig.assert_records([2]).await?;

    slow.commit().await?;
    rig.assert_records([1, 2]).await?;
    rig.until_count("sagabus.outbox", 0).await
}

async fn a_failed_publish_is_tried_again(rig: Rig) -> Result<()> {
    let recorder = rig.start().await?;
    rig.rabbitmq.set(Mode::BlackHole);
    recorder.submit(Forward(1)).await?;
    rig.rabbitmq.set(Mode::Refuse);
    until_down(&recorder.bus, "rabbitmq publisher", "").await?;
    recorder.submit(Forward(2)).await?;
    assert!(recorder.bus.backlog().await?.outbox_age > 0.);

    rig.rabbitmq.set(Mode::Open);
    rig.assert_records([1, 2]).await?;
    rig.until_count("sagabus.outbox", 0).await?;
    assert_eq!(recorder.bus.backlog().await?.outbox_age, 0.);
    Ok(())
}

async fn a_backlog_is_sent_at_start_up(mut rig: Rig) -> Result<()> {
    // More than one sweep takes.
    let numbers = 0..1200;
    rig.broker().topology = topology().packed();
    let config = std::mem::replace(&mut rig.config, Config::new(QUEUE));
    let without_broker = rig.start().await?;
    try_join_all(numbers.clone().map(|number| without_broker.submit(Forward(number)))).await?;
    without_broker.bus.shutdown().await;

    rig.config = config;
    rig.start().await?;
    rig.assert_records(numbers).await
}

/// The broker confirms a message that it returns, and here both kinds are in flight at once.
async fn only_the_rows_that_no_queue_took_are_kept(rig: Rig) -> Result<()> {
    let recorder = rig.start().await?;
    let sagas = [new_saga(), new_saga().labelled("unheard")];
    try_join_all(
        (0..20).map(|number| recorder.submit_in(&sagas[number as usize % 2], Forward(number))),
    )
    .await?;
    rig.assert_records((0..20).step_by(2)).await?;
    rig.until_count(EVENTS_IN_OUTBOX, 10).await?;

    let outsider = Outsider::connect(&rig).await?;
    outsider.subscribe("late", "*.unheard", &[]).await?;
    assert!(matches!(note_in(&outsider.next("late").await?)?, Record(odd) if odd % 2 == 1));
    rig.until_count("sagabus.outbox", 0).await
}

async fn a_row_that_cannot_be_sent_is_dead_lettered(rig: Rig) -> Result<()> {
    let bus = rig.start().await?.bus;
    for (note, label) in
        [(Text("x".repeat(MAX_EVENT_BYTES)), String::new()), (Record(0), "x".repeat(255))]
    {
        let refused = publish(&bus, &new_saga().labelled(label), [note]).await.unwrap_err();
        assert!(matches!(refused.downcast_ref(), Some(Error::TooLong)), "{refused}");
    }

    rig.execute(
        "INSERT INTO sagabus.outbox VALUES (gen_random_uuid(), now(), 'no event', 'recorder')",
    )
    .await?;
    publish(&bus, &new_saga(), [Record(1)]).await?;
    rig.assert_records([1]).await?;
    rig.until_count("sagabus.outbox", 0).await?;
    let failed = bus.failed(None, None, 10).await?;
    assert!(matches!(&failed[..], [only] if only.body == b"no event"), "{failed:?}");
    Ok(())
}

async fn the_rows_of_a_dead_relay_are_sent_by_another(mut rig: Rig) -> Result<()> {
    let dead = rig.start().await?;
    rig.rabbitmq.set(Mode::BlackHole);
    dead.submit(Forward(1)).await?;
    rig.postgres.set(Mode::Refuse);

    rig.postgres = Proxy::start(rig.servers.postgres.port).await?;
    rig.broker().urls = vec![rig.amqp_url.clone()];
    rig.start().await?;
    rig.until_count("sagabus.outbox", 0).await?;
    // The dead consumer may hold the message until its connection ends.
    rig.rabbitmq.set(Mode::Refuse);
    rig.assert_records([1]).await
}
