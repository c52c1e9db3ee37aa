//! One order: its saga as a diagram that grows live, and can be replayed.

use std::time::Duration;

use axum::response::{IntoResponse, Response};
use chassis::http::{Path, Problem};
use chrono::{TimeDelta, Utc};
use contracts::OrderId;
use contracts::api::{History, Order, Status};
use maud::{Markup, html};
use strum::IntoEnumIterator;
use tokio::sync::Semaphore;

use super::layout::{self, Sorry};
use super::live::{self, Look};
use super::widgets::{badge, missing, money, outcome, settlement, style_in_brief, time};
use crate::api::history;
use crate::diagram::{Frame, Kind, Standing, Storyboard, svg};
use crate::{Shared, Site};

const SOON: Duration = Duration::from_millis(200);
const LATER: Duration = Duration::from_secs(2);
/// After this, a settled order's unhandled messages are taken for lost.
const LINGER: TimeDelta = TimeDelta::minutes(1);

/// Each look is six requests to the services, and anyone may watch.
static FEEDS: Semaphore = Semaphore::const_new(256);

pub struct Saga {
    pub order: Order,
    pub history: History,
    pub board: Storyboard,
}

impl Saga {
    /// The order first, so that a settled order comes with its whole history.
    pub async fn read(site: &Site, id: OrderId) -> Result<Self, Problem> {
        let order = site.order.get(&format!("/api/orders/{id}")).await?;
        let history = history::compose(site, id).await?;
        Ok(Self { order, board: Storyboard::of(&history), history })
    }

    /// A feed that shows this order as `parts` does, until nothing more can happen to it.
    pub fn feed(site: Shared, id: OrderId, parts: fn(&Self) -> Vec<Markup>) -> Response {
        let Ok(room) = FEEDS.try_acquire() else {
            return Problem::unavailable("too many orders are being watched").into_response();
        };
        let watched = site.0.clone();
        live::feed(&site, move || {
            let (site, _held) = (watched.clone(), &room);
            async move {
                match Self::read(&site, id).await {
                    Ok(saga) => Look { parts: parts(&saga), again_in: saga.next_look() },
                    Err(Problem { status, .. }) => {
                        Look { parts: vec![], again_in: status.is_server_error().then_some(LATER) }
                    }
                }
            }
        })
    }

    fn next_look(&self) -> Option<Duration> {
        let all_handled = self.history.items.iter().all(|sent| !sent.handled.is_empty());
        let is_over = self.history.missing.is_empty()
            && self.order.settled_at.is_some_and(|at| all_handled || Utc::now() - at > LINGER);
        let age = (Utc::now() - self.order.placed_at).to_std().unwrap_or_default();
        (!is_over).then(|| (age / 20).clamp(SOON, LATER))
    }
}

pub async fn page(site: Shared, id: Result<Path<OrderId>, Problem>) -> Result<Markup, Sorry> {
    let Path(id) = id.map_err(|_| Problem::not_found("order"))?;
    let saga = Saga::read(&site, id).await?;
    let content = html! {
        (heading(&saga))
        .with-aside {
            section.card {
                .spread {
                    .buttons {
                        button #replay .primary { "Replay" }
                        button #back aria-label="Previous step" { "←" }
                        button #forward aria-label="Next step" { "→" }
                    }
                    (legend())
                }
                (diagram(&saga))
            }
            aside.stack.sticky { (steps(&saga)) (receipt(&saga.order)) }
        }
    };
    Ok(layout::page("Order", Some("order.js"), content))
}

pub async fn live(site: Shared, Path(id): Path<OrderId>) -> Response {
    Saga::feed(site, id, |saga| vec![heading(saga), diagram(saga), steps(saga)])
}

pub fn legend() -> Markup {
    html! { ul.legend { @for kind in Kind::iter() { li.(kind) { (kind) } } } }
}

fn heading(Saga { order, .. }: &Saga) -> Markup {
    let api = format!("/api/orders/{}", order.id);
    html! {
        header #heading .spread.heading {
            div {
                h1 { "Order " (outcome(order)) " " (settlement(order)) }
                p.muted { b.sentence { (order.saga) } ". " (style_in_brief(order.saga)) }
            }
            .buttons {
                @if order.status == Status::Pending {
                    button #cancel .danger data-post={(api) "/cancel"} { "Cancel order" }
                }
                @if let Some(trace) = &order.links.trace {
                    a.button href=(trace) { "Trace in Jaeger" }
                }
                a.button href={(api) "/history?format=svg"} download="saga.svg" { "SVG" }
                a.button href={(api) "/history?format=mermaid"} download="saga.mmd" { "Mermaid" }
            }
        }
    }
}

fn diagram(Saga { history, board, .. }: &Saga) -> Markup {
    html! {
        #diagram .scrolls tabindex="0" {
            (missing(&history.missing))
            @if board.frames.is_empty() {
                p.empty { "No messages are on record: the journal has expired, or this order used no saga." }
            } @else {
                (svg::inline(board))
            }
        }
    }
}

/// Every step is sent, and the script shows one at a time.
fn steps(Saga { board, .. }: &Saga) -> Markup {
    let count = board.frames.len();
    html! {
        #steps aria-live="polite" {
            @for (index, frame) in board.frames.iter().enumerate() {
                section.card hidden[index + 1 < count] {
                    (standing(frame.standing))
                    p.muted { "Step " (index + 1) " of " (count) " · " (frame.route()) }
                    (step(index, frame))
                }
            }
        }
    }
}

fn step(index: usize, frame: &Frame) -> Markup {
    html! {
        h2.tinted.(frame.kind) { (frame.label) }
        p.caption { (frame.caption) }
        details id={"message-" (index)} { summary { "Read the message" } pre { (format!("{:#}", frame.record)) } }
    }
}

pub fn standing(Standing { order, stock, money }: Standing) -> Markup {
    html! {
        dl.standing {
            @for (name, state) in [("Order", order), ("Stock", stock), ("Money", money)] {
                div { dt { (name) } dd { (badge(state)) } }
            }
        }
    }
}

fn receipt(order: &Order) -> Markup {
    html! {
        section.card.receipt {
            @for item in &order.items {
                p.spread { span { (item.quantity.get()) " × " (item.sku) } span { (money(item.unit_price)) " each" } }
            }
            p.spread { strong { "Total" } strong { (money(order.total)) } }
            p.spread.muted { "Placed" (time(order.placed_at)) }
            p.spread.muted { "Deadline" (time(order.deadline)) }
            code.muted { (order.id) }
        }
    }
}
