//! Where the order, the stock and the money stand, as far as the messages so far tell.

use contracts::MessageType;
use serde_json::Value;
use strum::Display;

#[derive(Clone, Copy)]
pub struct Standing {
    pub order: Badge,
    pub stock: Badge,
    pub money: Badge,
}

#[derive(Clone, Copy)]
pub struct Badge(pub &'static str, pub Tone);

/// In the order of a saga's progress.
#[derive(Clone, Copy, PartialEq, PartialOrd, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Tone {
    Idle,
    Busy,
    Good,
    Bad,
    Undone,
}

impl Default for Standing {
    fn default() -> Self {
        Self {
            order: Badge("Pending", Tone::Busy),
            stock: Badge("Untouched", Tone::Idle),
            money: Badge("Untouched", Tone::Idle),
        }
    }
}

impl Standing {
    pub fn learn(&mut self, message: Option<MessageType>, data: &Value) {
        use MessageType::*;
        use Tone::*;

        let Self { order, stock, money } = self;
        let (badge, news) = match message {
            Some(OrderConfirmed) => (order, Badge("Confirmed", Good)),
            Some(OrderCancelled) => (order, Badge("Cancelled", Undone)),
            Some(StockReserved) => (stock, Badge("Reserved", Busy)),
            Some(StockCommitted) => (stock, Badge("Sold", Good)),
            Some(StockRefused) => (stock, Badge("Short", Bad)),
            Some(StockReleased) if stock.1 == Busy => (stock, Badge("Put back", Undone)),
            Some(StockReleased) => (stock, Badge("None held", Undone)),
            Some(PaymentSucceeded) => (money, Badge("Charged", Good)),
            Some(PaymentDeclined) => (money, Badge("Declined", Bad)),
            Some(ReversalFailed) => (money, Badge("Refund failed", Bad)),
            Some(PaymentReversed) if data["refunded"] == true => (money, Badge("Refunded", Undone)),
            Some(PaymentReversed) => (money, Badge("None taken", Undone)),
            _ => return,
        };
        // A message that comes late takes nothing back.
        if news.1 > badge.1 {
            *badge = news;
        }
    }
}
