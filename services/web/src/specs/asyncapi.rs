//! AsyncAPI 3, from [`Message`] and the table of subscriptions.

use std::collections::{BTreeMap, BTreeSet};

use contracts::{EXCHANGE, Message, ServiceName, Subscription, subscriptions};
use serde_json::{Map, Value, json};
use strum::IntoEnumIterator;
use utoipa::{PartialSchema, ToSchema};

pub fn document() -> Value {
    let mut schemas = Vec::new();
    Message::schemas(&mut schemas);
    let (mut messages, mut channels, mut operations) = (Map::new(), Map::new(), Map::new());

    for variant in json!(Message::schema())["oneOf"].as_array().into_iter().flatten() {
        let name = variant["properties"]["type"]["enum"][0].as_str().unwrap_or_default();
        messages.insert(name.to_owned(), message(name, variant));
        channels.insert(name.to_owned(), topic(name));
        operations.insert(format!("send{name}"), operation("send", name));
    }
    for service in ServiceName::iter() {
        let heard: Vec<_> = subscriptions().filter(|row| row.service == service).collect();
        if !heard.is_empty() {
            channels.insert(service.to_string(), queue(service, &heard));
            operations.insert(format!("{service}Receives"), operation("receive", service.into()));
        }
    }
    json!({
        "asyncapi": "3.0.0",
        "info": {
            "title": "Sagashop",
            "version": env!("CARGO_PKG_VERSION"),
            "description": format!(
                "To subscribe, bind a queue of your own to the topic exchange `{EXCHANGE}`. Each AMQP \
                 message is one CloudEvent. It comes at least once and in any order; `id` tells repeats."
            ),
        },
        "defaultContentType": "application/cloudevents+json",
        "channels": channels,
        "operations": operations,
        "components": {"messages": messages, "schemas": BTreeMap::from_iter(schemas)},
    })
}

fn message(name: &str, variant: &Value) -> Value {
    let id = |about| json!({"type": "string", "format": "uuid", "description": about});
    json!({
        "name": name,
        "summary": variant["description"],
        "correlationId": {"location": "$message.payload#/correlationid"},
        "payload": {
            "type": "object",
            "required": ["specversion", "id", "source", "type", "time", "correlationid", "data"],
            "properties": {
                "specversion": {"const": "1.0"},
                "id": id("The same in every delivery."),
                "source": {"type": "string", "description": "The service that sent it."},
                "type": {"const": name},
                "time": {"type": "string", "format": "date-time"},
                "correlationid": id("The order's id, for a message that is about an order."),
                "causationid": id("The message that led to this one."),
                "label": {"type": "string", "description": "The order's saga style."},
                "traceparent": {"type": "string"},
                "tracestate": {"type": "string"},
                "data": variant["properties"]["data"],
            },
        },
    })
}

/// Where anyone can hear one type of message.
fn topic(name: &str) -> Value {
    let rows = subscriptions().filter(|row| row.message.to_string() == name);
    let styles: BTreeSet<_> = rows.filter_map(|row| row.style).collect();
    let exchange = json!({"name": EXCHANGE, "type": "topic", "durable": true});
    let mut channel = json!({
        "address": name,
        "messages": references([name]),
        "bindings": {"amqp": {"is": "routingKey", "exchange": exchange}},
    });
    if !styles.is_empty() {
        channel["address"] = json!(format!("{name}.{{saga}}"));
        channel["parameters"] = json!({"saga": {"enum": styles}});
    }
    channel
}

fn queue(service: ServiceName, heard: &[Subscription]) -> Value {
    json!({
        "address": service,
        "description": format!(
            "The service's own queue. It is bound to `{EXCHANGE}.packed`, where events may share a message."
        ),
        "messages": references(heard.iter().map(|row| row.message.into())),
        "bindings": {"amqp": {"is": "queue", "queue": {"name": service, "durable": true}}},
        "x-routing-keys": heard.iter().map(Subscription::routing_key).collect::<Value>(),
    })
}

fn operation(action: &str, channel: &str) -> Value {
    json!({"action": action, "channel": {"$ref": format!("#/channels/{channel}")}})
}

fn references<'a>(names: impl IntoIterator<Item = &'a str>) -> Value {
    let reference = |name| (name, json!({"$ref": format!("#/components/messages/{name}")}));
    names.into_iter().map(reference).collect()
}
