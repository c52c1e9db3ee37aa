//! A rogue consumer: it takes a share of each queue's messages, and puts copies back, last first.

use std::time::Duration;

use anyhow::Result;
use contracts::ServiceName;
use futures::StreamExt;
use futures::future::try_join_all;
use lapin::{Connection, ConnectionProperties};

pub async fn repeat_and_reorder(amqp_url: &str, hold: Duration) -> Result<()> {
    let connection = Connection::connect(amqp_url, ConnectionProperties::default()).await?;
    try_join_all(
        ServiceName::PARTICIPANTS.map(|service| meddle(&connection, service.into(), hold)),
    )
    .await?;
    // Nothing was acked, so closing returns the originals to their queues: a third copy.
    Ok(connection.close(200, "done".into()).await?)
}

async fn meddle(connection: &Connection, queue: &str, hold: Duration) -> Result<()> {
    let channel = connection.create_channel().await?;
    channel.confirm_select(Default::default()).await?;
    channel.basic_qos(1000, Default::default()).await?;
    let deliveries = channel
        .basic_consume(queue.into(), "".into(), Default::default(), Default::default())
        .await?;
    let taken: Vec<_> = deliveries.take_until(tokio::time::sleep(hold)).collect().await;
    for delivery in taken.iter().rev().chain(taken.iter().rev()).flatten() {
        channel
            .basic_publish(
                "".into(),
                queue.into(),
                Default::default(),
                &delivery.data,
                delivery.properties.clone(),
            )
            .await?;
    }
    channel.wait_for_confirms().await?;
    Ok(())
}
