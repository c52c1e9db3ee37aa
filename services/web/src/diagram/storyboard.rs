//! What to draw and to say for each step of a history.

use contracts::api::{Handled, History, Note, NoteKind, Sent, Step};
use contracts::{MessageType, ServiceName};
use serde_json::{Value, json};
use strum::{Display, EnumIter, IntoEnumIterator};

use super::{Standing, captions, lanes};

pub struct Storyboard {
    pub lanes: Vec<ServiceName>,
    pub frames: Vec<Frame>,
}

pub struct Frame {
    pub kind: Kind,
    pub from: ServiceName,
    /// None for what stays within one service, or has reached nobody yet.
    pub to: Option<ServiceName>,
    pub label: String,
    pub caption: String,
    /// Since the first message was sent.
    pub milliseconds: f64,
    /// After this step.
    pub standing: Standing,
    /// The message or note, as the API gives it.
    pub record: Value,
}

#[derive(Clone, Copy, PartialEq, Display, EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Message,
    Call,
    Failure,
    Compensation,
    Retry,
    Duplicate,
    Timer,
}

impl Storyboard {
    pub fn of(history: &History) -> Self {
        let mut standing = Standing::default();
        let frame = |step: Step| {
            let mut frame = match step {
                Step::Message(sent, handled) => {
                    standing.learn(message_type(sent), &sent.data);
                    Frame::of_message(sent, handled, is_repeat(sent, history))
                }
                Step::Note(note) => Frame::of_note(note),
            };
            let start = history.items.first().map_or(step.at(), |first| first.sent_at);
            frame.milliseconds = (step.at() - start).as_seconds_f64().max(0.) * 1000.;
            frame.standing = standing;
            frame
        };
        Self { lanes: lanes(history), frames: history.steps().into_iter().map(frame).collect() }
    }
}

impl Frame {
    fn of_message(sent: &Sent, handled: Option<&Handled>, is_repeat: bool) -> Self {
        use MessageType::*;

        let (to, message) = (handled.map(|handled| handled.by), message_type(sent));
        let kind = match message {
            _ if is_repeat => Kind::Duplicate,
            Some(StockRefused | PaymentDeclined | ReversalFailed) => Kind::Failure,
            Some(
                CancelOrder | OrderCancelled | ReleaseStock | StockReleased | ReversePayment
                | PaymentReversed,
            ) => Kind::Compensation,
            _ => Kind::Message,
        };
        let (label, caption) = match (message, to) {
            (_, None) => (format!("{} …", sent.r#type), captions::ON_ITS_WAY),
            _ if is_repeat => (format!("{} again", sent.r#type), captions::REPEAT),
            (Some(message), Some(to)) => (sent.r#type.clone(), captions::of_message(message, to)),
            (None, _) => (sent.r#type.clone(), ""),
        };
        Self::new(kind, sent.sent_by, to, label, caption.to_owned(), json!(sent))
    }

    fn of_note(note: &Note) -> Self {
        let name = &note.r#type;
        let (kind, label) = match note.kind {
            NoteKind::ProviderCall if name == "ReverseIntent" => (Kind::Compensation, name.clone()),
            NoteKind::ProviderCall => (Kind::Call, name.clone()),
            NoteKind::Timer => (Kind::Timer, format!("timer: {name}")),
            NoteKind::Duplicate => (Kind::Duplicate, format!("dropped {name}")),
            NoteKind::Retry => (Kind::Retry, format!("retry {name}")),
            NoteKind::Parked => (Kind::Failure, format!("parked {name}")),
        };
        let to = (note.kind == NoteKind::ProviderCall).then_some(ServiceName::Provider);
        Self::new(kind, note.service, to, label, captions::of_note(note), json!(note))
    }

    fn new(
        kind: Kind,
        from: ServiceName,
        to: Option<ServiceName>,
        label: String,
        caption: String,
        record: Value,
    ) -> Self {
        let standing = Standing::default();
        Self { kind, from, to, label, caption, record, milliseconds: 0., standing }
    }

    pub fn route(&self) -> String {
        self.to.map_or(self.from.to_string(), |to| format!("{} → {to}", self.from))
    }
}

fn message_type(sent: &Sent) -> Option<MessageType> {
    MessageType::iter().find(|message| <&str>::from(message) == sent.r#type)
}

fn is_repeat(sent: &Sent, history: &History) -> bool {
    let first = history.items.iter().find(|other| other.r#type == sent.r#type);
    first.is_some_and(|first| first.id != sent.id)
}
