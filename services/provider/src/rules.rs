//! The ledger's rules, as Stripe documents them: an intent is charged at most once, and never
//! refunded beyond its amount.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use sagabus::{Never, Rows};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::cards::{Card, Prepaid};
use crate::wire::{self, Answer, Delivery};

const MOMENT: TimeDelta = TimeDelta::seconds(1);

pub type Effects = sagabus::Effects<Never, Promise>;
pub type Metadata = BTreeMap<String, String>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub amount: i64,
    pub currency: String,
    pub status: Status,
    pub payment_method: Option<String>,
    pub metadata: Metadata,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decline_code: Option<String>,
    pub confirms: u32,
    pub refunds: u32,
    pub refunded: i64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    RequiresPaymentMethod,
    RequiresConfirmation,
    RequiresAction,
    Processing,
    Succeeded,
    Canceled,
    // Of refunds only.
    Pending,
    Failed,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Refund {
    pub intent: Uuid,
    pub amount: i64,
    pub currency: String,
    pub status: Status,
    pub metadata: Metadata,
}

/// The answer to a request that had an idempotency key.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub request: Uuid,
    pub answer: Answer,
}

#[derive(Default)]
pub struct State {
    pub intents: Rows<Uuid, Intent>,
    pub refunds: Rows<Uuid, Refund>,
    pub cards: Rows<Uuid, Prepaid>,
    pub answers: Rows<Uuid, Stored>,
}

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
    Complete(Promise),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
pub enum Promise {
    CompleteCharge(Uuid),
    CompleteRefund(Uuid),
}

