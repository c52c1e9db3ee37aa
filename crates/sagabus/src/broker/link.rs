//! One connection to the broker, rebuilt for as long as it takes.

use std::time::Duration;

use lapin::tcp::OwnedTLSConfig;
use lapin::uri::AMQPUri;
use lapin::{Channel, Connection, ConnectionProperties, DefaultConnectionBuilder};
use tokio::time::{sleep, timeout};

use crate::error::describe;
use crate::{Broker, Bus, Failure};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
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
    bus: Bus,
    pub broker: Broker,
    part: &'static str,
    next_node: usize,
}

impl Dialer {
    pub fn new(bus: &Bus, broker: &Broker, part: &'static str) -> Self {
        bus.health().starting(part);
        Self { bus: bus.clone(), broker: broker.clone(), part, next_node: 0 }
    }

    pub async fn connect(&mut self) -> Link {
        loop {
            match timeout(CONNECT_TIMEOUT, self.try_connect()).await {
                Ok(Ok(link)) => return link,
                Ok(Err(failure)) => self.lost(failure).await,
                Err(_) => self.lost(format!("no answer within {CONNECT_TIMEOUT:?}").into()).await,
            }
        }
    }

    pub async fn lost(&mut self, failure: Failure) {
        self.bus.health().down(self.part, describe(&failure));
        self.next_node += 1;
        sleep(RECONNECT_DELAY).await;
    }

    async fn try_connect(&self) -> Result<Link, Failure> {
        let url = self.broker.urls.iter().cycle().nth(self.next_node).ok_or("no URL is set")?;
        // The parser's own error would quote the password.
        let mut uri: AMQPUri = url.parse().map_err(|_| "the URL is not a valid AMQP URL")?;
        uri.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        let name = format!("{} ({})", self.bus.name(), self.part);
        let connection = DefaultConnectionBuilder::new()?
            .with_uri(uri)
            .with_properties(ConnectionProperties::default().with_connection_name(name.into()))
            .with_tls_config(OwnedTLSConfig {
                identity: None,
                cert_chain: self.broker.ca_certificate.clone(),
            })
            .connect()
            .await?;
        let channel = connection.create_channel().await?;
        if self.broker.declare {
            self.broker.topology.declare(&channel).await?;
        }
        Ok(Link { connection, channel })
    }
}
