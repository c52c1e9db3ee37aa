//! The SQL of the ledger.

use chassis::StateTable;
use sqlx::types::Json;
use sqlx::{PgConnection, PgPool};
use uuid::Uuid;

use crate::cards::{Card, Prepaid};
use crate::ledger::{Intent, Refund, State, Stored};
use crate::rules::{Input, Operation, Promise};

pub static INTENTS: StateTable<Uuid, Intent> = StateTable::new("intent", "id");
pub static REFUNDS: StateTable<Uuid, Refund> = StateTable::new("refund", "id");
pub static CARDS: StateTable<Uuid, Prepaid> = StateTable::new("card", "id");
static ANSWERS: StateTable<Uuid, Stored> = StateTable::new("answer", "id");

pub async fn load(tx: &mut PgConnection, inputs: &[&Input]) -> sqlx::Result<State> {
    let (mut intent_ids, mut refund_ids, mut methods, mut card_ids) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for input in inputs {
        match &input.operation {
            Operation::Create { id, intent: Intent { payment_method, .. }, .. }
            | Operation::Confirm { id, payment_method } => {
                intent_ids.push(*id);
                methods.extend(payment_method);
            }
            Operation::Cancel { id } | Operation::Complete(Promise::CompleteCharge(id)) => {
                intent_ids.push(*id);
            }
            Operation::Refund { id, intent, .. }
            | Operation::Complete(Promise::FailRefund { id, intent }) => {
                intent_ids.push(*intent);
                refund_ids.push(*id);
            }
            Operation::Complete(Promise::CompleteRefund(id)) => refund_ids.push(*id),
            Operation::IssueCard { id, .. } => card_ids.push(*id),
        }
    }
    let intents = INTENTS.load(tx, intent_ids.clone()).await?;
    methods.extend(intent_ids.iter().filter_map(|id| intents.get(id)?.payment_method.as_ref()));
    card_ids.extend(methods.into_iter().filter_map(|method| Card::prepaid(method)));
    Ok(State {
        cards: CARDS.load(tx, card_ids).await?,
        refunds: REFUNDS.load(tx, refund_ids).await?,
        answers: ANSWERS
            .load(tx, inputs.iter().filter_map(|input| Some(input.key?.0)).collect())
            .await?,
        intents,
    })
}

pub async fn save(tx: &mut PgConnection, state: &State) -> sqlx::Result<()> {
    INTENTS.save(tx, &state.intents).await?;
    REFUNDS.save(tx, &state.refunds).await?;
    CARDS.save(tx, &state.cards).await?;
    ANSWERS.save(tx, &state.answers).await
}

/// Newest first, as Stripe lists them.
pub async fn intents(
    pool: &PgPool,
    before: Uuid,
    limit: i64,
) -> sqlx::Result<Vec<(Uuid, Json<Intent>)>> {
    sqlx::query_as("SELECT id, state FROM intent WHERE id < $1 ORDER BY id DESC LIMIT $2")
        .bind(before)
        .bind(limit)
        .fetch_all(pool)
        .await
}

pub async fn refunds(
    pool: &PgPool,
    intent: Option<Uuid>,
    before: Uuid,
    limit: i64,
) -> sqlx::Result<Vec<(Uuid, Json<Refund>)>> {
    let select = match intent {
        Some(_) => {
            "SELECT id, state FROM refund WHERE intent = $3 AND id < $1 ORDER BY intent DESC, id DESC LIMIT $2"
        }
        None => {
            "SELECT id, state FROM refund WHERE $3::uuid IS NULL AND id < $1 ORDER BY id DESC LIMIT $2"
        }
    };
    sqlx::query_as(select).bind(before).bind(limit).bind(intent).fetch_all(pool).await
}
