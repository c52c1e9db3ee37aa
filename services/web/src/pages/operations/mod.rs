//! The operator's dashboard. No panel reads more as settled orders pile up.

mod audit;
mod charts;
mod failures;
mod faults;
mod orders;
pub mod products;
mod services;

use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use chassis::http::Problem;
use maud::{Markup, html};

use super::layout;
use super::live::{self, Look};
use crate::Shared;

const EVERY: Duration = Duration::from_secs(1);

pub async fn page(site: Shared) -> Markup {
    let panel = |title: &str, id: &str| {
        html! { section.card { h2 { (title) } div id=(id) { p.empty { "Loading…" } } } }
    };
    let content = html! {
        header.spread.heading { h1 { "Operations" } button #sign-out { "Sign out" } }
        .stack {
            #charts {}
            (panel("Services", "services"))
            (panel("Failed messages", "failures"))
            .columns { (panel("Unsettled orders", "unsettled")) (panel("Audit", "audit")) }
            @if site.chassis.settings.lab { (faults::controls()) }
        }
    };
    layout::page("Operations", Some("operations.js"), content)
}

pub async fn live(site: Shared) -> Response {
    let (watched, minute) = (site.clone(), Arc::new(charts::Minute::default()));
    live::feed(&site, move || {
        let (site, minute) = (watched.clone(), minute.clone());
        async move {
            let (charts, services, failures, unsettled, faults) = tokio::join!(
                minute.charts(&site),
                services::panel(&site),
                failures::panel(&site),
                orders::panel(&site),
                faults::in_force(&site),
            );
            let parts = vec![
                part("charts", charts),
                part("services", Ok(services)),
                part("failures", Ok(failures)),
                part("unsettled", unsettled),
                part("audit", Ok(audit::panel(&site.audit.borrow()))),
                part("faults", faults),
            ];
            Look { parts, again_in: Some(EVERY) }
        }
    })
}

/// A service that is down takes only its own panels with it.
fn part(id: &str, content: Result<Markup, Problem>) -> Markup {
    html! {
        div id=(id) {
            @match content {
                Ok(content) => (content),
                Err(problem) => p.notice.sentence { (problem.detail) "." },
            }
        }
    }
}
