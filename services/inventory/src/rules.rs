//! A reservation's life: held, then sold or released. A release commutes with its reservation.

use contracts::api::Stock;
use contracts::{Line, Message, OrderId, Sku, Units};
use sagabus::{Failure, Never, Rows};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

pub type Effects = sagabus::Effects<Message, Never>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reservation {
    Held(Vec<Line>),
    Refused {
        short: Vec<Sku>,
    },
    Sold(Vec<Line>),
    Released(Vec<Line>),
    /// Released before it was asked for.
    Tombstone,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Receipt {
    pub sku: Sku,
    pub quantity: Units,
}

#[derive(Default)]
pub struct State {
    pub reservations: Rows<OrderId, Reservation>,
    pub stock: Rows<Sku, Stock>,
    /// By idempotency key.
    pub receipts: Rows<String, Receipt>,
}

pub enum Input {
    Order(OrderId, Command),
    Receive { key: String, receipt: Receipt },
}

#[derive(Debug)]
pub enum Command {
    Reserve(Vec<Line>),
    Commit,
    Release,
}

/// The stock after a receipt. None for a message, and for a key that was used for another receipt.
pub type Reply = Option<Stock>;

pub fn hear(message: Message) -> Option<Input> {
    use Message::*;

    Some(match message {
        OrderPlaced { order_id, lines, .. } | ReserveStock { order_id, lines } => {
            Input::Order(order_id, Command::Reserve(lines))
        }
        OrderConfirmed { order_id, .. } | CommitStock { order_id } => {
            Input::Order(order_id, Command::Commit)
        }
        OrderCancelled { order_id, .. } | ReleaseStock { order_id } => {
            Input::Order(order_id, Command::Release)
        }
        _ => return None,
    })
}

pub fn decide(state: &mut State, input: &Input, effects: &mut Effects) -> Result<Reply, Failure> {
    match input {
        Input::Receive { key, receipt } => Ok(state.receive(key, receipt)),
        Input::Order(order_id, command) => {
            let (reservation, answer) = state.obey(*order_id, command)?;
            state.reservations.put(*order_id, reservation);
            effects.messages.extend(answer);
            Ok(None)
        }
    }
}

impl State {
    /// The reservation's next state, and the answer. A repeated command gets its answer again.
    fn obey(
        &mut self,
        order_id: OrderId,
        command: &Command,
    ) -> Result<(Reservation, Option<Message>), Failure> {
        use Command::*;
        use Message::*;
        use Reservation::*;

        Ok(match (self.reservations.get(&order_id).cloned(), command) {
            (None, Reserve(lines)) => match self.short_of(lines) {
                short if short.is_empty() => {
                    self.shift(lines, |stock| (&mut stock.available, &mut stock.reserved));
                    (Held(lines.clone()), Some(StockReserved { order_id }))
                }
                short => (Refused { short: short.clone() }, Some(StockRefused { order_id, short })),
            },
            (Some(held @ Held(_)), Reserve(_)) => (held, Some(StockReserved { order_id })),
            (Some(Refused { short }), Reserve(_)) => {
                (Refused { short: short.clone() }, Some(StockRefused { order_id, short }))
            }
            (Some(over @ (Sold(_) | Released(_) | Tombstone)), Reserve(_)) => (over, None),

            (Some(Held(lines)), Commit) => {
                self.shift(&lines, |stock| (&mut stock.reserved, &mut stock.sold));
                (Sold(lines), Some(StockCommitted { order_id }))
            }
            (Some(sold @ Sold(_)), Commit) => (sold, Some(StockCommitted { order_id })),

            (Some(Held(lines)), Release) => {
                self.shift(&lines, |stock| (&mut stock.reserved, &mut stock.available));
                (Released(lines), Some(StockReleased { order_id }))
            }
            (Some(empty @ (Refused { .. } | Released(_) | Tombstone)), Release) => {
                (empty, Some(StockReleased { order_id }))
            }
            // The undo overtook its action. Remember that, so that the late Reserve takes nothing.
            (None, Release) => (Tombstone, Some(StockReleased { order_id })),

            // An order never changes its mind, and is confirmed only while its stock is held.
            (None | Some(Refused { .. } | Released(_) | Tombstone), Commit) => {
                return Err("no stock is held to sell".into());
            }
            (Some(Sold(_)), Release) => return Err("the stock is already sold".into()),
        })
    }

    fn short_of(&self, lines: &[Line]) -> Vec<Sku> {
        let is_short = |line: &&Line| {
            self.stock.get(&line.sku).is_none_or(|stock| stock.available < line.quantity.get())
        };
        lines.iter().filter(is_short).map(|line| line.sku.clone()).collect()
    }

    /// Moves each line's units from one count to another, so that none is made or lost.
    fn shift(&mut self, lines: &[Line], counts: fn(&mut Stock) -> (&mut i64, &mut i64)) {
        for line in lines {
            let mut stock = self.stock_of(&line.sku);
            let (from, to) = counts(&mut stock);
            *from -= line.quantity.get();
            *to += line.quantity.get();
            self.stock.put(line.sku.clone(), stock);
        }
    }

    fn receive(&mut self, key: &String, receipt: &Receipt) -> Reply {
        let mut stock = self.stock_of(&receipt.sku);
        if let Some(earlier) = self.receipts.get(key) {
            return (earlier == receipt).then_some(stock);
        }
        stock.received += receipt.quantity.get();
        stock.available += receipt.quantity.get();
        self.receipts.put(key.clone(), receipt.clone());
        self.stock.put(receipt.sku.clone(), stock.clone());
        Some(stock)
    }

    fn stock_of(&self, sku: &Sku) -> Stock {
        self.stock.get(sku).cloned().unwrap_or_else(|| Stock::none(sku.clone()))
    }
}

impl Reservation {
    pub fn lines(&self) -> &[Line] {
        match self {
            Self::Held(lines) | Self::Sold(lines) | Self::Released(lines) => lines,
            Self::Refused { .. } | Self::Tombstone => &[],
        }
    }
}
