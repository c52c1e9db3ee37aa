use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use crate::decode::{Decoder, Incoming};
use crate::error::Failure;
use crate::retry::RetryPolicy;
use crate::topology::Topology;

/// How a [`Bus`](crate::Bus) is set up. Start from [`Config::new`] and change fields as needed.
#[derive(Clone)]
#[non_exhaustive]
pub struct Config {
    /// The service's name: the `source` of its events, its queue, and the owner of its rows.
    pub name: String,
    /// Without a broker the bus still serves requests, timers and calls.
    pub broker: Option<Broker>,
    /// Where the relay gets new outbox rows.
    pub source: Source,
    /// The most inputs that a saga or a [`Service`](crate::Service) takes in one transaction. Default 1,000.
    pub max_batch: usize,
    /// How many transactions each of them runs at once, each on a connection that does not count
    /// against the pool's limit. Default 1, which makes the largest batches.
    pub workers: usize,
    /// The same for [`Handler`](crate::Handler)s and each [`Action`](crate::Action). Default 4, so that
    /// one slow message does not hold up the rest.
    pub handlers: usize,
    /// For each type of message, timer and call that has no policy [of its own](Self::with_retry).
    pub retry: RetryPolicy,
    /// For each type of call that has no limit [of its own](Self::with_call_limit).
    pub call_limit: CallLimit,
    /// How long a handler or a batch may take. An input that runs out of it twice in a row has
    /// failed an attempt. Default 10 s.
    pub patience: Duration,
    /// How long duplicates are recognised, and how long a history outlives its saga. Default 24 hours.
    pub retention: Duration,
    /// The names of JSON fields whose values stay out of histories and the admin pages.
    pub secret_fields: Vec<String>,
    retries: BTreeMap<String, RetryPolicy>,
    call_limits: BTreeMap<String, CallLimit>,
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
            retry: RetryPolicy::default(),
            call_limit: CallLimit::concurrency(64),
            patience: Duration::from_secs(10),
            retention: Duration::from_secs(24 * 60 * 60),
            secret_fields: Vec::new(),
            retries: BTreeMap::new(),
            call_limits: BTreeMap::new(),
        }
    }

    /// Publishes to, and consumes from, this broker.
    pub fn with_broker(self, broker: Broker) -> Self {
        Self { broker: Some(broker), ..self }
    }

    /// Sets the retry policy of one type of message, timer or call.
    pub fn with_retry(mut self, r#type: impl Into<String>, policy: RetryPolicy) -> Self {
        self.retries.insert(r#type.into(), policy);
        self
    }

    /// Sets the limits of one type of call.
    pub fn with_call_limit(mut self, r#type: impl Into<String>, limit: CallLimit) -> Self {
        self.call_limits.insert(r#type.into(), limit);
        self
    }

    pub(crate) fn retry_of(&self, name: &str) -> RetryPolicy {
        self.retries.get(name).copied().unwrap_or(self.retry)
    }

    pub(crate) fn call_limit_of(&self, name: &str) -> CallLimit {
        self.call_limits.get(name).copied().unwrap_or(self.call_limit)
    }

    /// The broker, if this service has a queue on it.
    pub(crate) fn broker_with_queue(&self) -> Option<&Broker> {
        self.broker.as_ref().filter(|broker| broker.topology.queues().contains_key(&self.name))
    }
}

/// How hard one replica may press on the outside world with one type of call. Calls past the limit
/// stay in the database, where they can still be cancelled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CallLimit {
    pub(crate) concurrency: usize,
    pub(crate) per_second: Option<NonZeroU32>,
}

impl CallLimit {
    /// Up to this many at once. The default is 64.
    pub const fn concurrency(concurrency: usize) -> Self {
        Self { concurrency, per_second: None }
    }

    /// And up to this many started each second. 0, the default, is no limit.
    pub const fn per_second(self, rate: u32) -> Self {
        Self { per_second: NonZeroU32::new(rate), ..self }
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
    pub(crate) decoder: Option<Decoder>,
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
            decoder: None,
        }
    }

    /// Reads other publishers' formats. The function sees each delivery first. It returns
    /// `{"type": …, "data": …}`, with an `"id"` and a `"correlationid"` if it has them, or `None` to
    /// leave the delivery to the bus.
    pub fn with_decoder(
        self,
        decoder: impl Fn(&Incoming) -> Result<Option<serde_json::Value>, Failure>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self { decoder: Some(Arc::new(decoder)), ..self }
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
