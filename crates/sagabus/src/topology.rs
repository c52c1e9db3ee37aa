use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::message::{MessageTypes, Payload};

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

    /// Binds a service's queue to each variant of a message enum, under any label.
    pub fn subscribe_to<M: Payload>(mut self, service: impl Into<String>) -> Self {
        self.queues.entry(service.into()).or_default().extend(MessageTypes::of::<M>().patterns());
        self
    }

    /// Adds a queue that its own service binds, to each type that its handlers and sagas take.
    ///
    /// Until that service has started once, nothing is routed to it.
    pub fn queue(mut self, service: impl Into<String>) -> Self {
        self.queues.entry(service.into()).or_default();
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

    /// Each queue, with its patterns. One that has none is bound by its own service.
    pub(crate) fn queues(&self) -> &BTreeMap<String, Vec<String>> {
        &self.queues
    }

    /// Whether the broker would put a message with this routing key in the service's queue, if its type is taken there.
    pub(crate) fn routes(&self, key: &str, service: &str) -> bool {
        let words = |text: &'_ str| Vec::from_iter(text.split('.').map(str::to_owned));
        let is_bound = |patterns: &Vec<String>| {
            patterns.is_empty()
                || patterns.iter().any(|pattern| matches(&words(pattern), &words(key)))
        };
        self.queues.get(service).is_some_and(is_bound)
    }

    pub(crate) fn exchanges(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.exchange).chain(&self.packed_exchange)
    }

    fn bindings(&self) -> impl Iterator<Item = (&String, &String)> {
        self.queues
            .iter()
            .flat_map(|(queue, patterns)| patterns.iter().map(move |pattern| (queue, pattern)))
    }
}

/// In a topic pattern, `*` stands for one word, and `#` for any number.
fn matches(pattern: &[String], key: &[String]) -> bool {
    match (pattern.split_first(), key.split_first()) {
        (Some((first, rest)), _) if first == "#" => {
            (0..=key.len()).any(|skipped| matches(rest, &key[skipped..]))
        }
        (Some((first, rest)), Some((word, words))) => {
            (first == "*" || first == word) && matches(rest, words)
        }
        (first, word) => first.is_none() && word.is_none(),
    }
}
