//! What the ledger records.

use std::collections::BTreeMap;

use sagabus::Rows;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::cards::{Card, Prepaid};
use crate::wire::{self, Answer};

pub type Metadata = BTreeMap<String, String>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    pub amount: i64,
    pub currency: String,
    pub status: Status,
    pub payment_method: Option<String>,
    pub metadata: Metadata,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decline_code: Option<String>,
    pub confirms: u32,
    pub refunds: u32,
    pub refunded: i64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    RequiresPaymentMethod,
    RequiresConfirmation,
    RequiresAction,
    Processing,
    Succeeded,
    Canceled,
    // Of refunds only.
    Pending,
    Failed,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Refund {
    pub intent: Uuid,
    pub amount: i64,
    pub currency: String,
    pub status: Status,
    pub metadata: Metadata,
}

/// The answer to a request that had an idempotency key.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub request: Uuid,
    pub answer: Answer,
}

#[derive(Default)]
pub struct State {
    pub intents: Rows<Uuid, Intent>,
    pub refunds: Rows<Uuid, Refund>,
    pub cards: Rows<Uuid, Prepaid>,
    pub answers: Rows<Uuid, Stored>,
}

impl State {
    pub fn intent(&self, id: Uuid) -> Result<Intent, Answer> {
        self.intents.get(&id).cloned().ok_or_else(|| wire::missing("payment_intent"))
    }

    pub fn card(&self, payment_method: &str) -> Result<Card, Answer> {
        let exists =
            |card: &Card| !matches!(card, Card::Prepaid(id) if self.cards.get(id).is_none());
        let unknown =
            || wire::invalid("resource_missing", Some("payment_method"), "No such PaymentMethod.");
        Card::of(payment_method).filter(exists).ok_or_else(unknown)
    }

    /// Tells whether the balance could bear the change.
    pub fn adjust_balance(&mut self, card: Uuid, change: i64) -> bool {
        let balance = self.cards.get(&card).map_or(0, |card| card.balance) + change;
        if balance >= 0 {
            self.cards.put(card, Prepaid { balance });
        }
        balance >= 0
    }
}
