//! What a message says, apart from its envelope: a type and some data.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::error::Error;

/// A message, a timer or a call: an enum marked `#[serde(tag = "type", content = "data")]`.
pub trait Payload: Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Payload for T {}

/// The payload of a service that has no messages, no timers or no calls.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
pub enum Never {}

/// A payload of any type, with its data still as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct RawMessage {
    /// Its type, such as `OrderPlaced`.
    pub r#type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) data: Option<Box<RawValue>>,
}

impl RawMessage {
    /// A message of this type, with this data.
    pub fn new(r#type: impl Into<String>, data: &impl Serialize) -> Result<Self, Error> {
        Ok(Self { r#type: r#type.into(), data: Some(to_raw_value(data).map_err(Error::Encode)?) })
    }

    /// The same as a [`Payload`] says.
    pub fn of(payload: &impl Serialize) -> Result<Self, Error> {
        serde_json::to_string(payload)
            .and_then(|json| serde_json::from_str(&json))
            .map_err(Error::Encode)
    }

    /// Reads the data alone.
    pub fn data<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(self.json()).map_err(Error::Unreadable)
    }

    /// Reads the type and the data as a [`Payload`].
    pub fn read<P: DeserializeOwned>(&self) -> Result<P, Error> {
        serde_json::to_string(self)
            .and_then(|json| serde_json::from_str(&json))
            .map_err(Error::Unreadable)
    }

    fn json(&self) -> &str {
        self.data.as_deref().map_or("null", RawValue::get)
    }
}

impl PartialEq for RawMessage {
    fn eq(&self, other: &Self) -> bool {
        (&self.r#type, self.json()) == (&other.r#type, other.json())
    }
}

impl fmt::Debug for RawMessage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.r#type, self.json())
    }
}

/// The types that a consumer takes.
#[derive(Clone, Debug, PartialEq)]
pub enum MessageTypes {
    /// These.
    Only(BTreeSet<String>),
    /// Whatever comes.
    Any,
}

impl MessageTypes {
    /// The variants of an enum, with their aliases. Anything but a plain enum takes any type.
    pub fn of<M: DeserializeOwned>() -> Self {
        // Asked for a variant that it lacks, an enum lists those that it has.
        match M::deserialize(MapDeserializer::new([("type", "\0")].into_iter())) {
            Err(Variants(Some(names))) => names.iter().copied().collect(),
            _ => Self::Any,
        }
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        match self {
            Self::Only(names) => names.contains(name),
            Self::Any => true,
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        matches!(self, Self::Only(names) if names.is_empty())
    }

    /// None for any type.
    pub(crate) fn names(&self) -> Option<Vec<String>> {
        match self {
            Self::Only(names) => Some(names.iter().cloned().collect()),
            Self::Any => None,
        }
    }

    pub(crate) fn union(all: impl IntoIterator<Item = Self>) -> Self {
        let names: Option<Vec<_>> = all.into_iter().map(|types| types.names()).collect();
        names.map_or(Self::Any, |names| names.into_iter().flatten().collect())
    }

    pub(crate) fn patterns(&self) -> Vec<String> {
        let with_any_label =
            |names: Vec<String>| names.into_iter().map(|name| name + ".#").collect();
        self.names().map_or(vec!["#".to_owned()], with_any_label)
    }
}

impl<T: Into<String>> FromIterator<T> for MessageTypes {
    fn from_iter<I: IntoIterator<Item = T>>(names: I) -> Self {
        Self::Only(names.into_iter().map(Into::into).collect())
    }
}

#[derive(Debug, thiserror::Error)]
#[error("no such variant")]
struct Variants(Option<&'static [&'static str]>);

impl serde::de::Error for Variants {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self(None)
    }

    fn unknown_variant(_: &str, expected: &'static [&'static str]) -> Self {
        Self(Some(expected))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type", content = "data")]
    enum Greeting {
        #[serde(alias = "Hi")]
        Hello(String),
        Bye,
    }

    #[test]
    fn an_enum_takes_its_variants_and_their_old_names() {
        assert_eq!(MessageTypes::of::<Greeting>().patterns(), ["Bye.#", "Hello.#", "Hi.#"]);
        assert!(MessageTypes::of::<Never>().is_empty());
        assert_eq!(MessageTypes::of::<serde_json::Value>(), MessageTypes::Any);
    }

    #[test]
    fn a_payload_survives_being_raw() {
        for greeting in [Greeting::Hello("you".into()), Greeting::Bye] {
            assert_eq!(RawMessage::of(&greeting).unwrap().read::<Greeting>().unwrap(), greeting);
        }
        assert!(matches!(RawMessage::of(&42), Err(Error::Encode(_))));
    }
}
