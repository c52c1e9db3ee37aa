//! The CloudEvents envelope, which messages and promises share.

use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::error::catch;
use crate::{Context, Error, Failure, Service, Trace};

/// The largest event, envelope included, that can be published or scheduled.
pub const MAX_EVENT_BYTES: usize = 256 * 1024;
const MAX_ROUTE_BYTES: usize = 255;

/// A message or a promise: an enum marked `#[serde(tag = "type", content = "data")]`.
pub trait Payload: Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Payload for T {}

/// The payload of a service that has no messages, or no promises.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Never {}

#[derive(Deserialize)]
struct Tagged<'a> {
    r#type: String,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    specversion: &'a str,
    id: Uuid,
    source: String,
    r#type: String,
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
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    data: Option<&'a RawValue>,
}

/// An envelope as text, with the attributes that the bus reads.
#[derive(Clone)]
pub(crate) struct Event {
    pub id: Uuid,
    pub name: String,
    pub time: DateTime<Utc>,
    pub context: Context,
    pub body: String,
}

/// A payload that has been serialized, and waits for its envelope.
pub(crate) struct Draft {
    pub name: String,
    pub data: Option<Box<RawValue>>,
}

impl Draft {
    pub fn of(payload: &impl Serialize) -> Result<Self, Error> {
        let json = serde_json::to_string(payload).map_err(Error::Encode)?;
        let Tagged { r#type, data } = serde_json::from_str(&json).map_err(Error::Encode)?;
        Ok(Self { name: r#type, data: data.map(ToOwned::to_owned) })
    }

    pub fn seal(&self, source: &str, context: Context) -> Result<Event, Error> {
        let envelope = Envelope {
            specversion: "1.0",
            id: Uuid::now_v7(),
            source: source.to_owned(),
            r#type: self.name.clone(),
            time: Some(Utc::now()),
            correlationid: Some(context.correlation_id),
            causationid: context.causation_id,
            label: context.label,
            traceparent: context.trace.parent,
            tracestate: context.trace.state,
            data: self.data.as_deref(),
        };
        let body = serde_json::to_string(&envelope).map_err(Error::Encode)?;
        Event::new(envelope, body)
    }
}

impl Event {
    fn new(envelope: Envelope, body: String) -> Result<Self, Error> {
        if body.len() > MAX_EVENT_BYTES
            || envelope.r#type.len() + envelope.label.len() >= MAX_ROUTE_BYTES
        {
            return Err(Error::TooLong);
        }
        let context = Context {
            correlation_id: envelope.correlationid.unwrap_or(envelope.id),
            causation_id: envelope.causationid,
            label: envelope.label,
            trace: Trace { parent: envelope.traceparent, state: envelope.tracestate },
        };
        let time = envelope.time.unwrap_or_else(Utc::now);
        Ok(Self { id: envelope.id, name: envelope.r#type, time, context, body })
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        let body =
            str::from_utf8(bytes).map_err(serde::de::Error::custom).map_err(Error::Malformed)?;
        Self::new(serde_json::from_str(body).map_err(Error::Malformed)?, body.to_owned())
    }

    pub fn payload<P: Payload>(&self) -> Result<P, Error> {
        serde_json::from_str(&self.body).map_err(Error::Unreadable)
    }

    pub fn input<S: Service>(&self) -> Result<S::Input, Failure> {
        Ok(catch(|| S::hear(self.payload()?).ok_or(Error::Unexpected))??)
    }

    pub fn route(&self) -> String {
        match self.context.label.as_str() {
            "" => self.name.clone(),
            label => format!("{}.{label}", self.name),
        }
    }
}
