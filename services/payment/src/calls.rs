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
            (order_id, or_refusal(open(provider, order_id, &charge).await, declined)?)
        }
        Call::ConfirmIntent { order_id, intent } => {
            (order_id, or_refusal(confirm(provider, &intent).await, declined)?)
        }
        Call::ReverseIntent { order_id, intent, failures } => {
            let failed = |code| News::UndoFailed {
                earlier_failures: failures,
                cause: format!("the provider refused the refund ({code})"),
            };
            (order_id, or_refusal(reverse(provider, order_id, &intent, failures).await, failed)?)
        }
    };
    Ok(Input { order_id, news })
}

/// A refusal is news for the rules. An outage is not: the call is made again.
fn or_refusal(
    outcome: Result<News, Error>,
    refusal: impl FnOnce(String) -> News,
) -> Result<News, Outage> {
    outcome.or_else(|error| match error {
        Error::Refused { code } => Ok(refusal(code)),
        Error::Unavailable { outage, .. } => Err(outage),
    })
}

/// Safe whatever the cause, because the undo that follows looks at the intent itself.
fn declined(code: String) -> News {
    News::Refused { code }
}

async fn open(provider: &Stripe, order_id: OrderId, charge: &Charge) -> Result<News, Error> {
    Ok(News::Opened { intent: provider.create_intent(order_id, charge).await?.id })
}

async fn confirm(provider: &Stripe, id: &str) -> Result<News, Error> {
    let (intent, error) = resolve(provider, id, provider.confirm_intent(id).await).await?;
    match intent.status {
        IntentStatus::Succeeded => Ok(News::Succeeded),
        IntentStatus::RequiresPaymentMethod | IntentStatus::Canceled => {
            Ok(declined(intent.decline_code()))
        }
        // No customer is here to pass a challenge.
        IntentStatus::RequiresAction => Ok(declined("authentication_required".to_owned())),
        IntentStatus::Processing => Err(not_yet("the charge is still processing")),
        IntentStatus::RequiresConfirmation => {
            Err(error.unwrap_or_else(|| not_yet("the intent is not confirmed yet")))
        }
    }
}

async fn reverse(
    provider: &Stripe,
    order_id: OrderId,
    id: &str,
    failures: u32,
) -> Result<News, Error> {
    let (intent, error) = resolve(provider, id, provider.cancel_intent(id).await).await?;
    match intent.status {
        IntentStatus::Canceled => Ok(News::Undone { refunded: false }),
        IntentStatus::Succeeded => {
            refund(provider, order_id, &intent, failures).await?;
            Ok(News::Undone { refunded: true })
        }
        IntentStatus::Processing => Err(not_yet("the charge is still processing")),
        _ => Err(error.unwrap_or_else(|| not_yet("the intent is not cancelled yet"))),
    }
}

/// Refused, done before, or no answer: after any error, only the intent itself can tell.
async fn resolve(
    provider: &Stripe,
    id: &str,
    outcome: Result<Intent, Error>,
) -> Result<(Intent, Option<Error>), Error> {
    match outcome {
        Ok(intent) => Ok((intent, None)),
        Err(error) => Ok((provider.retrieve_intent(id).await?, Some(error))),
    }
}

/// Succeeds once the whole amount is back with the customer, whoever refunded it.
async fn refund(
    provider: &Stripe,
    order_id: OrderId,
    intent: &Intent,
    failures: u32,
) -> Result<(), Error> {
    let pending = || not_yet("the refund is still pending");
    for spoilt_keys in 0..MAX_KEYS {
        let earlier = provider.list_refunds(&intent.id).await?;
        let with_status = |status| earlier.iter().filter(move |refund| refund.status == status);
        let returned: i64 = with_status(RefundStatus::Succeeded).map(|refund| refund.amount).sum();
        if returned >= intent.amount {
            return Ok(());
        } else if with_status(RefundStatus::Pending).next().is_some() {
            return Err(pending());
        }

        let key = format!("refund-{order_id}-{failures}-{spoilt_keys}");
        let answer = match provider.refund_the_rest(order_id, &intent.id, &key).await {
            Err(Error::Unavailable { replayed: true, .. }) => continue,
            // Another worker got there first.
            Err(Error::Refused { code }) if code == "charge_already_refunded" => continue,
            answer => answer?,
        };
        // A replayed answer is as it was then. The list is as it is now.
        let refund = earlier.into_iter().find(|listed| listed.id == answer.id).unwrap_or(answer);
        return match refund.status {
            RefundStatus::Succeeded => Ok(()),
            RefundStatus::Pending => Err(pending()),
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
