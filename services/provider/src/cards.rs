//! The test cards, and how each behaves.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::wire::{self, CARD};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Card {
    Good,
    /// Declined, with this code.
    Declined(&'static str),
    NeedsAuthentication,
    /// Takes the money at once, and answers late.
    Slow,
    /// As `Slow`, and its first refund fails.
    RefundFails,
    /// As `Slow`, and its refund is pending for a moment.
    RefundPending,
    /// As `Slow`, and its first refund is pending for a moment, then fails.
    RefundFailsLater,
    /// Takes the money, and drops the connection.
    LostResponse,
    /// Answers 500, then 429, then succeeds.
    Flaky,
    /// Is processing for a moment, then succeeds.
    Processing,
    Prepaid(Uuid),
}

impl Card {
    pub fn of(payment_method: &str) -> Option<Self> {
        Some(match payment_method {
            "pm_card_visa" => Self::Good,
            "pm_card_visa_chargeDeclined" => Self::Declined("generic_decline"),
            "pm_card_visa_chargeDeclinedInsufficientFunds" => Self::Declined("insufficient_funds"),
            "pm_card_authenticationRequired" => Self::NeedsAuthentication,
            "pm_sandbox_slow" => Self::Slow,
            "pm_sandbox_refund_fails" => Self::RefundFails,
            "pm_sandbox_refund_pending" => Self::RefundPending,
            "pm_sandbox_refund_fails_later" => Self::RefundFailsLater,
            "pm_sandbox_lost_response" => Self::LostResponse,
            "pm_sandbox_flaky" => Self::Flaky,
            "pm_sandbox_processing" => Self::Processing,
            other => Self::Prepaid(wire::parse_id(CARD, other)?),
        })
    }

    pub fn prepaid(payment_method: &str) -> Option<Uuid> {
        wire::parse_id(CARD, payment_method)
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Prepaid {
    pub balance: i64,
}
