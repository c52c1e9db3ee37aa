//! The services' real rules, each as a function from one order's row to its next row and effects.
//!
//! The rules are pure, so each distinct decision is made once and remembered.

use chrono::{DateTime, Utc};
use contracts::api::{NewItem, NewOrder, Stock};
use contracts::{Message, Money, OrderId, Quantity, Reason, ServiceName, Sku, Style};
use internment::Intern;
use inventory::rules::Reservation;
use memoize::memoize;
use orchestrator::rules::Saga;
use order::pricing::Placement;
use order::rules::{Happening, Order, Promise};
use payment::rules::{Call, News, Payment};
use sagabus::{Change, Effects, Failure, Rows};
use uuid::Uuid;

pub type Row<T> = Option<Intern<T>>;
pub type Decided<T, P = ()> = Result<Intern<Decision<T, P>>, Intern<String>>;

#[derive(PartialEq, Eq, Hash)]
pub struct Decision<T, P> {
    pub rows: T,
    pub messages: Vec<Intern<Message>>,
    /// What the order's one promise in this service becomes, if it changes.
    pub promise: Option<P>,
}

/// Each decision reads its own clock, so no two clocks need agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Clock {
    InTime,
    PastDeadline,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum OrderInput {
    Submit(Style),
    Cancel,
    Keep(Intern<Promise>),
    Hear(Intern<Message>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum PaymentInput {
    Hear(Intern<Message>),
    Answer(Intern<News>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outstanding {
    Nothing,
    Due(Intern<Call>),
    Parked(Intern<Call>),
}

pub fn sku() -> Sku {
    "MUG".parse().unwrap()
}

/// The rows are the order, and whether its key has just made a second one.
#[memoize]
pub fn order_decides(
    id: OrderId,
    row: Row<Order>,
    input: OrderInput,
    clock: Clock,
) -> Decided<(Row<Order>, bool), Row<Promise>> {
    use order::rules::{Input, State, decide, hear};

    let mut state = State {
        orders: load(id, row),
        by_key: row.iter().map(|order| (order.idempotency_key.clone(), id)).collect(),
        prices: [(sku(), Money::new(1200).unwrap())].into(),
    };
    let input = match input {
        // Every request gets a fresh id, before anyone knows that it is a repeat.
        OrderInput::Submit(style) => {
            Input::Place(one_unit(if row.is_none() { id } else { OrderId(Uuid::max()) }, style))
        }
        OrderInput::Cancel => Input::Happened(id, Happening::Cancel(Reason::CustomerRequest)),
        OrderInput::Keep(promise) => Promise::clone(&promise).into(),
        OrderInput::Hear(message) => read(ServiceName::Order, hear, message)?,
    };
    let mut effects = Effects::at(clock.now());
    let _reply = decide(&mut state, &input, &mut effects).map_err(describe)?;

    // No rule reads these times, and the count of repeats only sets the length of a pause.
    let timeless = |order: &Order| Order { decided_at: None, settled_at: None, ..order.clone() };
    let row = state.orders.get(&id).map(timeless).map(Intern::new);
    let made_another = state.orders.changes().any(|(changed, ..)| *changed != id);
    decision((row, made_another), effects, |change| match change {
        Change::Schedule(Promise::RepeatOutcome { order_id, .. }, _) => {
            Some(Intern::new(Promise::RepeatOutcome { order_id, repeats: 1 }))
        }
        Change::Schedule(deadline, _) => Some(Intern::new(deadline)),
        Change::Park(..) | Change::Cancel => None,
    })
}

#[memoize]
pub fn inventory_decides(
    id: OrderId,
    row: Row<Reservation>,
    stock: Intern<Stock>,
    message: Intern<Message>,
) -> Decided<(Row<Reservation>, Intern<Stock>)> {
    use inventory::rules::{State, decide, hear};

    let mut state =
        State { reservations: load(id, row), stock: load(sku(), Some(stock)), ..State::default() };
    let mut effects = Effects::at(Clock::InTime.now());
    let input = read(ServiceName::Inventory, hear, message)?;
    decide(&mut state, &input, &mut effects).map_err(describe)?;
    decision((save(&state.reservations, id), save(&state.stock, sku()).unwrap()), effects, drop)
}

#[memoize]
pub fn payment_decides(
    id: OrderId,
    row: Row<Payment>,
    input: PaymentInput,
    clock: Clock,
) -> Decided<Row<Payment>, Outstanding> {
    use payment::rules::{Input, decide, hear};

    let input = match input {
        PaymentInput::Hear(message) => read(ServiceName::Payment, hear, message)?,
        PaymentInput::Answer(news) => Input { order_id: id, news: News::clone(&news) },
    };
    let (mut payments, mut effects) = (load(id, row), Effects::at(clock.now()));
    decide(&mut payments, &input, &mut effects);
    decision(save(&payments, id), effects, |change| match change {
        Change::Schedule(call, _) => Outstanding::Due(Intern::new(call)),
        Change::Park(call, _) => Outstanding::Parked(Intern::new(call)),
        Change::Cancel => Outstanding::Nothing,
    })
}

#[memoize]
pub fn orchestrator_decides(
    id: OrderId,
    row: Row<Saga>,
    message: Intern<Message>,
) -> Decided<Row<Saga>> {
    use orchestrator::rules::{decide, hear};

    let (mut sagas, mut effects) = (load(id, row), Effects::at(Clock::InTime.now()));
    let input = read(ServiceName::Orchestrator, hear, message)?;
    decide(&mut sagas, &input, &mut effects).map_err(describe)?;
    decision(save(&sagas, id), effects, drop)
}

impl Clock {
    fn now(self) -> DateTime<Utc> {
        match self {
            Self::InTime => DateTime::UNIX_EPOCH,
            Self::PastDeadline => DateTime::UNIX_EPOCH + chrono::Days::new(1),
        }
    }
}

fn one_unit(id: OrderId, style: Style) -> Placement {
    let request = NewOrder {
        items: vec![NewItem { sku: sku(), quantity: Quantity::new(1).unwrap() }],
        payment_method: "pm_card_visa".parse().unwrap(),
        saga: Some(style),
        deadline_seconds: None,
        expected_total: None,
    };
    Placement::new(id, Some("key".to_owned()), request).unwrap()
}

fn read<I>(
    service: ServiceName,
    hear: fn(Message) -> Option<I>,
    message: Intern<Message>,
) -> Result<I, Intern<String>> {
    hear(Message::clone(&message))
        .ok_or_else(|| Intern::new(format!("{service} has no rule for {message:?}")))
}

fn describe(failure: Failure) -> Intern<String> {
    Intern::new(failure.to_string())
}

/// What a value needs for the model to hold it as one pointer.
pub trait Value: Eq + std::hash::Hash + Send + Sync + 'static {}
impl<T: Eq + std::hash::Hash + Send + Sync + 'static> Value for T {}

fn load<K: Ord, T: Value + Clone>(key: K, row: Row<T>) -> Rows<K, T> {
    row.map(|row| (key, T::clone(&row))).into_iter().collect()
}

fn save<K: Ord, T: Value + Clone>(rows: &Rows<K, T>, key: K) -> Row<T> {
    rows.get(&key).cloned().map(Intern::new)
}

fn decision<T: Value, P, Q: Value>(
    rows: T,
    mut effects: Effects<Message, P>,
    promise: fn(Change<P>) -> Q,
) -> Decided<T, Q> {
    assert!(effects.promises.len() <= 1, "the model gives an order one promise in each service");
    let promise = effects.promises.pop().map(|(_, change)| promise(change));
    let messages = effects.messages.into_iter().map(Intern::new).collect();
    Ok(Intern::new(Decision { rows, messages, promise }))
}
