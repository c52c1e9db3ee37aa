//! What is stored of a declared saga.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How far one run of a [`Saga`](crate::Saga) has come.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "D: Deserialize<'de>"))]
#[non_exhaustive]
pub struct Progress<D> {
    /// Where it stands.
    pub status: Status,
    /// Its data. None until the event that starts it has come.
    #[serde(
        default = "Option::default",
        skip_serializing_if = "Option::is_none",
        deserialize_with = "present"
    )]
    pub data: Option<D>,
    /// Each step that has begun, by name.
    pub steps: BTreeMap<String, StepStatus>,
    /// Why it is being compensated, if it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) label: Option<String>,
    /// The type and the data of events that overtook the one that starts it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) early: BTreeMap<String, Value>,
}

/// Data that is `null`, such as `()`, is data too.
fn present<'de, D: Deserialize<'de>, F: serde::Deserializer<'de>>(
    from: F,
) -> Result<Option<D>, F::Error> {
    D::deserialize(from).map(Some)
}

impl<D> Progress<D> {
    pub(crate) fn new() -> Self {
        let (data, steps, cause, label, early) = Default::default();
        Self { status: Status::NotStarted, data, steps, cause, label, early }
    }

    /// The status of the step with this name, if it has begun.
    pub fn step(&self, name: &str) -> Option<StepStatus> {
        self.steps.get(name).copied()
    }
}

/// Where a saga stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// An event that it waits for has come, and the one that starts it has not.
    NotStarted,
    /// Its steps are being done, or waited for.
    Running,
    /// Its steps are being undone.
    Compensating,
    /// A compensation, or a step from the pivot on, has failed for good. It is still being resent,
    /// so the saga goes on once someone has mended the cause.
    NeedsAttention,
    /// Every step succeeded.
    Completed,
    /// Every step that may have happened is undone.
    Compensated,
}

impl Status {
    /// Whether it is completed or compensated.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Compensated)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::NotStarted => "not_started",
            Self::Running => "running",
            Self::Compensating => "compensating",
            Self::NeedsAttention => "needs_attention",
            Self::Completed => "completed",
            Self::Compensated => "compensated",
        }
    }
}

/// Where one step stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    /// It waits for its answer.
    Running,
    /// It is done.
    Succeeded,
    /// It was refused, so nothing was done.
    Refused,
    /// It failed for good or timed out, and may have happened all the same.
    Failed,
    /// Its compensation waits for its answer.
    Compensating,
    /// Its compensation failed for good.
    CompensationFailed,
    /// It is undone.
    Compensated,
}
