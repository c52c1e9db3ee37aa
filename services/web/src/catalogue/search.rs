//! Full-text search, in the order of SKUs.
//!
//! Common words are found soonest by reading on from the cursor, and rare ones by the index. The
//! planner cannot tell which a prefix is, so we read a little, and turn to the index if that fails.

use chassis::http::{Paging, Problem};
use contracts::Sku;
use contracts::api::{Listing, Page};
use sqlx::PgPool;

const EVERYTHING: &str = "
    SELECT sku FROM product WHERE sku > $1 AND NOT retired ORDER BY sku LIMIT $2";

const NEAR_THE_CURSOR: &str = "
    SELECT sku FROM (SELECT * FROM product WHERE sku > $1 ORDER BY sku LIMIT 2500) AS near
    WHERE words @@ (SELECT prefixes_of($3)) AND NOT retired ORDER BY sku LIMIT $2";

/// `OFFSET 0` keeps the planner from walking the whole primary key.
const BY_THE_INDEX: &str = "
    SELECT sku FROM (SELECT sku, retired FROM product WHERE words @@ (SELECT prefixes_of($3)) OFFSET 0) AS hit
    WHERE sku > $1 AND NOT retired ORDER BY sku LIMIT $2";

const LISTINGS: &str = "
    SELECT sku, name, description, price, coalesce(available, 0) AS available,
           greatest(product.as_of, stock.as_of) AS as_of
    FROM product
    LEFT JOIN LATERAL (SELECT available, as_of FROM availability WHERE sku = product.sku LIMIT 1) AS stock ON true
    WHERE sku = ANY($1) ORDER BY sku";

pub async fn search(
    pool: &PgPool,
    text: &str,
    paging: &Paging<Sku>,
) -> Result<Page<Listing>, Problem> {
    let text = text.replace(char::is_control, " ");
    let after = paging.after.as_ref().map_or("", Sku::as_str);
    let find =
        |sql: &'static str| sqlx::query_scalar::<_, String>(sql).bind(after).bind(paging.fetch());

    let skus = if text.trim().is_empty() {
        find(EVERYTHING).fetch_all(pool).await?
    } else {
        match find(NEAR_THE_CURSOR).bind(&text).fetch_all(pool).await? {
            full_page if full_page.len() as i64 == paging.fetch() => full_page,
            _ => find(BY_THE_INDEX).bind(&text).fetch_all(pool).await?,
        }
    };
    let listings = sqlx::query_as(LISTINGS).bind(skus).fetch_all(pool).await?;
    Ok(paging.page(listings, |listing: &Listing| listing.sku.clone()).0)
}
