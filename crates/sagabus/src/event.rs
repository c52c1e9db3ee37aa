//! The CloudEvents envelope, which messages, timers and calls share.

use std::borrow::Cow;
use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::context::{Context, Trace};
use crate::error::Error;
use crate::message::RawMessage;

/// The largest event, envelope included, that can be published or scheduled.
pub const MAX_EVENT_BYTES: usize = 256 * 1024;
const MAX_ROUTE_BYTES: usize = 255;
const ESCAPED_IN_BAGGAGE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    specversion: &'a str,
    id: Uuid,
    #[serde(borrow)]
    source: Cow<'a, str>,
    r#type: Cow<'a, str>,
    time: Option<DateTime<Utc>>,
    correlationid: Option<Uuid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    causationid: Option<Uuid>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    traceparent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tracestate: Option<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    baggage: String,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    data: Option<&'a RawValue>,
}

/// An envelope as text, with the attributes that the bus reads.
#[derive(Clone)]
pub(crate) struct Event {
    pub id: Uuid,
    pub name: String,
    pub time: Option<DateTime<Utc>>,
    pub context: Context,
    pub body: String,
}

impl Event {
    pub fn seal(
        message: &RawMessage,
        source: &str,
        context: Context,
        now: DateTime<Utc>,
    ) -> Result<Self, Error> {
        let id = Uuid::now_v7();
        let envelope = Envelope {
            specversion: "1.0",
            id,
            source: source.into(),
            r#type: message.r#type.as_str().into(),
            time: Some(now),
            // A message that belongs to no saga starts one of its own.
            correlationid: Some(if context.correlation_id.is_nil() {
                id
            } else {
                context.correlation_id
            }),
            causationid: context.causation_id,
            label: context.label,
            traceparent: context.trace.parent,
            tracestate: context.trace.state,
            baggage: to_baggage(&context.headers),
            data: message.data.as_deref(),
        };
        let mut body = Vec::with_capacity(512);
        serde_json::to_writer(&mut body, &envelope).map_err(Error::Encode)?;
        Self::new(envelope, String::from_utf8(body).expect("JSON is UTF-8"))
    }

    /// Reads an envelope in the form that the bus writes.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let body =
            str::from_utf8(bytes).map_err(serde::de::Error::custom).map_err(Error::Malformed)?;
        Self::new(serde_json::from_str(body).map_err(Error::Malformed)?, body.to_owned())
    }

    fn new(envelope: Envelope, body: String) -> Result<Self, Error> {
        if body.len() > MAX_EVENT_BYTES
            || envelope.r#type.len() + envelope.label.len() >= MAX_ROUTE_BYTES
        {
            return Err(Error::TooLong);
        }
        let context = Context {
            correlation_id: envelope.correlationid.filter(|id| !id.is_nil()).unwrap_or(envelope.id),
            causation_id: envelope.causationid,
            label: envelope.label,
            trace: Trace { parent: envelope.traceparent, state: envelope.tracestate },
            headers: from_baggage(&envelope.baggage),
            attempt: 0,
        };
        Ok(Self {
            id: envelope.id,
            name: envelope.r#type.into_owned(),
            time: envelope.time,
            context,
            body,
        })
    }

    pub fn payload<P: DeserializeOwned>(&self) -> Result<P, Error> {
        serde_json::from_str(&self.body).map_err(Error::Unreadable)
    }

    pub fn route(&self) -> String {
        route(&self.name, &self.context)
    }
}

pub(crate) fn route(name: &str, context: &Context) -> String {
    match context.label.as_str() {
        "" => name.to_owned(),
        label => format!("{name}.{label}"),
    }
}

/// Events as one JSON array.
pub(crate) fn join<'a>(events: impl IntoIterator<Item = &'a Event>) -> String {
    let mut array = String::from("[");
    for event in events {
        array.push_str(if array.len() > 1 { "," } else { "" });
        array.push_str(&event.body);
    }
    array + "]"
}

/// The items of a JSON array. Anything else is one item.
pub(crate) fn split(bytes: &[u8]) -> Vec<&[u8]> {
    let is_array = bytes.trim_ascii_start().starts_with(b"[");
    match is_array.then(|| serde_json::from_slice::<Vec<&RawValue>>(bytes)) {
        Some(Ok(items)) => items.into_iter().map(|item| item.get().as_bytes()).collect(),
        _ => vec![bytes],
    }
}

pub(crate) fn to_baggage(headers: &BTreeMap<String, String>) -> String {
    let escape = |text| utf8_percent_encode(text, ESCAPED_IN_BAGGAGE);
    let pairs = headers.iter().map(|(name, value)| format!("{}={}", escape(name), escape(value)));
    pairs.collect::<Vec<_>>().join(",")
}

pub(crate) fn from_baggage(baggage: &str) -> BTreeMap<String, String> {
    let unescape = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let pairs = baggage.split(',').filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (unescape(name), unescape(value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seal(data: &str, context: Context) -> Result<Event, Error> {
        Event::seal(&RawMessage::new("Said", &data)?, "test", context, DateTime::UNIX_EPOCH)
    }

    #[test]
    fn any_header_comes_back_as_it_was_sent() {
        let context =
            Context::new(Uuid::max()).with_header("a,b=c", " 咖啡 %2C\n").with_header("x", "");
        let sent = [seal("one", context.clone()).unwrap(), seal("two", context.clone()).unwrap()];
        let array = join(&sent);
        let events: Vec<_> = split(array.as_bytes()).into_iter().flat_map(Event::parse).collect();
        assert_eq!(events.len(), 2);
        assert!(events.iter().all(|event| event.context.headers == context.headers));
    }

    #[test]
    fn a_message_without_a_saga_starts_its_own() {
        let event = seal("", Context::default()).unwrap();
        assert_eq!(event.context.correlation_id, event.id);
    }

    #[test]
    fn what_the_broker_could_not_carry_is_refused() {
        assert!(matches!(
            seal(&"x".repeat(MAX_EVENT_BYTES), Context::default()),
            Err(Error::TooLong)
        ));
        assert!(matches!(
            seal("", Context::default().labelled("x".repeat(255))),
            Err(Error::TooLong)
        ));
    }
}
