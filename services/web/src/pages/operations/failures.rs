//! Failed messages by cause, with the oldest few of each.

use chassis::http::{Paging, Query};
use contracts::api::{FailedMessage, FailureFilter, FailureGroup};
use futures::future::join_all;
use maud::{Markup, html};
use serde_json::json;

use crate::Shared;
use crate::api::failed;
use crate::pages::widgets::{missing, time};

const MAX_CAUSES: usize = 10;
const SHOWN_OF_EACH: u32 = 3;

pub async fn panel(site: &Shared) -> Markup {
    let groups = failed::groups(site.clone()).await;
    let shown =
        join_all(groups.items.iter().take(MAX_CAUSES).map(|group| cause(site, group))).await;
    html! {
        (missing(&groups.missing))
        @if shown.is_empty() { p.empty { "Nothing waits for you." } }
        @for cause in &shown { (cause) }
        @if groups.items.len() > MAX_CAUSES {
            p.muted { "And " (groups.items.len() - MAX_CAUSES) " more causes." }
        }
    }
}

async fn cause(site: &Shared, FailureGroup { service, cause, count }: &FailureGroup) -> Markup {
    let filter = FailureFilter { service: Some(*service), cause: Some(cause.clone()) };
    let paging = Paging { after: None, limit: Some(SHOWN_OF_EACH) };
    let oldest = failed::list(site.clone(), Query(filter), Query(paging)).await;
    let selection = json!({"service": service, "cause": cause});
    html! {
        article.cause {
            .spread {
                h3 { span.badge.bad { (count) " in " (service) } " " (cause) }
                .buttons {
                    button data-post="/api/failed-messages/retry" data-body=(selection) { "Retry all" }
                    button.danger data-post="/api/failed-messages/discard" data-body=(selection)
                        data-confirm="Discard every message with this cause, for good?" { "Discard all" }
                }
            }
            @for failed in &oldest.items { (message(failed)) }
        }
    }
}

fn message(failed: &FailedMessage) -> Markup {
    let FailedMessage { id, attempts, .. } = failed;
    html! {
        .spread.failed {
            details id={"failed-" (id)} {
                summary {
                    (failed.r#type.as_deref().unwrap_or("Unreadable"))
                    span.muted { " · " (time(failed.failed_at)) " · attempts: " (attempts) }
                }
                pre { (failed.error) "\n\n" (failed.body) }
            }
            .buttons {
                @if let Some(order) = failed.order_id { a.button.quiet href={"/orders/" (order)} { "Order" } }
                button.quiet id={"retry-" (id)} data-post={"/api/failed-messages/" (id) "/retry"} { "Retry" }
                button.quiet id={"discard-" (id)} data-post={"/api/failed-messages/" (id) "/discard"}
                    data-confirm="Discard this message, for good?" { "Discard" }
            }
        }
    }
}
