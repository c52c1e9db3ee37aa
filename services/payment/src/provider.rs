//! What payment needs of a card provider, in the terms of Stripe's API.

use contracts::{Charge, OrderId};
use sagabus::Outage;
use serde::Deserialize;

/// Each method is one request. The model check has a provider of its own.
pub trait Provider: Send + Sync + 'static {
    fn create_intent(
        &self,
        order_id: OrderId,
        charge: &Charge,
    ) -> impl Future<Output = Result<Intent, Error>> + Send;
    fn confirm_intent(&self, id: &str) -> impl Future<Output = Result<Intent, Error>> + Send;
    fn cancel_intent(&self, id: &str) -> impl Future<Output = Result<Intent, Error>> + Send;
    fn retrieve_intent(&self, id: &str) -> impl Future<Output = Result<Intent, Error>> + Send;
    fn refund_the_rest(
        &self,
        order_id: OrderId,
        intent: &str,
        key: &str,
    ) -> impl Future<Output = Result<Refund, Error>> + Send;
    fn list_refunds(&self, intent: &str)
    -> impl Future<Output = Result<Vec<Refund>, Error>> + Send;
}

pub enum Error {
    /// The provider understood, and said no.
    Refused { code: String },
    /// The card's bank said no, so nothing was charged.
    Declined { code: String },
    /// Anything may have happened. `replayed` marks an error stored under the idempotency key.
    Unavailable { outage: Outage, replayed: bool },
}

#[derive(Deserialize)]
pub struct Intent {
    pub id: String,
    pub amount: i64,
    pub status: IntentStatus,
    pub last_payment_error: Option<Codes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IntentStatus {
    RequiresPaymentMethod,
    RequiresConfirmation,
    RequiresAction,
    Canceled,
    Succeeded,
    #[serde(other)]
    Processing,
}

#[derive(Deserialize)]
pub struct Refund {
    pub id: String,
    pub amount: i64,
    pub status: RefundStatus,
    pub failure_reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefundStatus {
    Succeeded,
    #[serde(alias = "canceled")]
    Failed,
    #[serde(other)]
    Pending,
}

/// An error's codes. Its message is never read, because it may quote the payment method.
#[derive(Deserialize)]
pub struct Codes {
    code: Option<String>,
    decline_code: Option<String>,
}

impl Codes {
    pub fn best(self) -> Option<String> {
        self.decline_code.or(self.code)
    }
}

impl Intent {
    pub fn decline_code(self) -> String {
        self.last_payment_error.and_then(Codes::best).unwrap_or("card_declined".to_owned())
    }
}
