//! Stripe's JSON: objects, lists, errors and ids.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::ledger::{Intent, Metadata, Refund, Status};

pub const INTENT: &str = "pi_";
pub const REFUND: &str = "re_";
pub const CARD: &str = "pm_prepaid_";

/// A refusal is an answer too.
pub type Outcome = Result<Answer, Answer>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub status: u16,
    pub body: String,
    #[serde(skip)]
    pub delivery: Delivery,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Delivery {
    #[default]
    Prompt,
    Replayed,
    Late,
    Lost,
}

pub fn parse_id(prefix: &str, id: &str) -> Option<Uuid> {
    id.strip_prefix(prefix)?.parse().ok()
}

fn id(prefix: &str, id: Uuid) -> String {
    format!("{prefix}{}", id.simple())
}

/// A version 7 id tells when it was made.
fn created(id: Uuid) -> u64 {
    id.get_timestamp().map_or(0, |time| time.to_unix().0)
}

fn answer(status: u16, body: &impl Serialize) -> Answer {
    Answer {
        status,
        body: serde_json::to_string(body).expect("plain data"),
        delivery: Delivery::Prompt,
    }
}

#[derive(Serialize)]
struct IntentObject<'a> {
    id: String,
    object: &'static str,
    amount: i64,
    amount_received: i64,
    currency: &'a str,
    status: Status,
    payment_method: Option<&'a str>,
    description: Option<&'a str>,
    metadata: &'a Metadata,
    last_payment_error: Option<Value>,
    created: u64,
    livemode: bool,
}

fn intent_object(intent_id: Uuid, intent: &Intent) -> IntentObject<'_> {
    let decline = |code| json!({"type": "card_error", "code": "card_declined", "decline_code": code, "message": "The card was declined."});
    IntentObject {
        id: id(INTENT, intent_id),
        object: "payment_intent",
        amount: intent.amount,
        amount_received: if intent.status == Status::Succeeded { intent.amount } else { 0 },
        currency: &intent.currency,
        status: intent.status,
        payment_method: intent.payment_method.as_deref(),
        description: intent.description.as_deref(),
        metadata: &intent.metadata,
        last_payment_error: intent.decline_code.as_ref().map(decline),
        created: created(intent_id),
        livemode: false,
    }
}

pub fn intent(id: Uuid, intent: &Intent) -> Answer {
    answer(200, &intent_object(id, intent))
}

pub fn refund(refund_id: Uuid, refund: &Refund) -> Answer {
    let Refund { intent, amount, currency, status, metadata } = refund;
    let object = json!({
        "id": id(REFUND, refund_id), "object": "refund", "payment_intent": id(INTENT, *intent),
        "amount": amount, "currency": currency, "status": status, "metadata": metadata, "created": created(refund_id),
        "failure_reason": (*status == Status::Failed).then_some("declined"),
    });
    answer(200, &object)
}

pub fn card(card_id: Uuid, balance: i64) -> Answer {
    answer(200, &json!({"id": id(CARD, card_id), "object": "sandbox.card", "balance": balance}))
}

/// `objects` holds one more than `limit` when there is another page.
pub fn list(url: &str, objects: Vec<Answer>, limit: usize) -> Answer {
    let data: Vec<_> = objects.iter().take(limit).map(|object| object.body.as_str()).collect();
    let body = format!(
        r#"{{"object":"list","url":"{url}","has_more":{},"data":[{}]}}"#,
        objects.len() > limit,
        data.join(",")
    );
    Answer { status: 200, body, delivery: Delivery::Prompt }
}

fn error(status: u16, error: Value) -> Answer {
    answer(status, &json!({"error": error}))
}

pub fn invalid(code: &str, param: Option<&str>, message: &str) -> Answer {
    error(
        400,
        json!({"type": "invalid_request_error", "code": code, "param": param, "message": message}),
    )
}

pub fn missing(object: &str) -> Answer {
    Answer { status: 404, ..invalid("resource_missing", Some("id"), &format!("No such {object}.")) }
}

pub fn unexpected_state(id: Uuid, intent: &Intent) -> Answer {
    let (code, message) =
        ("payment_intent_unexpected_state", "The PaymentIntent's status does not allow this.");
    error(
        400,
        json!({"type": "invalid_request_error", "code": code, "message": message, "payment_intent": intent_object(id, intent)}),
    )
}

pub fn declined(id: Uuid, intent: &Intent) -> Answer {
    let object = intent_object(id, intent);
    let mut decline = object.last_payment_error.clone().unwrap_or_default();
    decline["payment_intent"] = json!(object);
    error(402, decline)
}

pub fn key_reused() -> Answer {
    error(
        400,
        json!({"type": "idempotency_error", "message": "This key was first used with other parameters."}),
    )
}

pub fn unauthorized() -> Answer {
    error(
        401,
        json!({"type": "invalid_request_error", "message": "Send the sandbox's key as a bearer token."}),
    )
}

pub fn rate_limited() -> Answer {
    Answer { status: 429, ..invalid("rate_limit", None, "Too many requests.") }
}

pub fn server_error() -> Answer {
    error(
        500,
        json!({"type": "api_error", "message": "Something went wrong on the provider's side."}),
    )
}
