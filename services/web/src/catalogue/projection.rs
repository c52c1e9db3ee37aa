//! Events in, rows out.

use contracts::Message;
use sagabus::{Context, Failure, Handler};
use sqlx::PgConnection;
use sqlx::types::Json;

pub struct Projection;

impl Handler for Projection {
    type Message = Message;

    /// An older revision never overwrites a newer one, so order and repeats do not matter.
    /// An equal one does, so that a rebuild also mends a damaged row.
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
                        array_to_tsvector(words_of(concat_ws(' ', sku, name, description))), now()
                 FROM jsonb_populate_recordset(NULL::product, $1) ORDER BY sku
                 ON CONFLICT (sku) DO UPDATE
                 SET (name, description, price, retired, revision, words, as_of) = (excluded.name, excluded.description,
                     excluded.price, excluded.retired, excluded.revision, excluded.words, excluded.as_of)
                 WHERE excluded.revision >= product.revision",
            )
            .bind(Json(products)),
            Message::StockChanged { levels } => sqlx::query(
                "INSERT INTO availability
                 SELECT sku, available, revision, now() FROM jsonb_populate_recordset(NULL::availability, $1) ORDER BY sku
                 ON CONFLICT (sku) DO UPDATE
                 SET (available, revision, as_of) = (excluded.available, excluded.revision, excluded.as_of)
                 WHERE excluded.revision >= availability.revision",
            )
            .bind(Json(levels)),
            _ => return Err(sagabus::Error::Unexpected.into()),
        };
        upsert.execute(tx).await?;
        Ok(())
    }
}
