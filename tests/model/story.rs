//! A counterexample in words.

use contracts::MessageType;
use payment::rules::Call;
use stateright::Path;

use crate::checkout::Checkout;
use crate::services::Clock;
use crate::shop::{Action, Stride, World};
use crate::step::Step;

pub fn tell(broken: &str, path: Path<World, Action>) -> String {
    let end = *path.last_state();
    let mut lines = vec![format!("Broken: {broken}")];
    for (number, action) in (1..).zip(path.into_actions()) {
        lines.push(format!("{number:>3}. {}", describe(action)));
    }
    lines.push(format!("The order: {}", summary(&end.subject)));
    lines.extend(end.rival.order.map(|_| format!("Its rival: {}", summary(&end.rival))));
    lines.join("\n")
}

fn describe(action: Action) -> String {
    let step = match action {
        Action::Subject(step) => step,
        Action::Rival(Stride::Orders) => return "the rival orders".into(),
        Action::Rival(Stride::Pays) => return "the rival pays".into(),
        Action::Rival(Stride::Cancels) => return "the rival cancels".into(),
    };
    match step {
        Step::Submit => "the customer orders".into(),
        Step::Cancel => "the customer cancels".into(),
        Step::Remind => "the deadline, or a repeat, comes due".into(),
        Step::Deliver(service, message, clock) => {
            let when = if clock == Clock::PastDeadline { ", past the deadline" } else { "" };
            format!("{service} hears {}{when}", MessageType::from(&*message))
        }
        Step::LoseAllMessages => "the broker loses every message".into(),
        Step::Call(call, mood) => {
            let verb = match *call {
                Call::OpenIntent { .. } => "open",
                Call::ConfirmIntent { .. } => "confirm",
                Call::ReverseIntent { .. } => "reverse",
            };
            format!("the provider is asked to {verb} an intent, and is {mood:?}").to_lowercase()
        }
        Step::Answer(_, news) => format!("payment gets the answer {news:?}"),
        Step::OperatorRetries(_) => "an operator retries the refund".into(),
        Step::OperatorDiscards => "an operator discards the refund".into(),
    }
}

fn summary(checkout: &Checkout) -> String {
    let order = checkout.order.map(|it| format!("{}, settlement {}", it.status, it.settlement));
    let intents: Vec<_> = checkout.ledger.iter().map(|(_, intent)| intent).collect();
    format!(
        "{}; reservation {}; payment {}; intents {intents:?}{}",
        order.unwrap_or("not stored".to_owned()),
        checkout.reservation.as_deref().map_or("none", Into::into),
        checkout.payment.as_deref().map_or("none", Into::into),
        checkout.error.map(|error| format!("; error: {error}")).unwrap_or_default(),
    )
}
