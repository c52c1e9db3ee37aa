//! The newest orders that are not settled, with those that need an operator first.

use chassis::http::Problem;
use contracts::api::{Order, Page, Settlement};
use maud::{Markup, html};

use crate::Site;
use crate::pages::widgets::{money, outcome, settlement, time};

const SHOWN_OF_EACH: usize = 5;

pub async fn panel(site: &Site) -> Result<Markup, Problem> {
    let (stuck, pending) = tokio::try_join!(
        newest(site, Settlement::NeedsAttention),
        newest(site, Settlement::Pending)
    )?;
    Ok(html! {
        @if stuck.items.is_empty() && pending.items.is_empty() { p.empty { "Every order is settled." } }
        .scrolls { table { tbody {
            @for order in stuck.items.iter().chain(&pending.items) { tr {
                td { a id={"order-" (order.id)} href={"/orders/" (order.id)} { (time(order.placed_at)) } }
                td { (outcome(order)) " " @if order.settlement != Settlement::Pending { (settlement(order)) } }
                td.number { (money(order.total)) }
            } }
        } } }
        @if stuck.next.is_some() || pending.next.is_some() {
            p.muted { "These are the newest. " code { "GET /api/orders?settlement=…" } " lists them all." }
        }
    })
}

async fn newest(site: &Site, settlement: Settlement) -> Result<Page<Order>, Problem> {
    site.order.get(&format!("/api/orders?settlement={settlement}&limit={SHOWN_OF_EACH}")).await
}
