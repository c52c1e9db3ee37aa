//! Stripe's routes. They parse, submit an input, and answer.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use chassis::Chassis;
use chassis::http::Problem;
use sagabus::{Context, Requests};
use sqlx::PgPool;
use uuid::Uuid;

use crate::ledger::{Intent, Status};
use crate::params::{Params, required};
use crate::rules::{Input, Operation};
use crate::store::{self, CARDS, INTENTS, REFUNDS};
use crate::wire::{self, Answer, CARD, INTENT, Outcome, REFUND};
use crate::{Provider, mishaps};

struct Ledger {
    requests: Requests<Provider>,
    pool: PgPool,
}

type Shared = State<Arc<Ledger>>;

pub fn routes(chassis: &Chassis, requests: Requests<Provider>) -> anyhow::Result<Router> {
    chassis.settings.provider_key()?;
    Ok(Router::new()
        .route("/v1/payment_intents", post(create_intent).get(list_intents))
        .route("/v1/payment_intents/{id}", get(show_intent))
        .route("/v1/payment_intents/{id}/confirm", post(confirm_intent))
        .route("/v1/payment_intents/{id}/cancel", post(cancel_intent))
        .route("/v1/refunds", post(create_refund).get(list_refunds))
        .route("/v1/refunds/{id}", get(show_refund))
        .route("/sandbox/cards", post(issue_card))
        .route("/sandbox/cards/{id}", get(show_card))
        .route_layer(from_fn_with_state(Arc::new(chassis.clone()), mishaps::gate))
        .with_state(Arc::new(Ledger { requests, pool: chassis.bus.pool().clone() })))
}

impl Ledger {
    async fn submit(&self, subject: Uuid, params: &Params, operation: Operation) -> Outcome {
        // Not traced: the inside of a real provider would not be in our traces either.
        let context = Context { correlation_id: subject, ..Context::default() };
        let input = Input { key: params.key, operation };
        self.requests.submit("", input, context).await.map_err(failed)
    }
}

async fn create_intent(State(ledger): Shared, params: Params) -> Outcome {
    let payment_method = params.text("payment_method");
    let intent = Intent {
        amount: required("amount", params.number("amount", 50..=99_999_999)?)?,
        currency: required("currency", params.text("currency"))?.to_lowercase(),
        status: if payment_method.is_some() {
            Status::RequiresConfirmation
        } else {
            Status::RequiresPaymentMethod
        },
        payment_method,
        metadata: params.metadata(),
        description: params.text("description"),
        decline_code: None,
        confirms: 0,
        refunds: 0,
        refunded: 0,
    };
    let (id, confirm) = (
        Uuid::now_v7(),
        params.text("confirm").is_some_and(|text| text.eq_ignore_ascii_case("true")),
    );
    ledger.submit(id, &params, Operation::Create { id, intent, confirm }).await
}

async fn confirm_intent(State(ledger): Shared, Path(id): Path<String>, params: Params) -> Outcome {
    let id = intent_id(&id)?;
    ledger
        .submit(
            id,
            &params,
            Operation::Confirm { id, payment_method: params.text("payment_method") },
        )
        .await
}

async fn cancel_intent(State(ledger): Shared, Path(id): Path<String>, params: Params) -> Outcome {
    let id = intent_id(&id)?;
    ledger.submit(id, &params, Operation::Cancel { id }).await
}

async fn create_refund(State(ledger): Shared, params: Params) -> Outcome {
    let (id, intent) =
        (Uuid::now_v7(), required("payment_intent", params.id("payment_intent", INTENT)?)?);
    let amount = params.number("amount", 1..=99_999_999)?;
    ledger
        .submit(id, &params, Operation::Refund { id, intent, amount, metadata: params.metadata() })
        .await
}

async fn issue_card(State(ledger): Shared, params: Params) -> Outcome {
    let (id, balance) =
        (Uuid::now_v7(), required("balance", params.number("balance", 0..=1_000_000_000_000)?)?);
    ledger.submit(id, &params, Operation::IssueCard { id, balance }).await
}

async fn show_intent(State(ledger): Shared, Path(id): Path<String>) -> Outcome {
    let id = intent_id(&id)?;
    INTENTS
        .get(&ledger.pool, &id)
        .await?
        .map(|intent| wire::intent(id, &intent))
        .ok_or_else(|| wire::missing("payment_intent"))
}

async fn show_refund(State(ledger): Shared, Path(id): Path<String>) -> Outcome {
    let id = wire::parse_id(REFUND, &id).unwrap_or_default();
    REFUNDS
        .get(&ledger.pool, &id)
        .await?
        .map(|refund| wire::refund(id, &refund))
        .ok_or_else(|| wire::missing("refund"))
}

async fn show_card(State(ledger): Shared, Path(id): Path<String>) -> Outcome {
    let id = wire::parse_id(CARD, &id).unwrap_or_default();
    CARDS
        .get(&ledger.pool, &id)
        .await?
        .map(|card| wire::card(id, card.balance))
        .ok_or_else(|| wire::missing("card"))
}

async fn list_intents(State(ledger): Shared, params: Params) -> Outcome {
    let (before, limit) = paging(&params, INTENT)?;
    let intents = store::intents(&ledger.pool, before, limit + 1).await?;
    Ok(wire::list(
        "/v1/payment_intents",
        intents.iter().map(|(id, intent)| wire::intent(*id, intent)).collect(),
        limit as usize,
    ))
}

async fn list_refunds(State(ledger): Shared, params: Params) -> Outcome {
    let (before, limit) = paging(&params, REFUND)?;
    let refunds =
        store::refunds(&ledger.pool, params.id("payment_intent", INTENT)?, before, limit + 1)
            .await?;
    Ok(wire::list(
        "/v1/refunds",
        refunds.iter().map(|(id, refund)| wire::refund(*id, refund)).collect(),
        limit as usize,
    ))
}

fn paging(params: &Params, prefix: &str) -> Result<(Uuid, i64), Answer> {
    Ok((
        params.id("starting_after", prefix)?.unwrap_or(Uuid::max()),
        params.number("limit", 1..=100)?.unwrap_or(10),
    ))
}

fn intent_id(id: &str) -> Result<Uuid, Answer> {
    wire::parse_id(INTENT, id).ok_or_else(|| wire::missing("payment_intent"))
}

/// Making a `Problem` of it logs whatever is not an outage.
fn failed(error: impl Into<Problem>) -> Answer {
    drop(error.into());
    wire::server_error()
}

impl From<sqlx::Error> for Answer {
    fn from(error: sqlx::Error) -> Self {
        failed(error)
    }
}
