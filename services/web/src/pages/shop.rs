//! The shop: search, basket and checkout.

use chassis::http::{Paging, Problem, Query};
use contracts::api::Listing;
use contracts::{DeadlineSeconds, Quantity, Sku, Style};
use maud::{Markup, html};

use super::layout::{self, Sorry};
use super::widgets::{money, results_footer, search_box, style_in_brief};
use crate::api::parameters::Search;
use crate::{Shared, catalogue};

const PAGE_SIZE: u32 = 24;
const FEW: i64 = 10;
const PLENTY: i64 = 10_000;

#[rustfmt::skip]
const CARDS: [(&str, &str, &str); 6] = [
    ("pm_card_visa", "Good card", "The charge succeeds."),
    ("pm_card_visa_chargeDeclined", "Declined", "The stock must be put back."),
    ("pm_sandbox_slow", "Slow", "Answers after 3 s. Cancel to see a refund."),
    ("pm_sandbox_lost_response", "Lost answer", "Takes the money, then hangs up."),
    ("pm_sandbox_flaky", "Flaky", "Fails twice, then succeeds."),
    ("pm_sandbox_refund_fails", "Refund fails", "Slow. Cancel, and it needs an operator."),
];

pub async fn page(
    site: Shared,
    search: Result<Query<Search>, Problem>,
    paging: Result<Query<Paging<Sku>>, Problem>,
) -> Result<Markup, Sorry> {
    let (query, paging) = (search?.0.q, Paging { limit: Some(PAGE_SIZE), ..paging?.0 });
    let found = catalogue::search(site.chassis.bus.pool(), &query, &paging).await?;
    let content = html! {
        .with-aside {
            div {
                h1 { "Buy something. Watch the saga." }
                p.lead {
                    "Each order crosses three services and a card provider, with no transaction around them. "
                    "Pick a card that fails, and see how it is all undone."
                }
                (search_box(&query))
                section #results aria-label="Products" {
                    ul.products { @for listing in &found.items { (product(listing)) } }
                    (results_footer(&query, &found))
                }
                a #to-basket .button.primary href="#checkout" { "Go to the basket" span.total {} }
            }
            (checkout())
        }
    };
    Ok(layout::page("Shop", Some("shop.js"), content))
}

fn product(Listing { sku, name, description, price, available, .. }: &Listing) -> Markup {
    html! {
        li.card {
            .spread {
                code.muted { (sku) }
                @match available {
                    0 => span.badge.bad { "Sold out" },
                    1..FEW => span.badge.undone { "Only " (available) " left" },
                    FEW..PLENTY => span.muted { (available) " in stock" },
                    _ => span.muted { "In stock" },
                }
            }
            h2 { (name) }
            p.muted { (description) }
            .spread {
                strong { (money(*price)) }
                button data-add=(sku) data-name=(name) data-price=(price.get()) aria-label={"Add " (name)} { "Add" }
            }
        }
    }
}

fn checkout() -> Markup {
    html! {
        form #checkout .card {
            h2 { "Basket" }
            ul #basket {}
            template #line {
                li {
                    span.name {}
                    input type="number" min="1" max=(Quantity::MAX) required;
                    span.amount {}
                    button.quiet type="button" { "✕" }
                }
            }
            fieldset {
                legend { "Saga style" }
                @for style in Style::SAGAS {
                    (choice("saga", style.into(), style.into(), style_in_brief(style), style == Style::default()))
                }
            }
            fieldset {
                legend { "Test card" }
                @for (index, (token, name, about)) in CARDS.into_iter().enumerate() {
                    (choice("card", token, name, about, index == 0))
                }
            }
            label.spread {
                "Deadline, in seconds"
                input type="number" name="deadline" required value=(DeadlineSeconds::default().get())
                    min=(DeadlineSeconds::MIN) max=(DeadlineSeconds::MAX);
            }
            button #place .primary disabled { "Place order" span.total {} }
        }
    }
}

pub fn choice(group: &str, value: &str, name: &str, about: &str, checked: bool) -> Markup {
    html! {
        label.choice {
            input type="radio" name=(group) value=(value) checked[checked];
            span { b.sentence { (name) } " " small.muted { (about) } }
        }
    }
}
