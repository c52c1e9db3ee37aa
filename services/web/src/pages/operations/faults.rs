//! Lab mode's controls.

use chassis::http::Problem;
use contracts::{Fault, ServiceName};
use maud::{Markup, html};
use serde_json::json;

use crate::Shared;
use crate::api::faults;

/// The forms stay outside the live part, so that an update never undoes what is being typed.
pub fn controls() -> Markup {
    let dial = |fault: Fault, field: &str, label: &str, usual: u16, most: u16| {
        html! {
            form.buttons data-fault=(fault.kind()) {
                label.buttons { (label) input type="number" name=(field) value=(usual) min="0" max=(most) required; }
                button { "Set" }
            }
        }
    };
    html! {
        section.card {
            h2 { "Lab" }
            #faults {}
            .spread {
                (dial(Fault::SlowProvider { delay_ms: 0 }, "delay_ms", "Provider's delay, in ms", 500, u16::MAX))
                (dial(Fault::FailingProvider { percent: 0 }, "percent", "Provider's errors, in %", 30, 100))
            }
        }
    }
}

pub async fn in_force(site: &Shared) -> Result<Markup, Problem> {
    if !site.chassis.settings.lab {
        return Ok(html! {});
    }
    let records = faults::list(site.clone()).await?.0.items;
    let stop =
        |fault: &Fault| format!("/api/lab/faults?kind={}&target={}", fault.kind(), fault.target());
    let faults: Vec<_> = records.into_iter().filter_map(|record| record.fault).collect();
    Ok(html! {
        .buttons {
            @for service in ServiceName::PARTICIPANTS {
                @let pause = Fault::PausedConsumer { service };
                @if faults.contains(&pause) {
                    button.primary id={"pause-" (service)} data-delete=(stop(&pause)) { "Resume " (service) }
                } @else {
                    button id={"pause-" (service)} data-post="/api/lab/faults" data-body=(json!(pause)) { "Pause " (service) }
                }
            }
        }
        @for fault in &faults {
            .spread.notice {
                span { b.sentence { (describe(fault)) } ": " (fault.symptom()) "." }
                button data-delete=(stop(fault)) { "Stop" }
            }
        }
    })
}

fn describe(fault: &Fault) -> String {
    match fault {
        Fault::SlowProvider { delay_ms } => format!("the provider is {delay_ms} ms slower"),
        Fault::FailingProvider { percent } => format!("the provider fails {percent}% of calls"),
        Fault::PausedConsumer { service } => format!("{service} is paused"),
        Fault::RowLock { sku } => format!("the stock of {sku} is locked"),
        Fault::PoisonMessage { service } => format!("{service} gets poison messages"),
    }
}
