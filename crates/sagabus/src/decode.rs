//! Messages from other publishers, put into the envelope that the bus reads.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::DateTime;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use crate::error::{Error, Failure, catch};
use crate::event::{self, Event};

/// An AMQP message, as a [decoder](crate::Broker::with_decoder) sees it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Incoming<'a> {
    /// Its bytes.
    pub body: &'a [u8],
    /// Its routing key.
    pub routing_key: &'a str,
    /// Its `content_type` property.
    pub content_type: Option<&'a str>,
    /// Its `type` property.
    pub r#type: Option<&'a str>,
    /// Its `message_id` property.
    pub message_id: Option<&'a str>,
    /// Its `correlation_id` property.
    pub correlation_id: Option<&'a str>,
    /// Those of its headers that are text.
    pub headers: BTreeMap<&'a str, &'a str>,
}

pub(crate) type Decoder = Arc<dyn Fn(&Incoming) -> Result<Option<Value>, Failure> + Send + Sync>;

/// Bytes that are no event, and why.
pub(crate) type Rejected = (Vec<u8>, Failure);

/// The events in a message.
pub(crate) fn decode(
    message: &Incoming,
    decoder: Option<&Decoder>,
) -> Vec<Result<Event, Rejected>> {
    let reject = |bytes: &[u8], failure: Failure| (bytes.to_vec(), failure);
    let custom = decoder.and_then(|decoder| catch(|| decoder(message)).flatten().transpose());
    if let Some(value) = custom {
        let event = value.and_then(|value| Ok(complete(value, message, 0)?));
        return vec![event.map_err(|failure| reject(message.body, failure))];
    }
    let items =
        event::split(message.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(message.body));
    let read = |(position, bytes)| {
        let leniently = |_| {
            complete(serde_json::from_slice(bytes).map_err(Error::Malformed)?, message, position)
        };
        Event::parse(bytes).or_else(leniently).map_err(|error| reject(bytes, error.into()))
    };
    items.into_iter().enumerate().map(read).collect()
}

/// Fills in what the JSON lacks from the AMQP properties, and turns other ids into UUIDs.
fn complete(value: Value, message: &Incoming, position: usize) -> Result<Event, Error> {
    let mut event = match value {
        Value::Object(event) if is_envelope(&event) => event,
        data => {
            let name = message.r#type.or(message.routing_key.split('.').next());
            Map::from_iter([
                ("type".into(), json!(name.filter(|name| !name.is_empty()))),
                ("data".into(), data),
            ])
        }
    };
    let text = |name| match event.get(name)? {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let source = text("source").unwrap_or_default();
    let of_delivery = message.message_id.map(|id| format!("{id} {position}"));
    // With no id at all, a second copy cannot be told from a second message.
    let id = text("id").or(of_delivery).map_or_else(Uuid::now_v7, |id| to_uuid(&source, &id));
    let correlation_id = text("correlationid").or(message.correlation_id.map(Into::into));
    let attributes = json!({
        "specversion": "1.0",
        "id": id,
        "source": source,
        "time": text("time").and_then(|time| DateTime::parse_from_rfc3339(&time).ok()),
        "correlationid": correlation_id.map(|id| to_uuid("", &id)),
        "causationid": text("causationid").map(|id| to_uuid(&source, &id)),
        "traceparent": text("traceparent").or(message.headers.get("traceparent").map(ToString::to_string)),
    });
    event.extend(attributes.as_object().cloned().unwrap_or_default());
    Event::parse(Value::Object(event).to_string().as_bytes())
}

fn is_envelope(fields: &Map<String, Value>) -> bool {
    fields.get("type").is_some_and(Value::is_string)
        && (fields.len() == 1 || fields.contains_key("data") || fields.contains_key("specversion"))
}

/// A UUID stands for itself. Any other text always gives the same one.
pub(crate) fn to_uuid(scope: &str, id: &str) -> Uuid {
    let derived = |_| Uuid::new_v5(&Uuid::NAMESPACE_URL, json!([scope, id]).to_string().as_bytes());
    id.parse().unwrap_or_else(derived)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn events(body: &str, decoder: Option<&Decoder>) -> Vec<Event> {
        let message =
            Incoming { body: body.as_bytes(), routing_key: "Joined.eu", ..Default::default() };
        decode(&message, decoder).into_iter().flatten().collect()
    }

    #[test]
    fn other_publishers_json_reads_as_ours_does() {
        let cloud = r#"{"specversion": "1.0", "id": "A-1", "source": "crm", "type": "Joined", "data": {"name": "x"}}"#;
        let (marked, batch) = (format!("\u{feff}{cloud}"), format!("\u{feff} [{cloud}]\r\n"));
        for body in [
            cloud,
            &marked,
            &batch,
            r#"{"type": "Joined", "data": {"name": "x"}}"#,
            r#"{"name": "x"}"#,
        ] {
            let [event] = &events(body, None)[..] else { panic!("{body}") };
            assert_eq!(
                (&*event.name, &event.payload::<Value>().unwrap()["data"]),
                ("Joined", &json!({"name": "x"}))
            );
        }
    }

    #[test]
    fn an_id_that_is_text_is_unique_within_its_source() {
        let id = |source| {
            events(
                &json!({"specversion": "1.0", "id": "1", "source": source, "type": "A"})
                    .to_string(),
                None,
            )[0]
            .id
        };
        assert_eq!(id("crm"), id("crm"));
        assert_ne!(id("crm"), id("billing"));
    }

    #[test]
    fn a_decoder_goes_first_and_may_pass() {
        let decoder: Decoder = Arc::new(|message| {
            let name = str::from_utf8(message.body)?.strip_prefix("joined:");
            Ok(name.map(|name| json!({"type": "Decoded", "data": name})))
        });
        assert_eq!(events("joined:x", Some(&decoder))[0].name, "Decoded");
        assert_eq!(events("{}", Some(&decoder))[0].name, "Joined");
        assert!(events("not JSON", Some(&decoder)).is_empty());
    }
}
