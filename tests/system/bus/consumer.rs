//! From the broker to the inbox.

use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;
use lapin::options::BasicNackOptions;
use lapin::types::AMQPValue;
use sagabus::{EntryKind, Selection};

use super::outsider::{Outsider, event};
use super::recorder::Note::{Fragile, PanicWhenHeard, Record};
use super::recorder::Recorder;
use super::rig::{QUEUE, Rig, new_saga, publish, until_ready};

#[tokio::test]
async fn the_broker_drops_nothing_however_often_it_redelivers() -> Result<()> {
    let rig = Rig::new().await?;
    let bus = rig.bus()?;
    until_ready(&bus).await?;
    let outsider = Outsider::connect(&rig).await?;
    let quorum = ("x-queue-type", AMQPValue::LongString("quorum".into()));
    outsider.subscribe("default", "*", &[quorum]).await?;
    outsider.send_note(Record(1)).await?;

    for queue in [QUEUE, "default"] {
        for _ in 0..21 {
            let requeue = BasicNackOptions { requeue: true, ..Default::default() };
            outsider.next(queue).await?.nack(requeue).await?;
        }
    }
    assert!(outsider.poll("default").await?.is_none(), "by default the broker gives up");
    Recorder::serve(bus);
    rig.assert_records([1]).await
}

#[tokio::test]
async fn what_cannot_be_read_is_parked_with_its_bytes_intact() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.config.max_attempts = 1;
    let bus = rig.start().await?.bus;
    let (mut unknown, mut misshapen) = (event(Record(0)), event(Record(0)));
    unknown["type"] = "Un\0known".into();
    misshapen["data"] = "a secret".into();
    let events = [unknown, misshapen, event(PanicWhenHeard)].map(|event| event.to_string());
    let mut bodies: Vec<&[u8]> = vec![b"", b"\xff\0", b"{}"];
    bodies.extend(events.iter().map(String::as_bytes));

    let outsider = Outsider::connect(&rig).await?;
    for body in &bodies {
        outsider.send(body).await?;
    }
    outsider.send_note(Record(1)).await?;
    rig.assert_records([1]).await?;

    let failed = bus.failed(None, None, 10).await?;
    assert_eq!(sagabus::column(&failed, |failed| failed.body.as_slice()), bodies);
    assert!(failed[4].error.contains("a secret"), "an operator sees the whole error");
    let journal = bus.journal(failed[4].correlation_id).await?;
    assert_eq!(journal[0].kind, EntryKind::Parked);
    assert!(!format!("{journal:?}").contains("a secret"), "{journal:?}");
    Ok(())
}

#[tokio::test]
async fn of_two_copies_handled_at_once_only_one_takes_effect() -> Result<()> {
    let mut rig = Rig::new().await?;
    (rig.config.workers, rig.config.max_batch) = (2, 1);
    let recorder = rig.start().await?;
    recorder.loads.shut();
    let (outsider, copy) = (Outsider::connect(&rig).await?, event(Record(1)).to_string());
    outsider.send(copy.as_bytes()).await?;
    outsider.send(copy.as_bytes()).await?;
    rig.until_count(
        "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'",
        1,
    )
    .await?;

    recorder.loads.open();
    rig.until_count("sagabus.journal WHERE kind = 'duplicate'", 1).await?;
    rig.assert_records([1]).await
}

#[tokio::test]
async fn a_failing_message_is_parked_until_it_is_retried_or_discarded() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.config.max_attempts = 3;
    let recorder = rig.start().await?;
    let bus = &recorder.bus;
    publish(bus, &new_saga(), [1, 2, 3].map(Fragile)).await?;
    rig.until_count("sagabus.failed_message WHERE attempts = 3", 3).await?;
    assert_eq!(rig.count("sagabus.inbox").await?, 0);
    let groups = bus.failure_groups().await?;
    assert_eq!((groups[0].cause.as_str(), groups[0].count), ("not mended yet", 3));

    let failed = bus.failed(None, None, 10).await?;
    let second = failed.iter().find(|failed| failed.body.ends_with(br#""data":2}"#)).unwrap();
    assert_eq!(bus.discard(Selection::One(second.id)).await?, 1);
    recorder.is_mended.store(true, SeqCst);
    assert_eq!(bus.retry(Selection::Cause("not mended yet")).await?, 2);
    rig.until_count("sagabus.promise", 0).await?;
    rig.assert_records([1, 3]).await
}
