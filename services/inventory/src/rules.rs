//! A reservation's life: held, then sold or released. A release commutes with its reservation.

use contracts::api::Stock;
use contracts::{Line, Message, OrderId, Sku, Units};
use sagabus::{Compensable, Effects, Failure, Permanent, Rows};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;
use uuid::Uuid;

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

impl Compensable for Reservation {
    type Answer = Message;

    const TOMBSTONE: Self = Self::Tombstone;

    fn answer(&self, order: Uuid) -> Option<Message> {
        let order_id = OrderId(order);
        Some(match self {
            Self::Held(_) => Message::StockReserved { order_id },
            Self::Refused { short } => Message::StockRefused { order_id, short: short.clone() },
            Self::Sold(_) => Message::StockCommitted { order_id },
            Self::Released(_) | Self::Tombstone => Message::StockReleased { order_id },
        })
    }

    fn is_compensating(&self) -> bool {
        matches!(self, Self::Released(_) | Self::Tombstone)
    }
}

#[derive(Clone, Debug, PartialEq, sqlx::FromRow)]
pub struct Receipt {
    pub sku: Sku,
    pub quantity: Units,
}

#[derive(Clone, Debug, Default)]
pub struct State {
    pub reservations: Rows<OrderId, Reservation>,
    pub stock: Rows<Sku, Stock>,
    /// By idempotency key.
    pub receipts: Rows<String, Receipt>,
}

#[derive(Debug)]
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

pub fn from_message(message: Message) -> Option<(OrderId, Command)> {
    use Message::*;

    Some(match message {
        OrderPlaced { order_id, lines, .. } | ReserveStock { order_id, lines } => {
            (order_id, Command::Reserve(lines))
        }
        OrderConfirmed { order_id, .. } | CommitStock { order_id } => (order_id, Command::Commit),
        OrderCancelled { order_id, .. } | ReleaseStock { order_id } => (order_id, Command::Release),
        _ => return None,
    })
}

pub fn decide(state: &mut State, input: &Input, effects: &mut Effects) -> Result<Reply, Failure> {
    match input {
        Input::Receive { key, receipt } => Ok(state.receive(key, receipt)),
        Input::Order(order_id, command) => {
            let reservation =
                state.obey(state.reservations.get(order_id).cloned(), command, effects)?;
            state.reservations.put(*order_id, reservation);
            Ok(None)
        }
    }
}

impl State {
    fn obey(
        &mut self,
        reservation: Option<Reservation>,
        command: &Command,
        effects: &mut Effects,
    ) -> Result<Reservation, Permanent> {
        use Command::*;
        use Reservation::*;

        Ok(match (reservation, command) {
            (reservation, Reserve(lines)) => {
                Reservation::act(reservation, effects, |_| match self.short_of(lines) {
                    short if short.is_empty() => {
                        self.shift(lines, |stock| (&mut stock.available, &mut stock.reserved));
                        Held(lines.clone())
                    }
                    short => Refused { short },
                })
            }

            (Some(Held(lines)), Commit) => {
                self.shift(&lines, |stock| (&mut stock.reserved, &mut stock.sold));
                Sold(lines).answered(effects)
            }
            (Some(sold @ Sold(_)), Commit) => sold.answered(effects),
            // An order never changes its mind, and is confirmed only while its stock is held.
            (_, Commit) => return Err(Permanent::new("no stock is held to sell")),
            (Some(Sold(_)), Release) => return Err(Permanent::new("the stock is already sold")),

            (reservation, Release) => {
                Reservation::compensate(reservation, effects, |reservation, _| {
                    self.shift(reservation.lines(), |stock| {
                        (&mut stock.reserved, &mut stock.available)
                    });
                    Released(reservation.lines().to_vec())
                })
            }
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
