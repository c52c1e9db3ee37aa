use std::collections::BTreeMap;

use lapin::options::{ExchangeDeclareOptions, QueueBindOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{Channel, ExchangeKind};
use serde_json::{Value, json};

/// One topic exchange, and a quorum queue for each subscriber.
///
/// Give every service the whole topology. Each declares it before it publishes, so a message cannot
/// be lost to a subscriber that has not started yet.
///
/// ```
/// let topology = sagabus::Topology::new("shop").subscribe("mailer", "OrderConfirmed.#");
/// assert_eq!(topology.definitions("/")["queues"][0]["name"], "mailer");
/// ```
#[derive(Clone, Debug)]
pub struct Topology {
    exchange: String,
    packed_exchange: Option<String>,
    queues: BTreeMap<String, Vec<String>>,
}

impl Topology {
    /// An exchange with no subscribers yet.
    pub fn new(exchange: impl Into<String>) -> Self {
        Self { exchange: exchange.into(), packed_exchange: None, queues: BTreeMap::new() }
    }

    /// Binds a service's queue to a topic pattern. Routing keys are `<type>` or `<type>.<label>`.
    pub fn subscribe(mut self, service: impl Into<String>, pattern: impl Into<String>) -> Self {
        self.queues.entry(service.into()).or_default().push(pattern.into());
        self
    }

    /// Lets events that wait for the same route share an AMQP message, which is much faster.
    ///
    /// The queues of this topology then bind to `<exchange>.packed`, and every route needs one of
    /// them. Anyone else who binds to `<exchange>` still gets one event in each message.
    pub fn packed(self) -> Self {
        Self { packed_exchange: Some(format!("{}.packed", self.exchange)), ..self }
    }

    /// The topology in RabbitMQ's definitions format, for `rabbitmqctl import_definitions`.
    pub fn definitions(&self, vhost: &str) -> Value {
        let exchange = |name| json!({"vhost": vhost, "name": name, "type": "topic", "durable": true, "auto_delete": false, "arguments": {}});
        let queue = |name| {
            let arguments = json!({"x-queue-type": "quorum", "x-delivery-limit": -1});
            json!({"vhost": vhost, "name": name, "durable": true, "auto_delete": false, "arguments": arguments})
        };
        let binding = |(queue, pattern)| {
            json!({"vhost": vhost, "source": self.subscribed_exchange(), "destination": queue,
                   "destination_type": "queue", "routing_key": pattern, "arguments": {}})
        };
        json!({
            "exchanges": self.exchanges().map(exchange).collect::<Value>(),
            "queues": self.queues.keys().map(queue).collect::<Value>(),
            "bindings": self.bindings().map(binding).collect::<Value>(),
        })
    }

    pub(crate) fn exchange(&self) -> &str {
        &self.exchange
    }

    /// The exchange that this topology's own queues are bound to.
    pub(crate) fn subscribed_exchange(&self) -> &str {
        self.packed_exchange.as_ref().unwrap_or(&self.exchange)
    }

    pub(crate) fn is_packed(&self) -> bool {
        self.packed_exchange.is_some()
    }

    pub(crate) fn has_queue(&self, service: &str) -> bool {
        self.queues.contains_key(service)
    }

    fn exchanges(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.exchange).chain(&self.packed_exchange)
    }

    fn bindings(&self) -> impl Iterator<Item = (&String, &String)> {
        self.queues
            .iter()
            .flat_map(|(queue, patterns)| patterns.iter().map(move |pattern| (queue, pattern)))
    }

    pub(crate) async fn declare(&self, channel: &Channel, only: Option<&str>) -> lapin::Result<()> {
        for exchange in self.exchanges() {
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
            self.queues.iter().filter(|(queue, _)| only.is_none_or(|only| only == *queue))
        {
            channel
                .queue_declare(
                    queue.as_str().into(),
                    QueueDeclareOptions::durable(),
                    arguments.clone(),
                )
                .await?;
            for pattern in patterns {
                let (queue, exchange) = (queue.as_str().into(), self.subscribed_exchange().into());
                let options = QueueBindOptions::default();
                channel
                    .queue_bind(
                        queue,
                        exchange,
                        pattern.as_str().into(),
                        options,
                        FieldTable::default(),
                    )
                    .await?;
            }
        }
        Ok(())
    }
}
