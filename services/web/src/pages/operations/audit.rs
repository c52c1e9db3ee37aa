//! The audit's button, and its latest report.

use contracts::api::{AuditRun, AuditState};
use maud::{Markup, html};

use crate::diagram::{Badge, Tone};
use crate::pages::widgets::{badge, time};

pub fn panel(latest: &AuditRun) -> Markup {
    let state = match latest.state {
        AuditState::NeverRun => Badge("Not run yet", Tone::Idle),
        AuditState::Running => Badge("Running", Tone::Busy),
        AuditState::Holds => Badge("Guarantees hold", Tone::Good),
        AuditState::Violated => Badge("Violations", Tone::Bad),
        AuditState::Failed => Badge("Could not finish", Tone::Undone),
    };
    html! {
        p.muted { "Checks every order against the stock, the payments and the provider's ledger." }
        .spread {
            p { (badge(state)) " " @if let Some(at) = latest.started_at { span.muted { (time(at)) } } }
            button #run-audit data-post="/api/audit" disabled[latest.state == AuditState::Running] { "Run the audit" }
        }
        @if let Some(report) = &latest.report { pre { (report) } }
    }
}
