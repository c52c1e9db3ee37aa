//! What each call does at the provider, so that it is safe after any unknown outcome.
//!
//! Opening and confirming send no idempotency key. A second intent moves no money, and an intent is
//! charged at most once; a key would only make the provider replay a stored 500.

use std::time::Duration;

use contracts::{Charge, OrderId};
use sagabus::{Failure, Outage};

use crate::rules::{Call, Input, News};
use crate::stripe::{Error, Intent, IntentStatus, RefundStatus, Stripe};

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// How many keys of one refund may be spoilt by stored 500s before an operator is asked.
const MAX_KEYS: u32 = 20;

pub async fn make(provider: &Stripe, call: Call) -> Result<Input, Failure> {
    let (order_id, news) = match call {
        Call::OpenIntent { order_id, charge } => {
            (order_id, open(provider, order_id, &charge).await)
        }
        Call::ConfirmIntent { order_id, intent } => (order_id, confirm(provider, &intent).await),
        Call::ReverseIntent { order_id, intent, failures } => {
            match reverse(provider, order_id, &intent, failures).await {
                Err(Error::Refused { code }) => {
                    let cause = format!("the provider refused the refund ({code})");
                    (order_id, Ok(News::UndoFailed { earlier_failures: failures, cause }))
                }
                outcome => (order_id, outcome),
            }
        }
    };
    match news {
        Ok(news) => Ok(Input { order_id, news }),
        Err(Error::Unavailable { outage, .. }) => Err(outage.into()),
        Err(Error::Refused { code }) => {
            Err(format!("the provider refused the call ({code})").into())
        }
    }
}

async fn open(provider: &Stripe, order_id: OrderId, charge: &Charge) -> Result<News, Error> {
    match provider.create_intent(order_id, charge).await {
        Ok(intent) => Ok(News::Opened { intent: intent.id }),
        Err(Error::Refused { code }) => Ok(News::Refused { code }),
        Err(unavailable) => Err(unavailable),
    }
}

async fn confirm(provider: &Stripe, id: &str) -> Result<News, Error> {
    let intent = match provider.confirm_intent(id).await {
        Ok(intent) => intent,
        // Declined, confirmed before, or no answer: only the intent itself can tell.
        Err(error) => match provider.retrieve_intent(id).await? {
            Intent { status: IntentStatus::RequiresConfirmation, .. } => return Err(error),
            intent => intent,
        },
    };
    match intent.status {
        IntentStatus::Succeeded => Ok(News::Succeeded),
        IntentStatus::RequiresPaymentMethod | IntentStatus::Canceled => {
            Ok(News::Refused { code: intent.decline_code() })
        }
        // No customer is here to pass a challenge. The undo that follows cancels the intent.
        IntentStatus::RequiresAction => {
            Ok(News::Refused { code: "authentication_required".to_owned() })
        }
        IntentStatus::RequiresConfirmation | IntentStatus::Processing => {
            Err(not_yet("the charge is still processing"))
        }
    }
}

async fn reverse(
    provider: &Stripe,
    order_id: OrderId,
    id: &str,
    failures: u32,
) -> Result<News, Error> {
    let (status, refusal) = match provider.cancel_intent(id).await {
        Ok(intent) => (intent.status, None),
        Err(error) => (provider.retrieve_intent(id).await?.status, Some(error)),
    };
    match status {
        IntentStatus::Canceled => Ok(News::Undone { refunded: false }),
        IntentStatus::Succeeded => refund(provider, order_id, id, failures).await,
        IntentStatus::Processing => Err(not_yet("the charge is still processing")),
        _ => Err(refusal.unwrap_or_else(|| not_yet("the intent is not cancelled yet"))),
    }
}

async fn refund(
    provider: &Stripe,
    order_id: OrderId,
    intent: &str,
    failures: u32,
) -> Result<News, Error> {
    for spoilt_keys in 0..MAX_KEYS {
        let earlier = provider.list_refunds(intent).await?;
        let refund = match earlier.iter().find(|refund| refund.status != RefundStatus::Failed) {
            Some(live) => live.clone(),
            None => match provider
                .create_refund(
                    order_id,
                    intent,
                    &format!("refund-{order_id}-{failures}-{spoilt_keys}"),
                )
                .await
            {
                // A replayed answer is as it was then. The list is as it is now.
                Ok(refund) => {
                    earlier.into_iter().find(|listed| listed.id == refund.id).unwrap_or(refund)
                }
                Err(Error::Unavailable { replayed: true, .. }) => continue,
                // Another worker got there first.
                Err(Error::Refused { code }) if code == "charge_already_refunded" => continue,
                Err(error) => return Err(error),
            },
        };
        return match refund.status {
            RefundStatus::Succeeded => Ok(News::Undone { refunded: true }),
            RefundStatus::Pending => Err(not_yet("the refund is still pending")),
            RefundStatus::Failed => {
                Err(Error::Refused { code: refund.failure_reason.unwrap_or("failed".to_owned()) })
            }
        };
    }
    Err(Error::Refused { code: "it keeps failing".to_owned() })
}

fn not_yet(cause: &str) -> Error {
    Error::Unavailable {
        outage: Outage { cause: cause.to_owned(), retry_after: ASK_AGAIN_AFTER },
        replayed: false,
    }
}
