//! A request's form or query parameters, and its idempotency key.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::Method;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::ledger::Metadata;
use crate::wire::{self, Answer};

pub struct Params {
    values: BTreeMap<String, String>,
    pub key: Option<(Uuid, Uuid)>,
}

impl<S: Send + Sync> FromRequest<S> for Params {
    type Rejection = Answer;

    async fn from_request(request: Request, state: &S) -> Result<Self, Answer> {
        let uri = request.uri().clone();
        let key = request
            .headers()
            .get("idempotency-key")
            .filter(|_| request.method() == Method::POST)
            .map(hash);
        let body = Bytes::from_request(request, state)
            .await
            .map_err(|error| wire::invalid("invalid_request", None, &error.body_text()))?;
        let sources = [uri.query().unwrap_or_default().as_bytes(), &body];
        let values: BTreeMap<_, _> = sources
            .into_iter()
            .flat_map(|source| url::form_urlencoded::parse(source).into_owned())
            .collect();
        if values.iter().any(|(name, value)| name.contains('\0') || value.contains('\0')) {
            return Err(wire::invalid(
                "invalid_characters",
                None,
                "Text cannot hold the NUL character.",
            ));
        }
        let key = key.map(|key| (key, hash(serde_json::json!([uri.path(), values]).to_string())));
        Ok(Self { values, key })
    }
}

fn hash(bytes: impl AsRef<[u8]>) -> Uuid {
    Uuid::from_slice(&Sha256::digest(bytes)[..16]).expect("16 bytes")
}

impl Params {
    pub fn text(&self, name: &str) -> Option<String> {
        self.values.get(name).cloned()
    }

    pub fn number(&self, name: &str, range: RangeInclusive<i64>) -> Result<Option<i64>, Answer> {
        let Some(text) = self.values.get(name) else { return Ok(None) };
        let code = match text.parse() {
            Ok(number) if range.contains(&number) => return Ok(Some(number)),
            Ok(number) if name == "amount" && number < *range.start() => "amount_too_small",
            Ok(_) if name == "amount" => "amount_too_large",
            _ => "parameter_invalid_integer",
        };
        Err(wire::invalid(
            code,
            Some(name),
            &format!("{name} must be an integer from {} to {}.", range.start(), range.end()),
        ))
    }

    pub fn id(&self, name: &str, prefix: &str) -> Result<Option<Uuid>, Answer> {
        let parse = |id: &String| {
            wire::parse_id(prefix, id)
                .ok_or_else(|| wire::invalid("resource_missing", Some(name), "No such object."))
        };
        self.values.get(name).map(parse).transpose()
    }

    pub fn metadata(&self) -> Metadata {
        let entry = |(name, value): (&String, &String)| {
            Some((name.strip_prefix("metadata[")?.strip_suffix(']')?.to_owned(), value.clone()))
        };
        self.values.iter().filter_map(entry).collect()
    }
}

pub fn required<T>(name: &str, value: Option<T>) -> Result<T, Answer> {
    value.ok_or_else(|| {
        wire::invalid("parameter_missing", Some(name), &format!("Missing required param: {name}."))
    })
}
