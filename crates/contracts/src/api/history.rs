use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{OrderId, ServiceName};

/// One order's saga, composed from the services' journals.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct History {
    pub order_id: OrderId,
    /// Every message, in the order of sending.
    pub items: Vec<Sent>,
    /// Always null: a history is one page.
    pub next: Option<String>,
    /// Timers, provider calls, retries and dropped duplicates, in order of time.
    pub notes: Vec<Note>,
    /// The orchestrator's state, for an order that it drives.
    pub orchestrator: Option<String>,
    /// Services that could not be asked. Their part is missing.
    pub missing: Vec<Missing>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Sent {
    pub id: Uuid,
    pub r#type: String,
    /// The message that led to this one. Null for what a customer or the deadline set off.
    pub causation_id: Option<Uuid>,
    pub sent_by: ServiceName,
    pub sent_at: DateTime<Utc>,
    pub handled: Vec<Handled>,
    /// Without the payment method.
    pub data: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Handled {
    pub by: ServiceName,
    pub at: DateTime<Utc>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Note {
    pub kind: NoteKind,
    pub service: ServiceName,
    pub at: DateTime<Utc>,
    /// The message, timer or call that it is about.
    pub id: Uuid,
    pub r#type: String,
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    Timer,
    ProviderCall,
    Duplicate,
    Retry,
    Parked,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Missing {
    pub service: ServiceName,
    pub cause: String,
}

/// One moment of a history.
#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    /// A message reached a service; or, with no service, has reached nobody yet.
    Message(&'a Sent, Option<&'a Handled>),
    Note(&'a Note),
}

impl Step<'_> {
    pub fn at(&self) -> DateTime<Utc> {
        match self {
            Self::Message(sent, handled) => handled.map_or(sent.sent_at, |handled| handled.at),
            Self::Note(note) => note.at,
        }
    }
}

impl History {
    /// Messages and notes as one sequence.
    pub fn steps(&self) -> Vec<Step<'_>> {
        let mut steps: Vec<_> = self.notes.iter().map(Step::Note).collect();
        for sent in &self.items {
            steps.extend(sent.handled.iter().map(|handled| Step::Message(sent, Some(handled))));
            steps.extend(sent.handled.is_empty().then_some(Step::Message(sent, None)));
        }
        steps.sort_by_key(Step::at);
        steps
    }
}

impl Note {
    pub fn caption(&self) -> String {
        let Self { r#type: name, error, .. } = self;
        let error = error.as_deref().unwrap_or_default();
        match self.kind {
            NoteKind::Timer | NoteKind::ProviderCall if !error.is_empty() => {
                format!("{name}: {error}")
            }
            NoteKind::Timer => format!("timer: {name}"),
            NoteKind::ProviderCall => format!("provider call: {name}"),
            NoteKind::Duplicate => format!("dropped a duplicate {name}"),
            NoteKind::Retry => format!("will retry {name}: {error}"),
            NoteKind::Parked => format!("parked {name} for an operator: {error}"),
        }
    }
}
