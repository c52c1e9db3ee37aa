//! The catalogue's search: a read model that is fed only by events.

use std::sync::Arc;
use std::time::Duration;

use chassis::http::{Answer, Paging, Problem, Query};
use contracts::api::{Affected, Listing, Page};
use contracts::{Message, Sku};
use sagabus::{Context, Failure, Handler};
use serde::Deserialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::{Shared, Site};

pub fn start(site: &Arc<Site>) {
    site.chassis.bus.consume(Projection);
    let site = site.clone();
    tokio::spawn(async move {
        while rebuild(&site).await.is_err() {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    });
}

async fn rebuild(site: &Site) -> Result<(), Problem> {
    for owner in [&site.order, &site.inventory] {
        owner.post::<Affected>("/internal/announce", &()).await?;
    }
    Ok(())
}

struct Projection;

impl Handler for Projection {
    type Message = Message;

    /// An older revision never overwrites a newer one, so order and repeats do not matter.
    async fn handle(
        &self,
        tx: &mut PgConnection,
        message: Message,
        _: &Context,
    ) -> Result<(), Failure> {
        let upsert = match message {
            Message::ProductsChanged { products } => sqlx::query(
                "INSERT INTO product
                 SELECT sku, name, description, price, retired, revision,
                        to_tsvector('simple', unaccent(concat_ws(' ', sku, name, description))), now()
                 FROM jsonb_populate_recordset(NULL::product, $1)
                 ON CONFLICT (sku) DO UPDATE
                 SET (name, description, price, retired, revision, words, as_of) = (excluded.name, excluded.description,
                     excluded.price, excluded.retired, excluded.revision, excluded.words, excluded.as_of)
                 WHERE excluded.revision > product.revision",
            )
            .bind(Json(products)),
            Message::StockChanged { levels } => sqlx::query(
                "INSERT INTO availability SELECT sku, available, revision, now() FROM jsonb_populate_recordset(NULL::availability, $1)
                 ON CONFLICT (sku) DO UPDATE SET (available, revision, as_of) = (excluded.available, excluded.revision, excluded.as_of)
                 WHERE excluded.revision > availability.revision",
            )
            .bind(Json(levels)),
            _ => return Err(sagabus::Error::Unexpected.into()),
        };
        upsert.execute(tx).await?;
        Ok(())
    }
}

#[derive(Deserialize)]
pub struct Search {
    q: Option<String>,
}

pub async fn search(
    site: Shared,
    Query(search): Query<Search>,
    Query(paging): Query<Paging<Sku>>,
) -> Answer<Page<Listing>> {
    let words = search
        .q
        .iter()
        .flat_map(|text| text.split(|c: char| !c.is_alphanumeric()))
        .filter(|word| !word.is_empty());
    let prefixes: Vec<_> = words.map(|word| format!("{word}:*")).collect();
    let listings = sqlx::query_as(
        "SELECT sku, name, description, price, coalesce(available, 0) AS available, greatest(product.as_of, availability.as_of) AS as_of
         FROM product LEFT JOIN availability USING (sku)
         WHERE NOT retired AND sku > $2 AND ($1 = '' OR words @@ to_tsquery('simple', unaccent($1)))
         ORDER BY sku LIMIT $3",
    )
    .bind(prefixes.join(" & "))
    .bind(paging.after.as_ref().map_or("", Sku::as_str))
    .bind(paging.fetch());
    Ok(paging.page(listings.fetch_all(site.chassis.bus.pool()).await?, |listing: &Listing| {
        listing.sku.clone()
    }))
}
