//! Small pieces that several pages show.

use chrono::{DateTime, Utc};
use contracts::api::{Listing, Missing, Order, Page, Settlement, Status};
use contracts::{Money, Reason, Style};
use maud::{Markup, html};

use crate::diagram::{Badge, Tone};

pub fn badge(Badge(text, tone): Badge) -> Markup {
    html! { span.badge.(tone) { (text) } }
}

pub fn outcome(order: &Order) -> Markup {
    badge(match (order.status, order.reason) {
        (Status::Pending, _) => Badge("Pending", Tone::Busy),
        (Status::Confirmed, _) => Badge("Confirmed", Tone::Good),
        (Status::Cancelled, reason) => Badge(
            match reason {
                Some(Reason::OutOfStock) => "Cancelled: out of stock",
                Some(Reason::PaymentDeclined) => "Cancelled: card declined",
                Some(Reason::DeadlinePassed) => "Cancelled: deadline passed",
                Some(Reason::CustomerRequest) | None => "Cancelled on request",
            },
            Tone::Undone,
        ),
    })
}

pub fn settlement(order: &Order) -> Markup {
    badge(match order.settlement {
        Settlement::Pending => Badge("Not settled yet", Tone::Busy),
        Settlement::Done => Badge("Settled", Tone::Idle),
        Settlement::NeedsAttention => Badge("Needs an operator", Tone::Bad),
    })
}

pub fn money(amount: Money) -> String {
    lab::story::dollars(amount.get())
}

pub fn time(at: DateTime<Utc>) -> Markup {
    html! { time datetime=(at.to_rfc3339()) { (at.format("%-d %b, %H:%M:%S UTC")) } }
}

pub fn style_in_brief(style: Style) -> &'static str {
    match style {
        Style::Choreography => "Services react to each other's events.",
        Style::Orchestration => "One service sends each command in turn.",
        Style::Parallel => "Stock and money are asked for at once.",
        Style::Naive => "Plain calls, with no saga.",
    }
}

pub fn missing(services: &[Missing]) -> Markup {
    html! {
        @for Missing { service, cause } in services {
            p.notice { "The part of " (service) " is missing here: " (cause) "." }
        }
    }
}

pub fn search_box(query: &str) -> Markup {
    html! {
        form role="search" {
            input #query type="search" name="q" value=(query) autocomplete="off"
                placeholder="Search by name, description or SKU" aria-label="Search the catalogue";
        }
    }
}

/// Below a page of the catalogue: how fresh it is, and the way to the next.
pub fn results_footer(query: &str, page: &Page<Listing>) -> Markup {
    let query: String = url::form_urlencoded::byte_serialize(query.as_bytes()).collect();
    html! {
        footer.spread {
            @match page.items.iter().map(|listing| listing.as_of).max() {
                Some(as_of) => p.muted { "Prices and stock as of " (time(as_of)) },
                None => p.empty { "No product matches." },
            }
            @if let Some(next) = &page.next {
                a.button href={"?q=" (query) "&after=" (next)} { "Next page" }
            }
        }
    }
}
