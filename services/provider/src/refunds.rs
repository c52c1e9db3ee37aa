//! A refund's life, as Stripe documents it. An intent is never refunded beyond its amount.

use uuid::Uuid;

use crate::cards::Card;
use crate::ledger::{Intent, Metadata, Refund, State, Status};
use crate::rules::{Effects, MOMENT, Timer};
use crate::wire::{self, Answer, Outcome};

impl State {
    pub fn refund(
        &mut self,
        id: Uuid,
        intent_id: Uuid,
        amount: Option<i64>,
        metadata: &Metadata,
        effects: &mut Effects,
    ) -> Outcome {
        if let Some(stored) = self.refunds.get(&id) {
            return Ok(wire::refund(id, stored));
        }
        let mut intent = self.intent(intent_id)?;
        let amount = refundable(intent_id, &intent, amount)?;
        let card = intent.payment_method.as_deref().and_then(Card::of);
        let mut pending_until = |timer| {
            effects.schedule("refund", effects.now + MOMENT, timer);
            Status::Pending
        };
        let status = match card {
            Some(Card::RefundFails) if intent.refunds == 0 => Status::Failed,
            Some(Card::RefundFailsLater) if intent.refunds == 0 => {
                pending_until(Timer::FailRefund { id, intent: intent_id })
            }
            Some(Card::RefundPending) => pending_until(Timer::CompleteRefund(id)),
            _ => Status::Succeeded,
        };
        if let Some(Card::Prepaid(card)) = card {
            self.adjust_balance(card, amount);
        }
        intent.refunds += 1;
        intent.refunded += if status == Status::Failed { 0 } else { amount };
        let (currency, metadata) = (intent.currency.clone(), metadata.clone());
        let refund = Refund { intent: intent_id, amount, currency, status, metadata };
        let answer = wire::refund(id, &refund);
        self.intents.put(intent_id, intent);
        self.refunds.put(id, refund);
        Ok(answer)
    }

    /// The money of a refund that fails can be refunded again.
    pub fn fail_refund(&mut self, id: Uuid, intent_id: Uuid) -> Outcome {
        let mut intent = self.intent(intent_id)?;
        intent.refunded -= self.refunds.get(&id).map_or(0, |refund| refund.amount);
        self.intents.put(intent_id, intent);
        self.set_refund_status(id, Status::Failed)
    }

    pub fn set_refund_status(&mut self, id: Uuid, status: Status) -> Outcome {
        let pending = self.refunds.get(&id).cloned().ok_or_else(|| wire::missing("refund"))?;
        let refund = Refund { status, ..pending };
        let answer = wire::refund(id, &refund);
        self.refunds.put(id, refund);
        Ok(answer)
    }
}

/// The amount that was asked for, or else all that is left.
fn refundable(id: Uuid, intent: &Intent, asked: Option<i64>) -> Result<i64, Answer> {
    let left = intent.amount - intent.refunded;
    let amount = asked.unwrap_or(left);
    if intent.status != Status::Succeeded {
        Err(wire::unexpected_state(id, intent))
    } else if left == 0 {
        Err(wire::invalid("charge_already_refunded", None, "This charge is refunded in full."))
    } else if amount > left {
        Err(wire::invalid("amount_too_large", Some("amount"), "That is more than is left."))
    } else {
        Ok(amount)
    }
}