impl From<Promise> for Input {
    fn from(promise: Promise) -> Self {
        Self { key: None, operation: Operation::Complete(promise) }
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
            Operation::Complete(promise) => self.complete(*promise),
        };
        outcome.unwrap_or_else(|refusal| refusal)
    }

    fn create(
        &mut self,
        id: Uuid,
        intent: &Intent,
        confirm: bool,
        effects: &mut Effects,
    ) -> Result<Answer, Answer> {
        // The id is found only when a commit that went unanswered is run again.
        if let Some(stored) = self.intents.get(&id) {
            return Ok(wire::intent(id, stored));
        }
        intent.payment_method.as_deref().map(|method| self.card(method)).transpose()?;
        self.intents.put(id, intent.clone());
        if confirm { self.confirm(id, None, effects) } else { Ok(wire::intent(id, intent)) }
    }

    fn confirm(
        &mut self,
        id: Uuid,
        payment_method: Option<String>,
        effects: &mut Effects,
    ) -> Result<Answer, Answer> {
        let mut intent = self.intent(id)?;
        let is_open =
            matches!(intent.status, Status::RequiresPaymentMethod | Status::RequiresConfirmation);
        let method = payment_method.or(intent.payment_method.clone()).filter(|_| is_open);
        let method = method.ok_or_else(|| wire::unexpected_state(id, &intent))?;
        let card = self.card(&method)?;
        (intent.payment_method, intent.decline_code, intent.confirms) =
            (Some(method), None, intent.confirms + 1);

        let mut decline = |code: &str| {
            (intent.payment_method, intent.decline_code) = (None, Some(code.to_owned()));
            Status::RequiresPaymentMethod
        };
        intent.status = match card {
            Card::Flaky if intent.confirms < 3 => Status::RequiresConfirmation,
            Card::Declined(code) => decline(code),
            Card::Prepaid(card) if !self.adjust_balance(card, -intent.amount) => {
                decline("insufficient_funds")
            }
            Card::NeedsAuthentication => Status::RequiresAction,
            Card::Processing => {
                effects.schedule("charge", effects.now + MOMENT, Promise::CompleteCharge(id));
                Status::Processing
            }
            _ => Status::Succeeded,
        };
        let answer = match card {
            _ if intent.decline_code.is_some() => wire::declined(id, &intent),
            Card::Flaky if intent.confirms == 1 => wire::server_error(),
            Card::Flaky if intent.confirms == 2 => wire::rate_limited(),
            Card::Slow | Card::RefundFails | Card::RefundPending => {
                Answer { delivery: Delivery::Late, ..wire::intent(id, &intent) }
            }
            Card::LostResponse => Answer { delivery: Delivery::Lost, ..wire::intent(id, &intent) },
            _ => wire::intent(id, &intent),
        };
        self.intents.put(id, intent);
        Ok(answer)
    }

    fn cancel(&mut self, id: Uuid) -> Result<Answer, Answer> {
        let intent = self.intent(id)?;
        if matches!(intent.status, Status::Processing | Status::Succeeded | Status::Canceled) {
            return Err(wire::unexpected_state(id, &intent));
        }
        Ok(self.set_status(id, intent, Status::Canceled))
    }

    fn refund(
        &mut self,
        id: Uuid,
        intent_id: Uuid,
        amount: Option<i64>,
        metadata: &Metadata,
        effects: &mut Effects,
    ) -> Result<Answer, Answer> {
        if let Some(stored) = self.refunds.get(&id) {
            return Ok(wire::refund(id, stored));
        }
        let mut intent = self.intent(intent_id)?;
        let left = intent.amount - intent.refunded;
        let amount = match amount.unwrap_or(left) {
            _ if intent.status != Status::Succeeded => {
                return Err(wire::unexpected_state(intent_id, &intent));
            }
            _ if left == 0 => {
                return Err(wire::invalid(
                    "charge_already_refunded",
                    None,
                    "This charge is refunded in full.",
                ));
            }
            amount if amount > left => {
                return Err(wire::invalid(
                    "amount_too_large",
                    Some("amount"),
                    "That is more than is left to refund.",
                ));
            }
            amount => amount,
        };
        let card = intent.payment_method.as_deref().and_then(Card::of);
        let status = match card {
            Some(Card::RefundFails) if intent.refunds == 0 => Status::Failed,
            Some(Card::RefundPending) => {
                effects.schedule("refund", effects.now + MOMENT, Promise::CompleteRefund(id));
                Status::Pending
            }
            _ => Status::Succeeded,
        };
        if let Some(Card::Prepaid(card)) = card {
            self.adjust_balance(card, amount);
        }
        intent.refunds += 1;
        intent.refunded += if status == Status::Failed { 0 } else { amount };
        let refund = Refund {
            intent: intent_id,
            amount,
            currency: intent.currency.clone(),
            status,
            metadata: metadata.clone(),
        };
        let answer = wire::refund(id, &refund);
        self.intents.put(intent_id, intent);
        self.refunds.put(id, refund);
        Ok(answer)
    }

    fn complete(&mut self, promise: Promise) -> Result<Answer, Answer> {
        match promise {
            Promise::CompleteCharge(id) => {
                Ok(self.set_status(id, self.intent(id)?, Status::Succeeded))
            }
            Promise::CompleteRefund(id) => {
                let pending =
                    self.refunds.get(&id).cloned().ok_or_else(|| wire::missing("refund"))?;
                let refund = Refund { status: Status::Succeeded, ..pending };
                self.refunds.put(id, refund.clone());
                Ok(wire::refund(id, &refund))
            }
        }
    }

    fn set_status(&mut self, id: Uuid, intent: Intent, status: Status) -> Answer {
        let intent = Intent { status, ..intent };
        let answer = wire::intent(id, &intent);
        self.intents.put(id, intent);
        answer
    }

    fn intent(&self, id: Uuid) -> Result<Intent, Answer> {
        self.intents.get(&id).cloned().ok_or_else(|| wire::missing("payment_intent"))
    }

    fn card(&self, payment_method: &str) -> Result<Card, Answer> {
        let exists =
            |card: &Card| !matches!(card, Card::Prepaid(id) if self.cards.get(id).is_none());
        let unknown =
            || wire::invalid("resource_missing", Some("payment_method"), "No such PaymentMethod.");
        Card::of(payment_method).filter(exists).ok_or_else(unknown)
    }

    /// Tells whether the balance could bear the change.
    fn adjust_balance(&mut self, card: Uuid, change: i64) -> bool {
        let balance = self.cards.get(&card).map_or(0, |card| card.balance) + change;
        if balance >= 0 {
            self.cards.put(card, Prepaid { balance });
        }
        balance >= 0
    }
}
