//! One connection to the broker, rebuilt for as long as it takes.

use std::sync::Arc;
use std::time::Duration;

use lapin::options::{ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::tcp::OwnedTLSConfig;
use lapin::types::{AMQPValue, FieldTable};
use lapin::uri::AMQPUri;
use lapin::{Channel, Connection, ConnectionProperties, DefaultConnectionBuilder, ExchangeKind};
use tokio::time::{sleep, timeout};

use crate::config::Broker;
use crate::error::{Failure, describe};
use crate::health::CONSUMER;
use crate::store::database::Database;
use crate::topology::Topology;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Long, because each binding is a write to disk, and starting over would only add to a busy broker's
/// work. Heartbeats notice a broker that is gone.
const DECLARE_TIMEOUT: Duration = Duration::from_secs(120);
const RECONNECT_DELAY: Duration = Duration::from_millis(300);
/// Short, so that a connection which has gone silent is noticed.
const HEARTBEAT_SECONDS: u16 = 5;

pub struct Link {
    pub connection: Connection,
    pub channel: Channel,
}

/// Publishing and consuming each have a dialer of their own: a memory alarm blocks a connection that
/// publishes, and would block the acks that clear the alarm with it.
pub struct Dialer {
    db: Arc<Database>,
    pub broker: Broker,
    part: &'static str,
    next_node: usize,
}

impl Dialer {
    pub fn new(db: &Arc<Database>, broker: &Broker, part: &'static str) -> Self {
        db.health.starting(part);
        Self { db: db.clone(), broker: broker.clone(), part, next_node: 0 }
    }

    pub async fn connect(&mut self) -> Link {
        loop {
            match self.try_connect().await {
                Ok(link) => return link,
                Err(failure) => self.lost(failure).await,
            }
        }
    }

    pub async fn lost(&mut self, failure: Failure) {
        self.db.health.down(self.part, describe(&failure));
        self.next_node += 1;
        sleep(RECONNECT_DELAY).await;
    }

    async fn try_connect(&self) -> Result<Link, Failure> {
        let url = self.broker.urls.iter().cycle().nth(self.next_node).ok_or("no URL is set")?;
        // The parser's own error would quote the password.
        let mut uri: AMQPUri = url.parse().map_err(|_| "the URL is not a valid AMQP URL")?;
        uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        let name = format!("{} ({})", self.db.service(), self.part);
        let builder = DefaultConnectionBuilder::new()?
            .with_uri(uri)
            .with_properties(ConnectionProperties::default().with_connection_name(name.into()))
            .with_tls_config(OwnedTLSConfig {
                identity: None,
                cert_chain: self.broker.ca_certificate.clone(),
            });
        let connection = within(CONNECT_TIMEOUT, builder.connect()).await?;
        let channel = within(CONNECT_TIMEOUT, connection.create_channel()).await?;
        if self.broker.declare {
            // A publisher needs everyone's queues to exist, and a consumer only its own.
            let only = (self.part == CONSUMER).then(|| self.db.service());
            within(DECLARE_TIMEOUT, declare(&channel, &self.broker.topology, only)).await?;
        }
        Ok(Link { connection, channel })
    }
}

async fn declare(channel: &Channel, topology: &Topology, only: Option<&str>) -> lapin::Result<()> {
    for exchange in topology.exchanges() {
        let durable = ExchangeDeclareOptions { durable: true, ..Default::default() };
        channel
            .exchange_declare(
                exchange.as_str().into(),
                ExchangeKind::Topic,
                durable,
                FieldTable::default(),
            )
            .await?;
    }
    let mut arguments = FieldTable::default();
    arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
    // By default the broker drops a message on its 20th delivery, which an outage soon reaches.
    arguments.insert("x-delivery-limit".into(), AMQPValue::LongLongInt(-1));
    for (queue, patterns) in
        topology.queues().iter().filter(|(queue, _)| only.is_none_or(|only| only == *queue))
    {
        channel
            .queue_declare(queue.as_str().into(), QueueDeclareOptions::durable(), arguments.clone())
            .await?;
        bind(channel, topology, queue, patterns).await?;
    }
    Ok(())
}

pub async fn bind(
    channel: &Channel,
    topology: &Topology,
    queue: &str,
    patterns: &[String],
) -> lapin::Result<()> {
    for pattern in patterns {
        let (exchange, (options, arguments)) =
            (topology.subscribed_exchange().into(), Default::default());
        channel
            .queue_bind(queue.into(), exchange, pattern.as_str().into(), options, arguments)
            .await?;
    }
    Ok(())
}

pub async fn within<T>(
    limit: Duration,
    step: impl Future<Output = lapin::Result<T>>,
) -> Result<T, Failure> {
    Ok(timeout(limit, step).await.map_err(|_| format!("no answer within {limit:?}"))??)
}
