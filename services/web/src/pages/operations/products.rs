//! Editing, retiring and restocking products.

use axum::response::Response;
use chassis::http::{Paging, Problem, Query};
use contracts::{Sku, Units};
use maud::{Markup, html};

use super::{EVERY, part};
use crate::api::parameters::Search;
use crate::pages::layout::{self, Sorry};
use crate::pages::live::{self, Look};
use crate::pages::widgets::{money, results_footer, search_box};
use crate::{Shared, Site, catalogue};

const PAGE_SIZE: u32 = 50;

pub async fn page(search: Result<Query<Search>, Problem>) -> Result<Markup, Sorry> {
    let content = html! {
        header.spread.heading {
            h1 { "Products" }
            .buttons {
                form #open .buttons {
                    input name="sku" required placeholder="SKU: new or retired" aria-label="SKU"
                        pattern=r"\s*[A-Za-z0-9][A-Za-z0-9_.\-]{0,63}\s*" title="Letters, digits, _ . and -, with no spaces";
                    button { "Create or open" }
                }
                button data-post="/api/catalogue/rebuild" data-done="The catalogue is being rebuilt." { "Rebuild the catalogue" }
                button #sign-out { "Sign out" }
            }
        }
        (search_box(&search?.0.q))
        section.card { #products { p.empty { "Loading…" } } }
        (dialog("editor", "Save", html! {
            label { "Name" input name="name" required maxlength="200"; }
            label { "Description" textarea name="description" maxlength="2000" rows="3" {} }
            label { "Price, in dollars" input name="price" type="number" min="0.01" step="0.01" required; }
            label.choice { input name="retired" type="checkbox"; "Retired: it can no longer be found or ordered" }
        }))
        (dialog("receipt", "Receive", html! {
            label { "Units received" input name="quantity" type="number" min=(Units::MIN) max=(Units::MAX) value="100" required; }
        }))
    };
    Ok(layout::page("Products", Some("products.js"), content))
}

pub async fn live(
    site: Shared,
    Query(Search { q }): Query<Search>,
    Query(Paging { after, .. }): Query<Paging<Sku>>,
) -> Response {
    let watched = site.clone();
    live::feed(&site, move || {
        let (site, query, after) = (watched.clone(), q.clone(), after.clone());
        async move {
            let parts = vec![part("products", table(&site, &query, after).await)];
            Look { parts, again_in: Some(EVERY) }
        }
    })
}

async fn table(site: &Site, query: &str, after: Option<Sku>) -> Result<Markup, Problem> {
    let paging = Paging { after, limit: Some(PAGE_SIZE) };
    let found = catalogue::search(site.chassis.bus.pool(), query, &paging).await?;
    Ok(html! {
        .scrolls { table {
            thead { tr { th { "SKU" } th { "Name" } th.number { "Price" } th.number { "Available" } td {} } }
            tbody { @for listing in &found.items { tr {
                td { code { (listing.sku) } }
                td { (listing.name) }
                td.number { (money(listing.price)) }
                td.number { (listing.available) }
                td.number {
                    button.quiet id={"edit-" (listing.sku)} data-edit=(listing.sku) { "Edit" }
                    button.quiet id={"restock-" (listing.sku)} data-restock=(listing.sku) { "Restock" }
                }
            } } }
        } }
        (results_footer(query, &found))
    })
}

fn dialog(id: &str, verb: &str, fields: Markup) -> Markup {
    html! {
        dialog id=(id) {
            form.card {
                h2 {}
                (fields)
                output.notice role="alert" {}
                .buttons {
                    button.primary { (verb) }
                    button formmethod="dialog" formnovalidate { "Close" }
                }
            }
        }
    }
}
