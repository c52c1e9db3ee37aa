//! All that the system holds about one order, and what each step does to it.

use contracts::api::{Settlement, Status, Stock};
use contracts::{Message, MessageType, OrderId, ServiceName, Style, subscriptions};
use internment::Intern;
use inventory::rules::Reservation;
use memoize::memoize;
use orchestrator::rules::Saga;
use order::rules::{Order, Promise};
use payment::rules::{Call, News, Payment};
use uuid::Uuid;

use crate::provider::{Ledger, provider_answers};
use crate::services::{
    Clock, OrderInput, Outstanding, PaymentInput, Row, inventory_decides, orchestrator_decides,
    order_decides, payment_decides,
};
use crate::set::Set;
use crate::step::Step;

/// Long enough for the longest chain of steps, each of which waits for the one before.
const MAX_ROUNDS: usize = 16;

/// A part of the protocol that the model throws away, to show that the check can fail.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Omission {
    InventoryTombstone,
    PaymentTombstone,
    Repeat,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Checkout {
    id: OrderId,
    style: Style,
    omission: Option<Omission>,

    pub order: Row<Order>,
    pub reminder: Row<Promise>,
    pub reservation: Row<Reservation>,
    pub payment: Row<Payment>,
    pub outstanding: Outstanding,
    pub saga: Row<Saga>,
    pub ledger: Ledger,

    // Nothing is used up: what is in these sets can happen in any order, any number of times.
    pub queued: Set<(ServiceName, Intern<Message>)>,
    pub started: Set<Intern<Call>>,
    pub answers: Set<(Intern<Call>, Intern<News>)>,

    // What the properties need to know of the past.
    pub first_outcome: Option<Status>,
    pub made_twice: bool,
    pub error: Row<String>,
}

type Outcome = Result<(), Intern<String>>;

impl Checkout {
    pub fn new(number: u128, style: Style, omission: Option<Omission>) -> Self {
        Self {
            id: OrderId(Uuid::from_u128(number)),
            style,
            omission,
            order: None,
            reminder: None,
            reservation: None,
            payment: None,
            outstanding: Outstanding::Nothing,
            saga: None,
            ledger: Ledger::default(),
            queued: Set::new(),
            started: Set::new(),
            answers: Set::new(),
            first_outcome: None,
            made_twice: false,
            error: None,
        }
    }

    pub fn is(&self, status: Status) -> bool {
        self.order.is_some_and(|order| order.status == status)
    }

    pub fn is_settled(&self) -> bool {
        self.order.is_some_and(|order| order.settlement == Settlement::Done)
    }

    pub fn take(&mut self, step: Step, stock: &mut Intern<Stock>) {
        if let Err(error) = self.try_to_take(step, stock) {
            self.error = Some(error);
        }
    }

    /// Takes the chosen steps, round after round, until the order is settled or nothing changes.
    pub fn run(&mut self, stock: &mut Intern<Stock>, chosen: fn(&Self, Step) -> bool) {
        for _ in 0..MAX_ROUNDS {
            let before = *self;
            for step in self.steps() {
                if chosen(self, step) {
                    self.take(step, stock);
                }
            }
            if self.is_settled() || *self == before {
                break;
            }
        }
    }

