//! The SQL of the ledger.

use sagabus::{Batch, Table};
use sqlx::PgPool;
use sqlx::types::Json;
use uuid::Uuid;

use crate::cards::{Card, Prepaid};
use crate::ledger::{Intent, Refund, State, Status, Stored};
use crate::rules::{Input, Operation, Timer};

pub const INTENTS: Table<Uuid, Intent> = Table::<_, Intent>::json("intent", "id")
    .mostly_new()
    .forget_when(|intent| matches!(intent.status, Status::Succeeded | Status::Canceled));
pub const REFUNDS: Table<Uuid, Refund> = Table::json("refund", "id").mostly_new();
pub const CARDS: Table<Uuid, Prepaid> = Table::json("card", "id");
const ANSWERS: Table<Uuid, Stored> = Table::json("answer", "id").mostly_new().forget_when(|_| true);

pub async fn load(batch: &mut Batch<'_>, inputs: &[&Input]) -> sqlx::Result<State> {
    let (mut intent_ids, mut refund_ids, mut methods, mut card_ids) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for input in inputs {
        match &input.operation {
            Operation::Create { id, intent: Intent { payment_method, .. }, .. }
            | Operation::Confirm { id, payment_method } => {
                intent_ids.push(*id);
                methods.extend(payment_method);
            }
            Operation::Cancel { id } | Operation::Complete(Timer::CompleteCharge(id)) => {
                intent_ids.push(*id);
            }
            Operation::Refund { id, intent, .. }
            | Operation::Complete(Timer::FailRefund { id, intent }) => {
                intent_ids.push(*intent);
                refund_ids.push(*id);
            }
            Operation::Complete(Timer::CompleteRefund(id)) => refund_ids.push(*id),
            Operation::IssueCard { id, .. } => card_ids.push(*id),
        }
    }
    let intents = INTENTS.load(batch, intent_ids.clone()).await?;
    methods.extend(intent_ids.iter().filter_map(|id| intents.get(id)?.payment_method.as_ref()));
    card_ids.extend(methods.into_iter().filter_map(|method| Card::prepaid(method)));
    Ok(State {
        cards: CARDS.load(batch, card_ids).await?,
        refunds: REFUNDS.load(batch, refund_ids).await?,
        answers: ANSWERS
            .load(batch, inputs.iter().filter_map(|input| Some(input.key?.0)).collect())
            .await?,
        intents,
    })
}

pub fn save(batch: &mut Batch<'_>, state: &State) {
    INTENTS.save(batch, &state.intents);
    CARDS.save(batch, &state.cards);
    REFUNDS.save(batch, &state.refunds);
    ANSWERS.save(batch, &state.answers);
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
