//! Events that share an AMQP message, and subscribers who must never notice.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use futures::future::try_join_all;
use lapin::types::AMQPValue;
use serde_json::Value;

use super::outsider::Outsider;
use super::recorder::Note::Forward;
use super::rig::{EVENTS_IN_OUTBOX, QUEUE, Rig, topology, until_down};

const NUMBERS: Range<i32> = 0..20;

/// Publishes [`NUMBERS`] in one batch, with the packed queue left unread.
async fn publish_packed(other_queue: &[(&str, AMQPValue)]) -> Result<(Rig, Outsider)> {
    let mut rig = Rig::new().await?;
    rig.broker().topology = topology().packed();
    let recorder = rig.start().await?;
    recorder.bus.pause(true);
    until_down(&recorder.bus, "rabbitmq consumer", "paused").await?;
    let outsider = Outsider::connect(&rig).await?;
    outsider.subscribe("outside", "Record", &[]).await?;
    outsider.subscribe("other", "Record", other_queue).await?;
    try_join_all(NUMBERS.map(|number| recorder.submit(Forward(number)))).await?;
    Ok((rig, outsider))
}

async fn assert_each_comes_singly(outsider: &Outsider) -> Result<()> {
    let mut numbers = BTreeSet::new();
    for _ in NUMBERS {
        let delivery = outsider.next("outside").await?;
        let (event, properties) =
            (serde_json::from_slice::<Value>(&delivery.data)?, delivery.properties);
        assert_eq!(properties.content_type(), &Some("application/cloudevents+json".into()));
        assert_eq!(properties.message_id(), &event["id"].as_str().map(Into::into));
        assert_eq!(properties.delivery_mode(), &Some(2), "persistent");
        numbers.extend(event["data"].as_i64());
    }
    assert_eq!(numbers, NUMBERS.map(i64::from).collect());
    Ok(())
}

#[tokio::test]
async fn an_outside_subscriber_gets_singly_what_a_service_gets_packed() -> Result<()> {
    let (rig, outsider) = publish_packed(&[]).await?;
    let pack: Vec<Value> = serde_json::from_slice(&outsider.next(QUEUE).await?.data)?;
    assert_eq!(pack.len(), NUMBERS.len());
    assert_each_comes_singly(&outsider).await?;
    rig.until_count("sagabus.outbox", 0).await
}

#[tokio::test]
async fn a_full_outside_queue_costs_no_subscriber_an_event() -> Result<()> {
    let full = [
        ("x-max-length", AMQPValue::LongInt(0)),
        ("x-overflow", AMQPValue::LongString("reject-publish".into())),
    ];
    let (rig, outsider) = publish_packed(&full).await?;
    assert_each_comes_singly(&outsider).await?;
    assert_eq!(rig.count(EVENTS_IN_OUTBOX).await?, NUMBERS.len() as i64);

    rig.servers.rabbitmq.delete_queue(&rig.name, "other").await?;
    rig.until_count("sagabus.outbox", 0).await
}
