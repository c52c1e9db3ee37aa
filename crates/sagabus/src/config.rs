use std::time::Duration;

use crate::Topology;

/// How a [`Bus`](crate::Bus) is set up. Start from [`Config::new`] and change fields as needed.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// The service's name: the `source` of its events, and the queue that it reads.
    pub name: String,
    /// Without a broker the bus still serves requests and promises.
    pub broker: Option<Broker>,
    /// Where the relay gets new outbox rows.
    pub source: Source,
    /// The most inputs that a [`Service`](crate::Service) takes in one transaction. Default 1,000.
    pub max_batch: usize,
    /// How many transactions a [`Service`](crate::Service) runs at once, each on a connection that
    /// does not count against the pool's limit. Default 1, which makes the largest batches.
    pub workers: usize,
    /// The same for a plain [`Handler`](crate::Handler). Default 4, so that one slow message does
    /// not hold up the rest.
    pub handlers: usize,
    /// How often an input may fail before it is parked. Default 5.
    pub max_attempts: u16,
    /// How long a handler or a batch may take, and how long BEGIN and COMMIT may. An input that
    /// runs out of it twice in a row has failed an attempt. Default 10 s.
    pub patience: Duration,
    /// How long duplicates and the journal are remembered. Default 24 hours.
    pub retention: Duration,
}

impl Config {
    /// The defaults, with no broker.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            broker: None,
            source: Source::Handover,
            max_batch: 1000,
            workers: 1,
            handlers: 4,
            max_attempts: 5,
            patience: Duration::from_secs(10),
            retention: Duration::from_secs(24 * 60 * 60),
        }
    }

    /// Publishes to, and consumes from, this broker.
    pub fn with_broker(self, broker: Broker) -> Self {
        Self { broker: Some(broker), ..self }
    }
}

/// Where RabbitMQ is, and what is on it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Broker {
    /// The `amqp://` or `amqps://` URL of each node. They are tried in turn.
    pub urls: Vec<String>,
    /// Exchanges, queues and bindings.
    pub topology: Topology,
    /// Whether to declare the topology on each connection. Turn it off for a restricted account.
    pub declare: bool,
    /// Whether to delete the service's queue, with its messages, and declare it again when it will not
    /// answer a consumer though the broker does. RabbitMQ can leave a quorum queue so for good, if it is
    /// killed within a second of the declaration. Off by default: only for protocols that survive loss.
    pub replace_dead_queue: bool,
    /// A private CA to trust for `amqps://`, as PEM.
    pub ca_certificate: Option<String>,
}

impl Broker {
    /// One node, on which the bus declares the topology.
    pub fn new(url: impl Into<String>, topology: Topology) -> Self {
        Self {
            urls: vec![url.into()],
            topology,
            declare: true,
            replace_dead_queue: false,
            ca_certificate: None,
        }
    }
}

/// How new outbox rows reach the relay. With either, a sweep of the table finds what was missed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// In memory, straight after the commit.
    Handover,
    /// From the write-ahead log, by logical replication. It needs `wal_level = logical`, and a pool
    /// that connects straight to Postgres in a role with `REPLICATION`.
    #[cfg(feature = "cdc")]
    Cdc,
}
