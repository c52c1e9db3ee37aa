//! A PaymentIntent's life, as Stripe documents it. It is charged at most once.

use uuid::Uuid;

use crate::cards::Card;
use crate::ledger::{Intent, State, Status};
use crate::rules::{Effects, MOMENT, Timer};
use crate::wire::{self, Answer, Delivery, Outcome};

impl State {
    pub fn create(
        &mut self,
        id: Uuid,
        intent: &Intent,
        confirm: bool,
        effects: &mut Effects,
    ) -> Outcome {
        // The id is found only when a commit that went unanswered is run again.
        if let Some(stored) = self.intents.get(&id) {
            return Ok(wire::intent(id, stored));
        }
        intent.payment_method.as_deref().map(|method| self.card(method)).transpose()?;
        self.intents.put(id, intent.clone());
        if confirm { self.confirm(id, None, effects) } else { Ok(wire::intent(id, intent)) }
    }

    pub fn confirm(
        &mut self,
        id: Uuid,
        payment_method: Option<String>,
        effects: &mut Effects,
    ) -> Outcome {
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
                effects.schedule("charge", effects.now + MOMENT, Timer::CompleteCharge(id));
                Status::Processing
            }
            _ => Status::Succeeded,
        };
        let answer = match card {
            _ if intent.decline_code.is_some() => wire::declined(id, &intent),
            Card::Flaky if intent.confirms == 1 => wire::server_error(),
            Card::Flaky if intent.confirms == 2 => wire::rate_limited(),
            Card::Slow | Card::RefundFails | Card::RefundPending | Card::RefundFailsLater => {
                Answer { delivery: Delivery::Late, ..wire::intent(id, &intent) }
            }
            Card::LostResponse => Answer { delivery: Delivery::Lost, ..wire::intent(id, &intent) },
            _ => wire::intent(id, &intent),
        };
        self.intents.put(id, intent);
        Ok(answer)
    }

    pub fn cancel(&mut self, id: Uuid) -> Outcome {
        let intent = self.intent(id)?;
        if matches!(intent.status, Status::Processing | Status::Succeeded | Status::Canceled) {
            return Err(wire::unexpected_state(id, &intent));
        }
        self.set_intent_status(id, Status::Canceled)
    }

    pub fn set_intent_status(&mut self, id: Uuid, status: Status) -> Outcome {
        let intent = Intent { status, ..self.intent(id)? };
        let answer = wire::intent(id, &intent);
        self.intents.put(id, intent);
        Ok(answer)
    }
}
