//! The provider, one request at a time, for payment's real calls to use.
//!
//! It is less careful than Stripe: every new key refunds the whole amount again.

use contracts::{Charge, OrderId};
use payment::provider::{Error, Intent, IntentStatus, Provider, Refund, RefundStatus};
use sagabus::Outage;
use sagabus::sim::Outside;

/// A repeated call opens a second intent, which must never be charged.
const MAX_INTENTS: usize = 2;
const MAX_FAILED_REFUNDS: usize = 2;

const WORKS: &str = "works";
const IS_LOST: &str = "is lost";
const TIMES_OUT: &str = "takes effect and times out";
const IS_DECLINED: &str = "is declined";
const IS_PENDING: &str = "is pending";
const BREAKS: &str = "takes effect and stores a 500";

/// An id is an index.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    pub intents: Vec<(i64, IntentStatus)>,
    /// Each with its key.
    pub refunds: Vec<(String, RefundStatus)>,
    pub key_with_a_500: Option<String>,
}

impl Ledger {
    pub fn charges(&self) -> Vec<i64> {
        let charged = self.intents.iter().filter(|(_, status)| *status == IntentStatus::Succeeded);
        charged.map(|(amount, _)| *amount).collect()
    }

    pub fn refunds(&self, wanted: RefundStatus) -> usize {
        self.refunds.iter().filter(|(_, status)| *status == wanted).count()
    }

    fn intent(&self, index: usize) -> Intent {
        let (amount, status) = self.intents[index];
        Intent { id: index.to_string(), amount, status, last_payment_error: None }
    }

    fn refund(&self, index: usize) -> Refund {
        let (amount, status) = (self.charges()[0], self.refunds[index].1);
        Refund { id: index.to_string(), amount, status, failure_reason: None }
    }
}

pub struct Fake {
    pub ledger: Outside<Ledger>,
    /// As if payment did not look before it refunds.
    pub hides_refunds: bool,
}

impl Fake {
    /// Moves an intent on, if it is in one of these states.
    fn change(
        &self,
        id: &str,
        from: &[IntentStatus],
        to: IntentStatus,
        fate: &str,
    ) -> Result<Intent, Error> {
        self.ledger.with(|ledger| {
            let index: usize = id.parse().unwrap();
            let status = &mut ledger.intents[index].1;
            if fate == IS_LOST {
                return Err(unavailable(false));
            } else if !from.contains(status) {
                return Err(refused());
            }
            *status = to;
            match fate {
                WORKS => Ok(ledger.intent(index)),
                IS_DECLINED => Err(Error::Declined { code: "card_declined".to_owned() }),
                _ => Err(unavailable(false)),
            }
        })
    }

    fn may_fail_a_refund(&self) -> bool {
        self.ledger.with(|ledger| ledger.refunds(RefundStatus::Failed) < MAX_FAILED_REFUNDS)
    }
}

impl Provider for Fake {
    async fn create_intent(&self, _: OrderId, charge: &Charge) -> Result<Intent, Error> {
        if self.ledger.choose("opening", &[WORKS, IS_DECLINED]) == IS_DECLINED {
            return Err(refused());
        }
        self.ledger.with(|ledger| {
            ledger.intents.push((charge.amount.get(), IntentStatus::RequiresConfirmation));
            ledger.intents.truncate(MAX_INTENTS);
            Ok(ledger.intent(ledger.intents.len() - 1))
        })
    }

    async fn confirm_intent(&self, id: &str) -> Result<Intent, Error> {
        let fate = self.ledger.choose("confirming", &[WORKS, IS_DECLINED, TIMES_OUT, IS_LOST]);
        let to = if fate == IS_DECLINED {
            IntentStatus::RequiresPaymentMethod
        } else {
            IntentStatus::Succeeded
        };
        self.change(id, &[IntentStatus::RequiresConfirmation], to, fate)
    }

    async fn cancel_intent(&self, id: &str) -> Result<Intent, Error> {
        let fate = self.ledger.choose("cancelling", &[WORKS, TIMES_OUT, IS_LOST]);
        let open = [IntentStatus::RequiresConfirmation, IntentStatus::RequiresPaymentMethod];
        self.change(id, &open, IntentStatus::Canceled, fate)
    }

    async fn retrieve_intent(&self, id: &str) -> Result<Intent, Error> {
        match self.ledger.choose("reading", &[WORKS, IS_LOST]) {
            WORKS => Ok(self.ledger.with(|ledger| ledger.intent(id.parse().unwrap()))),
            _ => Err(unavailable(false)),
        }
    }

    async fn refund_the_rest(&self, _: OrderId, _: &str, key: &str) -> Result<Refund, Error> {
        let before = self.ledger.with(|ledger| ledger.clone());
        if before.key_with_a_500.as_deref() == Some(key) {
            return Err(unavailable(true));
        } else if let Some(index) = before.refunds.iter().position(|(used, _)| used == key) {
            return Ok(before.refund(index));
        }
        let mut fates = vec![WORKS, IS_PENDING, TIMES_OUT];
        fates.extend(self.may_fail_a_refund().then_some(IS_DECLINED));
        fates.extend(before.refunds.is_empty().then_some(BREAKS));
        let fate = self.ledger.choose("refunding", &fates);
        self.ledger.with(|ledger| {
            ledger.refunds.push((key.to_owned(), refund_status(fate)));
            if fate == BREAKS {
                ledger.key_with_a_500 = Some(key.to_owned());
            }
            match fate {
                BREAKS | TIMES_OUT => Err(unavailable(false)),
                _ => Ok(ledger.refund(before.refunds.len())),
            }
        })
    }

    async fn list_refunds(&self, _: &str) -> Result<Vec<Refund>, Error> {
        if self.ledger.with(|ledger| ledger.refunds(RefundStatus::Pending)) > 0 {
            let mut fates = vec![WORKS, IS_PENDING];
            fates.extend(self.may_fail_a_refund().then_some(IS_DECLINED));
            let status = refund_status(self.ledger.choose("the pending refund", &fates));
            self.ledger.with(|ledger| ledger.refunds.last_mut().unwrap().1 = status);
        }
        let all = self
            .ledger
            .with(|ledger| (0..ledger.refunds.len()).map(|index| ledger.refund(index)).collect());
        Ok(if self.hides_refunds { Vec::new() } else { all })
    }
}

fn refund_status(fate: &str) -> RefundStatus {
    match fate {
        IS_PENDING => RefundStatus::Pending,
        IS_DECLINED => RefundStatus::Failed,
        _ => RefundStatus::Succeeded,
    }
}

fn refused() -> Error {
    Error::Refused { code: "card_declined".to_owned() }
}

fn unavailable(replayed: bool) -> Error {
    Error::Unavailable { outage: Outage::new("no answer"), replayed }
}
