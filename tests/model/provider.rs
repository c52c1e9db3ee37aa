//! The provider as payment's calls see it. An intent is charged at most once, and refunded at most once.

use contracts::Money;
use internment::Intern;
use memoize::memoize;
use payment::rules::{Call, News};

/// A repeated call opens a second intent, which must never be charged.
const MAX_INTENTS: usize = 2;
const MAX_FAILED_REFUNDS: u32 = 2;

/// One order's intents. An intent's id is its index.
pub type Ledger = Intern<Vec<(Money, Intent)>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Intent {
    Open,
    Declined,
    Cancelled,
    Charged,
    Refunded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mood {
    Willing,
    Refusing,
}

#[memoize]
pub fn provider_answers(ledger: Ledger, call: Intern<Call>, mood: Mood) -> (Ledger, Intern<News>) {
    use Intent::*;
    use Mood::*;

    let mut intents = Vec::clone(&ledger);
    let index = |id: &str| id.parse::<usize>().unwrap();
    let refused = News::Refused { code: "card_declined".to_owned() };
    let news = match *call {
        Call::OpenIntent { .. } if mood == Refusing => refused,
        Call::OpenIntent { ref charge, .. } => {
            if intents.len() < MAX_INTENTS {
                intents.push((charge.amount, Open));
            }
            News::Opened { intent: (intents.len() - 1).to_string() }
        }
        Call::ConfirmIntent { ref intent, .. } => {
            let (_, intent) = &mut intents[index(intent)];
            if *intent == Open {
                *intent = if mood == Willing { Charged } else { Declined };
            }
            if matches!(intent, Charged | Refunded) { News::Succeeded } else { refused }
        }
        Call::ReverseIntent { ref intent, failures, .. } => match &mut intents[index(intent)].1 {
            Charged if mood == Refusing && failures < MAX_FAILED_REFUNDS => {
                News::UndoFailed { earlier_failures: failures, cause: "declined".to_owned() }
            }
            intent => {
                let refunded = matches!(intent, Charged | Refunded);
                *intent = if refunded { Refunded } else { Cancelled };
                News::Undone { refunded }
            }
        },
    };
    (Intern::new(intents), Intern::new(news))
}
