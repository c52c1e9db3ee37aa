//! Names and tokens that cannot hold a bad value.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use uuid::{NoContext, Timestamp, Uuid};

/// An order's id. It is unguessable, and is the key to the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, ToSchema, sqlx::Type)]
#[sqlx(transparent)]
pub struct OrderId(pub Uuid);

impl OrderId {
    /// The time, which keeps indexes compact, then 74 random bits. `Uuid::now_v7` would spend most
    /// of those on a counter.
    pub fn generate() -> Self {
        Self(Uuid::new_v7(Timestamp::now(NoContext)))
    }
}

impl fmt::Display for OrderId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A product's code. Letter case matters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, ToSchema, sqlx::Type)]
#[serde(try_from = "String")]
#[sqlx(transparent)]
#[schema(pattern = r"^\s*[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\s*$", example = "MUG")]
pub struct Sku(String);

impl Sku {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Sku {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let sound = text.len() <= 64
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
        match sound {
            true => Ok(Self(text.to_owned())),
            false => Err(
                "a SKU is 1 to 64 of A-Z, a-z, 0-9, '_', '.' and '-', and starts with a letter or a digit",
            ),
        }
    }
}

impl TryFrom<String> for Sku {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for Sku {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// The provider's token for a card, never a card number.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
// From any value, so that no error quotes a card number that was sent as a JSON number.
#[serde(try_from = "Value")]
#[schema(example = "pm_card_visa")]
pub struct PaymentMethod(String);

impl PaymentMethod {
    /// For the provider's eyes only.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl FromStr for PaymentMethod {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        // A token's random id can be all digits by chance.
        let is_id = |word: &str| word.len() >= 32 && text.starts_with("pm_");
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !is_id(word));
        let numbers = words
            .map(|word| word.trim_matches(char::is_alphabetic))
            .filter(|word| word.chars().all(char::is_numeric));
        if numbers.map(str::len).sum::<usize>() >= 12 {
            Err(
                "looks like a raw card number, which is never accepted; send a token such as pm_card_visa",
            )
        } else if text.is_empty() || text.len() > 255 || text.contains(char::is_control) {
            Err("must be a token of 1 to 255 characters, such as pm_card_visa")
        } else {
            Ok(Self(text.to_owned()))
        }
    }
}

impl TryFrom<Value> for PaymentMethod {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        value
            .as_str()
            .ok_or("must be a token such as \"pm_card_visa\", never a raw card number")?
            .parse()
    }
}

impl fmt::Debug for PaymentMethod {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("[payment method]")
    }
}
