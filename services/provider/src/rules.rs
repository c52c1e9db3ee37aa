//! What can be asked of the ledger, and what an idempotency key does to a request.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::cards::Prepaid;
use crate::ledger::{Intent, Metadata, State, Status, Stored};
use crate::wire::{self, Answer, Delivery, Outcome};

/// How long a charge stays processing, and a refund pending.
pub const MOMENT: TimeDelta = TimeDelta::seconds(1);

pub type Effects = sagabus::Effects<Timer>;

pub struct Input {
    /// Hashes of the idempotency key, and of the request that carried it.
    pub key: Option<(Uuid, Uuid)>,
    pub operation: Operation,
}

pub enum Operation {
    Create { id: Uuid, intent: Intent, confirm: bool },
    Confirm { id: Uuid, payment_method: Option<String> },
    Cancel { id: Uuid },
    Refund { id: Uuid, intent: Uuid, amount: Option<i64>, metadata: Metadata },
    IssueCard { id: Uuid, balance: i64 },
    Complete(Timer),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
pub enum Timer {
    CompleteCharge(Uuid),
    CompleteRefund(Uuid),
    FailRefund { id: Uuid, intent: Uuid },
}

impl From<Timer> for Input {
    fn from(timer: Timer) -> Self {
        Self { key: None, operation: Operation::Complete(timer) }
    }
}

pub fn decide(state: &mut State, input: &Input, effects: &mut Effects) -> Answer {
    let Some((key, request)) = input.key else { return state.perform(&input.operation, effects) };
    match state.answers.get(&key) {
        Some(stored) if stored.request == request => {
            Answer { delivery: Delivery::Replayed, ..stored.answer.clone() }
        }
        Some(_) => wire::key_reused(),
        None => {
            let answer = state.perform(&input.operation, effects);
            // Even a 500 is stored. A request that was turned away is not.
            if answer.status != 429 {
                state.answers.put(key, Stored { request, answer: answer.clone() });
            }
            answer
        }
    }
}

impl State {
    fn perform(&mut self, operation: &Operation, effects: &mut Effects) -> Answer {
        let outcome = match operation {
            Operation::Create { id, intent, confirm } => {
                self.create(*id, intent, *confirm, effects)
            }
            Operation::Confirm { id, payment_method } => {
                self.confirm(*id, payment_method.clone(), effects)
            }
            Operation::Cancel { id } => self.cancel(*id),
            Operation::Refund { id, intent, amount, metadata } => {
                self.refund(*id, *intent, *amount, metadata, effects)
            }
            Operation::IssueCard { id, balance } => {
                self.cards.put(*id, Prepaid { balance: *balance });
                Ok(wire::card(*id, *balance))
            }
            Operation::Complete(timer) => self.complete(*timer),
        };
        outcome.unwrap_or_else(|refusal| refusal)
    }

    fn complete(&mut self, timer: Timer) -> Outcome {
        match timer {
            Timer::CompleteCharge(id) => self.set_intent_status(id, Status::Succeeded),
            Timer::CompleteRefund(id) => self.set_refund_status(id, Status::Succeeded),
            Timer::FailRefund { id, intent } => self.fail_refund(id, intent),
        }
    }
}
