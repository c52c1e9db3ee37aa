//! Each replica's health and backlog.

use maud::{Markup, html};

use crate::Site;
use crate::api::status;
use crate::diagram::svg::duration;

pub async fn panel(site: &Site) -> Markup {
    let replicas = status::of_every_replica(site).await;
    html! {
        .scrolls { table {
            thead { tr {
                th { "Service" } th { "Health" }
                @for name in ["Queue depth", "Consumers", "Outbox lag", "Failed"] { th.number { (name) } }
            } }
            tbody { @for replica in replicas { tr {
                th.sentence scope="row" { (replica.service) }
                td {
                    @if replica.problems.is_empty() { span.badge.good { "Ready" } }
                    @for (part, cause) in &replica.problems { span.badge.bad { (part) ": " (cause) } " " }
                }
                @if let Some(backlog) = &replica.backlog {
                    td.number { (backlog.queue_depth) }
                    td.number { (backlog.consumers) }
                    td.number { (duration(backlog.outbox_age_seconds * 1000.)) }
                    td.number { (backlog.parked) }
                } @else {
                    td.number.muted colspan="4" { "not known" }
                }
            } } }
        } }
    }
}