    fn try_to_take(&mut self, step: Step, stock: &mut Intern<Stock>) -> Outcome {
        match step {
            Step::Submit => self.tell_order(OrderInput::Submit(self.style), Clock::InTime)?,
            Step::Cancel => self.tell_order(OrderInput::Cancel, Clock::InTime)?,
            Step::Remind => {
                if let Some(promise) = self.reminder.take() {
                    self.tell_order(OrderInput::Keep(promise), Clock::PastDeadline)?;
                }
            }
            Step::Deliver(service, message, clock) => match service {
                ServiceName::Order => self.tell_order(OrderInput::Hear(message), clock)?,
                ServiceName::Payment => self.tell_payment(PaymentInput::Hear(message), clock)?,
                ServiceName::Inventory => self.tell_inventory(message, stock)?,
                ServiceName::Orchestrator => self.tell_orchestrator(message)?,
                ServiceName::Provider | ServiceName::Web => unreachable!("not a participant"),
            },
            Step::LoseAllMessages => self.queued = Set::new(),
            Step::Call(call, mood) => {
                let (ledger, news) = provider_answers(self.ledger, call, mood);
                self.ledger = ledger;
                self.answers.insert((call, news));
            }
            // The bus would drop a stale worker's answer. Here the rules must bear it.
            Step::Answer(call, news) => {
                if self.outstanding == Outstanding::Due(call) {
                    self.outstanding = Outstanding::Nothing;
                }
                self.tell_payment(PaymentInput::Answer(news), Clock::InTime)?;
            }
            Step::OperatorRetries(call) => self.promise(Outstanding::Due(call)),
            Step::OperatorDiscards => self.promise(Outstanding::Nothing),
        }
        Ok(())
    }

    fn tell_order(&mut self, input: OrderInput, clock: Clock) -> Outcome {
        let decision = order_decides(self.id, self.order, input, clock)?;
        let (order, made_another) = decision.rows;
        self.order = order;
        self.made_twice |= made_another;
        let outcome = order.map(|order| order.status).filter(|status| *status != Status::Pending);
        self.first_outcome = self.first_outcome.or(outcome);
        self.reminder = decision.promise.unwrap_or(self.reminder);
        if self.omission == Some(Omission::Repeat) {
            self.reminder.take_if(|promise| matches!(**promise, Promise::RepeatOutcome { .. }));
        }
        self.publish(&decision.messages)
    }

    fn tell_inventory(&mut self, message: Intern<Message>, stock: &mut Intern<Stock>) -> Outcome {
        let decision = inventory_decides(self.id, self.reservation, *stock, message)?;
        (self.reservation, *stock) = decision.rows;
        if self.omission == Some(Omission::InventoryTombstone) {
            self.reservation.take_if(|row| **row == Reservation::Tombstone);
        }
        self.publish(&decision.messages)
    }

    fn tell_payment(&mut self, input: PaymentInput, clock: Clock) -> Outcome {
        let decision = payment_decides(self.id, self.payment, input, clock)?;
        self.payment = decision.rows;
        if self.omission == Some(Omission::PaymentTombstone) {
            self.payment.take_if(|row| matches!(**row, Payment::Reversed { intent: None, .. }));
        }
        match decision.promise {
            // Parking yields to a promise that is already there.
            Some(Outstanding::Parked(_)) if self.outstanding != Outstanding::Nothing => {}
            Some(outstanding) => self.promise(outstanding),
            None => {}
        }
        self.publish(&decision.messages)
    }

    fn tell_orchestrator(&mut self, message: Intern<Message>) -> Outcome {
        let decision = orchestrator_decides(self.id, self.saga, message)?;
        self.saga = decision.rows;
        self.publish(&decision.messages)
    }

    fn promise(&mut self, outstanding: Outstanding) {
        self.outstanding = outstanding;
        if let Outstanding::Due(call) = outstanding {
            self.started.insert(call);
        }
    }

    fn publish(&mut self, messages: &[Intern<Message>]) -> Outcome {
        for &message in messages {
            let services = subscribers(message, self.style);
            if services.is_empty() {
                return Err(Intern::new(format!("nobody subscribes to {message:?}")));
            }
            services.iter().for_each(|&service| self.queued.insert((service, message)));
        }
        Ok(())
    }
}

#[memoize]
fn subscribers(message: Intern<Message>, style: Style) -> Intern<Vec<ServiceName>> {
    let route = (MessageType::from(&*message), Some(style));
    let rows = subscriptions().filter(|row| (row.message, row.style) == route);
    Intern::new(rows.map(|row| row.service).collect())
}
