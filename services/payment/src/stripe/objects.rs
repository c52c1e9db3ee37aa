//! The fields of Stripe's objects that payment reads.

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Intent {
    pub id: String,
    pub amount: i64,
    pub status: IntentStatus,
    last_payment_error: Option<Codes>,
}

#[derive(Deserialize)]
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

#[derive(Clone, Copy, PartialEq, Deserialize)]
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
