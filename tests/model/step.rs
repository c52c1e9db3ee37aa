//! Everything that can happen to an order, and when.

use contracts::{Message, ServiceName};
use internment::Intern;
use payment::rules::{Call, News};

use crate::checkout::Checkout;
use crate::provider::Mood;
use crate::services::{Clock, Outstanding};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// The customer sends the order, or sends it again under the same key.
    Submit,
    Cancel,
    /// The deadline, or a repeat of the outcome.
    Remind,
    Deliver(ServiceName, Intern<Message>, Clock),
    LoseAllMessages,
    /// A call takes effect at the provider. Its answer may come back later, or never.
    Call(Intern<Call>, Mood),
    Answer(Intern<Call>, Intern<News>),
    OperatorRetries(Intern<Call>),
    OperatorDiscards,
}

impl Checkout {
    pub fn steps(&self) -> Vec<Step> {
        let mut steps = Vec::with_capacity(64);
        steps.push(Step::Submit);
        steps.extend(self.order.map(|_| Step::Cancel));
        for (service, message) in self.queued.iter() {
            steps.push(Step::Deliver(service, message, Clock::InTime));
            if matches!(service, ServiceName::Order | ServiceName::Payment) {
                steps.push(Step::Deliver(service, message, Clock::PastDeadline));
            }
        }
        for call in self.started.iter() {
            steps.extend([Step::Call(call, Mood::Willing), Step::Call(call, Mood::Refusing)]);
        }
        steps.extend(self.answers.iter().map(|(call, news)| Step::Answer(call, news)));
        if let Outstanding::Parked(call) = self.outstanding {
            steps.extend([Step::OperatorRetries(call), Step::OperatorDiscards]);
        }
        steps.extend(self.reminder.map(|_| Step::Remind));
        steps.push(Step::LoseAllMessages);
        steps
    }

    /// Whether a working shop is bound to take this step. No customer or stale worker is.
    pub fn must_take(&self, step: Step) -> bool {
        match step {
            Step::Deliver(_, _, Clock::InTime) | Step::Remind | Step::OperatorRetries(_) => true,
            Step::Call(call, Mood::Willing) | Step::Answer(call, _) => {
                self.outstanding == Outstanding::Due(call)
            }
            _ => false,
        }
    }
}
