//! A history as a Mermaid sequence diagram.

use contracts::api::{History, NoteKind, Step};

use super::lanes;

pub fn sequence_diagram(history: &History) -> String {
    let mut lines = vec!["sequenceDiagram".to_owned()];
    lines.extend(lanes(history).iter().map(|service| format!("participant {service}")));
    lines.extend(
        history
            .missing
            .iter()
            .map(|missing| format!("Note over {}: its journal is missing", missing.service)),
    );
    lines.extend(history.steps().into_iter().map(|step| match step {
        Step::Message(sent, Some(handled)) => {
            format!("{}->>{}: {}", sent.sent_by, handled.by, escape(&sent.r#type))
        }
        Step::Message(sent, None) => {
            format!("Note over {}: {} is on its way", sent.sent_by, escape(&sent.r#type))
        }
        Step::Note(note) if note.kind == NoteKind::ProviderCall => {
            format!("{}-->>provider: {}", note.service, escape(&note.r#type))
        }
        Step::Note(note) => format!("Note over {}: {}", note.service, escape(&note.caption())),
    }));
    lines.join("\n    ") + "\n"
}

/// Errors quote other people's text, which must not become diagram syntax.
fn escape(text: &str) -> String {
    let safe = |c: char| {
        if c.is_alphanumeric() || " .,:()_".contains(c) {
            c.to_string()
        } else {
            format!("#{};", c as u32)
        }
    };
    text.chars().map(safe).collect()
}
