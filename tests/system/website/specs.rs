//! The generated descriptions. `scripts/test-openapi.sh` holds the API to its own.

use anyhow::{Context, Result};
use contracts::{EXCHANGE, MessageType, Style, subscriptions};
use futures::StreamExt;
use lapin::options::QueueDeclareOptions;
use lapin::{Connection, ConnectionProperties};
use reqwest::Method;
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::GOOD_CARD;
use crate::harness::{PATIENCE, TestShop, one};

/// Each method and path of the OpenAPI document, with its description.
pub async fn operations(shop: &TestShop) -> Result<Vec<(Method, String, Value)>> {
    let api: Value = shop.get("/openapi.json").await?;
    let mut operations = Vec::new();
    for (path, methods) in api["paths"].as_object().context("no paths")? {
        for (method, operation) in methods.as_object().context("no methods")? {
            operations.push((method.to_uppercase().parse()?, path.clone(), operation.clone()));
        }
    }
    Ok(operations)
}

fn references(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(fields) => {
            value["$ref"].as_str().into_iter().chain(fields.values().flat_map(references)).collect()
        }
        Value::Array(items) => items.iter().flat_map(references).collect(),
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn every_reference_in_both_documents_leads_somewhere() -> Result<()> {
    let shop = TestShop::start().await?;
    for path in ["/openapi.json", "/asyncapi.json"] {
        let document: Value = shop.answer(shop.guest(Method::GET, path)).await?;
        let references = references(&document);
        assert!(references.len() > 50, "{path}");
        for reference in references {
            assert!(document.pointer(&reference[1..]).is_some(), "{path}: {reference}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn asyncapi_has_every_message_and_is_enough_to_subscribe() -> Result<()> {
    let shop = TestShop::start().await?;
    let document: Value = shop.get("/asyncapi.json").await?;
    let (channels, messages) = (&document["channels"], &document["components"]["messages"]);
    for name in MessageType::iter().map(<&str>::from) {
        assert!(messages[name]["summary"].is_string(), "{name}");
        assert_eq!(channels[name]["bindings"]["amqp"]["exchange"]["name"], EXCHANGE);
    }
    for row in subscriptions() {
        let keys = channels[row.service.to_string()]["x-routing-keys"].as_array();
        assert!(keys.is_some_and(|keys| keys.contains(&json!(row.routing_key()))), "{row:?}");
    }

    let address = channels["OrderConfirmed"]["address"].as_str().context("no address")?;
    let broker = Connection::connect(&shop.stack.amqp_url, ConnectionProperties::default()).await?;
    let channel = broker.create_channel().await?;
    let exclusive = QueueDeclareOptions { exclusive: true, ..Default::default() };
    channel.queue_declare("mailer".into(), exclusive, Default::default()).await?;
    let key = address.replace("{saga}", "*").into();
    channel
        .queue_bind("mailer".into(), EXCHANGE.into(), key, Default::default(), Default::default())
        .await?;
    let mut mailer = channel
        .basic_consume("mailer".into(), "".into(), Default::default(), Default::default())
        .await?;
    shop.buy(&one(&shop.product(1).await?, GOOD_CARD, Style::Parallel)).await?;

    let delivery = tokio::time::timeout(PATIENCE, mailer.next()).await?.context("closed")??;
    drop(mailer);
    broker.close(200, "done".into()).await?;
    let event: Value = serde_json::from_slice(&delivery.data)?;
    let payload = &messages["OrderConfirmed"]["payload"];
    for (schema, value) in [(payload, &event), (&payload["properties"]["data"], &event["data"])] {
        let fields = value.as_object().context("not an object")?;
        assert!(fields.keys().all(|name| schema["properties"][name].is_object()), "{value}");
        let required: Vec<String> = serde_json::from_value(schema["required"].clone())?;
        assert!(required.iter().all(|name| fields.contains_key(name)), "{value}");
    }
    Ok(())
}
