//! One case in the three saga styles, side by side.

use axum::response::Response;
use chassis::http::{Paging, Path, Problem, Query};
use contracts::api::{Listing, NewOrder};
use contracts::{OrderId, Quantity, Style};
use futures::future::try_join_all;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::json;

use super::layout::{self, Sorry};
use super::order::{Saga, legend, standing};
use super::shop::choice;
use super::widgets::{missing, outcome, style_in_brief};
use crate::diagram::svg;
use crate::{Shared, catalogue};

/// The orders to show, by style, and the case that made them.
#[derive(Deserialize)]
pub struct Shown {
    case: Option<usize>,
    choreography: Option<OrderId>,
    orchestration: Option<OrderId>,
    parallel: Option<OrderId>,
}

pub async fn page(site: Shared, shown: Result<Query<Shown>, Problem>) -> Result<Markup, Sorry> {
    let Query(Shown { case, choreography, orchestration, parallel }) = shown?;
    let ids = [choreography, orchestration, parallel].into_iter().flatten();
    let sagas = try_join_all(ids.map(|id| Saga::read(&site, id))).await?;
    let first_page = Paging { after: None, limit: None };
    let listings = catalogue::search(site.chassis.bus.pool(), "", &first_page).await?.items;
    let content = html! {
        h1 { "One case, three styles" }
        p.lead { "This places three real orders. They end alike, and differ in who talks to whom." }
        form #cases .card data-styles=(json!(Style::SAGAS)) {
            @for (index, (name, about, order)) in cases(&listings).into_iter().enumerate() {
                (choice("case", &order, name, about, index == case.unwrap_or_default()))
            }
            button.primary { "Run all three" }
        }
        @if !sagas.is_empty() { (legend()) }
        .columns { @for saga in &sagas { (column(saga)) } }
    };
    Ok(layout::page("Compare", Some("compare.js"), content))
}

pub async fn live(site: Shared, Path(id): Path<OrderId>) -> Response {
    Saga::feed(site, id, |saga| vec![column(saga)])
}

/// Each case's name, its story, and its order as JSON; from what is for sale now.
#[rustfmt::skip]
fn cases(listings: &[Listing]) -> Vec<(&'static str, &'static str, String)> {
    let for_sale = listings.iter().filter(|listing| listing.price.get() >= NewOrder::MIN_TOTAL);
    let stock = |listing: &&Listing| listing.available;
    let (Some(plenty), Some(scarce)) = (for_sale.clone().max_by_key(stock), for_sale.min_by_key(stock)) else {
        return Vec::new();
    };
    let order = |listing: &Listing, quantity: i64, card: &str, deadline: u8| {
        let items = [json!({"sku": listing.sku, "quantity": quantity})];
        json!({"items": items, "payment_method": card, "deadline_seconds": deadline}).to_string()
    };
    let too_many = Quantity::MAX.min(scarce.available + 1);
    vec![
        ("All goes well", "Reserve, charge, confirm.", order(plenty, 1, "pm_card_visa", 60)),
        ("Declined card", "The stock is put back.", order(plenty, 1, "pm_card_visa_chargeDeclined", 60)),
        ("Out of stock", "Only parallel risks a charge.", order(scarce, too_many, "pm_card_visa", 60)),
        ("Late charge", "The deadline wins; a refund.", order(plenty, 1, "pm_sandbox_slow", 2)),
        ("Flaky provider", "Retries, and one charge.", order(plenty, 1, "pm_sandbox_flaky", 60)),
    ]
}

fn column(Saga { order, history, board }: &Saga) -> Markup {
    html! {
        section.card id={"order-" (order.id)} data-live={"/compare/" (order.id) "/live"} {
            .spread {
                h2 { a.sentence href={"/orders/" (order.id)} { (order.saga) } }
                (outcome(order))
            }
            p.muted {
                (style_in_brief(order.saga)) br;
                (history.items.len()) " messages"
                @if let Some(at) = order.decided_at {
                    ", decided in " (svg::duration((at - order.placed_at).as_seconds_f64() * 1000.))
                }
            }
            @if let Some(last) = board.frames.last() { (standing(last.standing)) }
            (missing(&history.missing))
            (svg::inline(board))
        }
    }
}
