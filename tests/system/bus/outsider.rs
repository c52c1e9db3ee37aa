//! Someone else's AMQP client.

use anyhow::{Result, ensure};
use lab::eventually;
use lapin::message::Delivery;
use lapin::options::{BasicGetOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, Connection};
use serde_json::{Value, json};
use uuid::Uuid;

use super::recorder::Note;
use super::rig::{EXCHANGE, Rig};
use crate::harness::PATIENCE;

pub struct Outsider {
    channel: Channel,
    _connection: Connection,
}

/// A note in the least envelope that the bus accepts.
pub fn event(note: Note) -> Value {
    let mut event = json!(note);
    event["specversion"] = "1.0".into();
    event["source"] = "outsider".into();
    event["id"] = json!(Uuid::new_v4());
    event
}

pub fn note_in(delivery: &Delivery) -> Result<Note> {
    Ok(serde_json::from_slice(&delivery.data)?)
}

impl Outsider {
    pub async fn connect(rig: &Rig) -> Result<Self> {
        let connection = Connection::connect(&rig.amqp_url, Default::default()).await?;
        let channel = connection.create_channel().await?;
        channel.confirm_select(Default::default()).await?;
        Ok(Self { channel, _connection: connection })
    }

    pub async fn subscribe(
        &self,
        queue: &str,
        pattern: &str,
        arguments: &[(&str, AMQPValue)],
    ) -> Result<()> {
        let mut table = FieldTable::default();
        for (name, value) in arguments {
            table.insert((*name).into(), value.clone());
        }
        self.channel.queue_declare(queue.into(), QueueDeclareOptions::durable(), table).await?;
        let (options, arguments) = Default::default();
        Ok(self
            .channel
            .queue_bind(queue.into(), EXCHANGE.into(), pattern.into(), options, arguments)
            .await?)
    }

    pub async fn send(&self, body: &[u8]) -> Result<()> {
        let (options, properties) = Default::default();
        let confirm =
            self.channel.basic_publish(EXCHANGE.into(), "Note".into(), options, body, properties);
        ensure!(confirm.await?.await?.is_ack());
        Ok(())
    }

    pub async fn send_note(&self, note: Note) -> Result<()> {
        self.send(event(note).to_string().as_bytes()).await
    }

    /// The next message, unacked, if there is one now.
    pub async fn poll(&self, queue: &str) -> Result<Option<Delivery>> {
        let message = self.channel.basic_get(queue.into(), BasicGetOptions::default()).await?;
        Ok(message.map(|message| message.delivery))
    }

    pub async fn next(&self, queue: &str) -> Result<Delivery> {
        eventually(PATIENCE, || self.poll(queue)).await
    }
}
