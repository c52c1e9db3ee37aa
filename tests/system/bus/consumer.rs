//! From the broker to the inbox.

use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;
use lapin::options::BasicNackOptions;
use lapin::types::AMQPValue;
use sagabus::{EntryKind, Selection};
use serde_json::json;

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
async fn what_cannot_be_read_is_dead_lettered_with_its_bytes_intact() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.config.retry.max_attempts = 1;
    let bus = rig.start().await?.bus;
    let (mut unknown, mut misshapen) = (event(Record(0)), event(Record(0)));
    unknown["type"] = "Un\0known".into();
    misshapen["data"] = "a secret".into();
    let events = [unknown, misshapen, event(PanicWhenHeard)].map(|event| event.to_string());
    let mut bodies: Vec<&[u8]> = vec![b"", b"\xff\0", b"{"];
    bodies.extend(events.iter().map(String::as_bytes));

    let outsider = Outsider::connect(&rig).await?;
    for body in &bodies {
        outsider.send(body).await?;
    }
    outsider.send_note(Record(1)).await?;
    rig.assert_records([1]).await?;

    rig.until_count("sagabus.failed_message", 6).await?;
    let failed = bus.failed(None, None, 10).await?;
    assert_eq!(sagabus::column(&failed, |failed| failed.body.as_slice()), bodies);
    assert!(
        format!("{:?}", failed[4].error).contains("a secret"),
        "an operator sees the whole error"
    );
    let journal = bus.history(failed[4].correlation_id).await?;
    assert_eq!(journal[0].kind, EntryKind::DeadLettered);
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
    recorder.loads.until_arrivals(2).await?;

    recorder.loads.open();
    rig.until_count("sagabus.history WHERE kind = 'duplicate'", 1).await?;
    rig.assert_records([1]).await
}

#[tokio::test]
async fn a_failing_message_is_dead_lettered_until_it_is_retried_or_discarded() -> Result<()> {
    let mut rig = Rig::new().await?;
    rig.config.retry.max_attempts = 3;
    let recorder = rig.start().await?;
    let bus = &recorder.bus;
    publish(bus, &new_saga(), [1, 2, 3].map(Fragile)).await?;
    rig.until_count("sagabus.failed_message WHERE attempts = 3", 3).await?;
    assert_eq!(rig.count("sagabus.history WHERE kind = 'handled'").await?, 0);
    let groups = bus.failure_groups().await?;
    assert_eq!((groups[0].cause.as_str(), groups[0].count), ("not mended yet", 3));

    let failed = bus.failed(None, None, 10).await?;
    let second = failed.iter().find(|failed| failed.body.ends_with(br#""data":2}"#)).unwrap();
    assert_eq!(bus.discard(Selection::One(second.id)).await?, 1);
    recorder.is_mended.store(true, SeqCst);
    assert_eq!(bus.retry(Selection::Cause("not mended yet")).await?, 2);
    rig.until_count("sagabus.task", 0).await?;
    rig.assert_records([1, 3]).await
}

#[tokio::test]
async fn other_publishers_messages_are_read_as_they_come() -> Result<()> {
    let mut rig = Rig::new().await?;
    let broker = rig.broker().clone().with_decoder(|message| {
        let number = message.body.strip_prefix(b"record ").map(serde_json::from_slice::<i32>);
        Ok(number.transpose()?.map(|number| json!({"type": "Record", "data": number})))
    });
    rig.config.broker = Some(broker);
    rig.start().await?;
    let outsider = Outsider::connect(&rig).await?;
    let with_a_string_id =
        r#"{"specversion": "1.0", "id": "A-1", "source": "erp", "type": "Record", "data": 2}"#;
    let with_a_bom = format!("\u{feff}{}", event(Record(3)));
    let batch = json!([event(Record(4)), event(Record(5))]).to_string();
    for body in [
        r#"{"type": "Record", "data": 1}"#,
        with_a_string_id,
        with_a_string_id,
        &with_a_bom,
        &batch,
        "record 6",
    ] {
        outsider.send(body.as_bytes()).await?;
    }
    rig.until_count("sagabus.history WHERE kind = 'duplicate'", 1).await?;
    rig.assert_records(1..=6).await
}
