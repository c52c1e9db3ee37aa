//! Whole numbers that cannot be out of range.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use utoipa::openapi::{ObjectBuilder, RefOr, Schema, Type};

macro_rules! bounded {
    ($(#[doc = $doc:literal] $name:ident: $min:literal ..= $max:literal;)*) => {$(
        #[doc = $doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, sqlx::Type)]
        #[sqlx(transparent)]
        pub struct $name(i64);

        impl $name {
            pub const MIN: i64 = $min;
            pub const MAX: i64 = $max;

            pub const fn new(value: i64) -> Option<Self> {
                if matches!(value, $min..=$max) { Some(Self(value)) } else { None }
            }

            pub const fn get(self) -> i64 {
                self.0
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                let expected = || D::Error::custom(format!("must be a whole number from {} to {}, without quotes", $min, $max));
                whole(&Value::deserialize(from)?).and_then(Self::new).ok_or_else(expected)
            }
        }

        impl utoipa::ToSchema for $name {}

        impl utoipa::PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                let integer = ObjectBuilder::new().schema_type(Type::Integer).description(Some($doc.trim()));
                integer.minimum(Some(Self::MIN)).maximum(Some(Self::MAX)).into()
            }
        }
    )*};
}

bounded! {
    /// An amount in cents.
    Money: 1..=99_999_999;
    /// How many of one product an order asks for.
    Quantity: 1..=10_000;
    /// How many of one product a receipt brings in.
    Units: 1..=1_000_000_000;
    /// How long an order may stay undecided.
    DeadlineSeconds: 1..=3600;
}

impl Default for DeadlineSeconds {
    fn default() -> Self {
        Self(60)
    }
}

/// To JSON, 2 and 2.0 are one number.
fn whole(value: &Value) -> Option<i64> {
    value.as_f64().filter(|number| number.fract() == 0.0).map(|number| number as i64)
}
