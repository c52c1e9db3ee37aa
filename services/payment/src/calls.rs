//! What each call does at the provider, so that it is safe after any unknown outcome.
//!
//! Opening and confirming send no idempotency key. A second intent moves no money, and an intent is
//! charged at most once; a key would only make the provider replay a stored 500.

use std::time::Duration;

use contracts::{Charge, OrderId};
use sagabus::Outage;

use crate::provider::{Error, Intent, IntentStatus, Provider, RefundStatus};
use crate::rules::{Call, Event};

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// How many keys of one refund may be spoilt by stored 500s before an operator is asked.
const MAX_KEYS: u32 = 20;

pub async fn make(provider: &impl Provider, call: Call) -> Result<Event, Outage> {
    match call {
        Call::OpenIntent { order_id, charge } => {
            or_refusal(open(provider, order_id, &charge).await, declined)
        }
        Call::ConfirmIntent { intent, .. } => {
            or_refusal(confirm(provider, &intent).await, declined)
        }
        Call::ReverseIntent { order_id, intent, failures } => {
            let failed = |code| Event::UndoFailed {
                earlier_failures: failures,
                cause: format!("the provider refused the refund ({code})"),
            };
            // Boxed, like all that is rare, so that the future of every call is not as large as this one's.
            or_refusal(Box::pin(reverse(provider, order_id, &intent, failures)).await, failed)
        }
    }
}

/// A refusal is an event for the rules. An outage is not: the call is made again.
fn or_refusal(
    outcome: Result<Event, Error>,
    refusal: impl FnOnce(String) -> Event,
) -> Result<Event, Outage> {
    outcome.or_else(|error| match error {
        Error::Refused { code } | Error::Declined { code } => Ok(refusal(code)),
        Error::Unavailable { outage, .. } => Err(outage),
    })
}

/// Safe whatever the cause, because the undo that follows looks at the intent itself.
fn declined(code: String) -> Event {
    Event::Refused { code }
}

async fn open(
    provider: &impl Provider,
    order_id: OrderId,
    charge: &Charge,
) -> Result<Event, Error> {
    Ok(Event::Opened { intent: provider.create_intent(order_id, charge).await?.id })
}

async fn confirm(provider: &impl Provider, id: &str) -> Result<Event, Error> {
    let (intent, error) = resolve(provider, id, provider.confirm_intent(id).await).await?;
    match intent.status {
        IntentStatus::Succeeded => Ok(Event::Succeeded),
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
    provider: &impl Provider,
    order_id: OrderId,
    id: &str,
    failures: u32,
) -> Result<Event, Error> {
    let (intent, error) = resolve(provider, id, provider.cancel_intent(id).await).await?;
    match intent.status {
        IntentStatus::Canceled => Ok(Event::Undone { refunded: false }),
        IntentStatus::Succeeded => {
            refund(provider, order_id, &intent, failures).await?;
            Ok(Event::Undone { refunded: true })
        }
        IntentStatus::Processing => Err(not_yet("the charge is still processing")),
        _ => Err(error.unwrap_or_else(|| not_yet("the intent is not cancelled yet"))),
    }
}

/// Refused, done before, or no answer: after any error but a decline, only the intent itself can tell.
async fn resolve(
    provider: &impl Provider,
    id: &str,
    outcome: Result<Intent, Error>,
) -> Result<(Intent, Option<Error>), Error> {
    match outcome {
        Ok(intent) => Ok((intent, None)),
        Err(decline @ Error::Declined { .. }) => Err(decline),
        Err(error) => Ok((Box::pin(provider.retrieve_intent(id)).await?, Some(error))),
    }
}

/// Succeeds once the whole amount is back with the customer, whoever refunded it.
async fn refund(
    provider: &impl Provider,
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
