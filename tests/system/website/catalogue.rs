//! The read model: what it finds, and how it recovers.

use anyhow::Result;
use contracts::api::{Affected, Listing, Page};
use contracts::{Fault, ServiceName, Sku, Style};
use futures::TryStreamExt;
use futures::future::try_join_all;
use lapin::Connection;
use serde_json::{Value, json};
use sqlx::PgPool;
use uuid::Uuid;

use super::{GOOD_CARD, listed, search, text};
use crate::harness::{PRICE, TestShop, one, unique, until};

async fn add(shop: &TestShop, sku: &str, name: &str) -> Result<Sku> {
    let parsed: Sku = sku.parse().map_err(anyhow::Error::msg)?;
    shop.put_product(&parsed, name, PRICE, false).await?;
    listed(shop, sku, |listing| listing.name == name).await?;
    Ok(parsed)
}

#[tokio::test]
async fn search_ignores_case_accents_and_punctuation_and_matches_prefixes() -> Result<()> {
    let shop = TestShop::start().await?;
    add(&shop, "LAMP-42.xl_b", "Große Crème brûlée lamp, O'Neill's").await?;
    add(&shop, "KETTLE", "Чайник 電気ケトル").await?;

    #[rustfmt::skip]
    let cases: [(&[&str], &[&str]); 3] = [
        (&["LAMP-42.xl_b", "lamp-4", "42", "xl", "BRULEE", "brûl", "bru\u{302}le\u{301}e", "grosse",
           "lamp creme", " o'neill ", "ＬＡＭＰ", "lamp & !(42) | :*", "lamp\0"], &["LAMP-42.xl_b"]),
        (&["чайн", "ЧАЙНИК", "電気"], &["KETTLE"]),
        (&["amp", "lamp kettle", "%", "'", "\\", "'; DROP TABLE product; --", "🙂", &"x".repeat(5000)], &[]),
    ];
    for (queries, expected) in cases {
        for query in queries {
            let found = search(&shop, query).await?;
            let found: Vec<_> = found.iter().map(|listing| listing.sku.as_str()).collect();
            assert_eq!(found, expected, "{query}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn paging_gives_each_match_once_whether_the_word_is_common_or_rare() -> Result<()> {
    let shop = TestShop::start().await?;
    sqlx::query(
        "INSERT INTO product (sku, name, description, price, retired)
         SELECT 'P' || n, CASE WHEN n % 1000 = 0 THEN 'Rare widget' ELSE 'Widget' END, '', 100, n = 3000
         FROM generate_series(1, 4000) AS n",
    )
    .execute(&mut shop.database(ServiceName::Order).await?)
    .await?;
    shop.post::<Affected>("/api/catalogue/rebuild", &()).await?;

    let widgets = || shop.list::<Listing>("/api/products?q=widg").try_collect::<Vec<_>>();
    until(|| async { Ok(widgets().await?.len() == 3999) }).await?;
    assert!(widgets().await?.is_sorted_by(|a, b| a.sku < b.sku));

    let first: Page<Listing> = shop.get("/api/products?q=rare&limit=2").await?;
    assert_eq!(first.next.as_deref(), Some("P2000"));
    let rest: Page<Listing> = shop.get("/api/products?q=rare&limit=2&after=P2000").await?;
    assert_eq!((rest.items.len(), rest.items[0].sku.as_str(), rest.next), (1, "P4000", None));
    Ok(())
}

#[tokio::test]
async fn an_older_revision_never_overwrites_a_newer_one() -> Result<()> {
    let shop = TestShop::start().await?;
    let news = |sku: &str, revision: i64| -> [(&str, Value); 2] {
        let product = json!({"sku": sku, "name": "Late", "description": "", "price": revision, "retired": false, "revision": revision});
        let level = json!({"sku": sku, "available": revision, "revision": revision});
        [
            ("ProductsChanged", json!({"products": [product]})),
            ("StockChanged", json!({"levels": [level]})),
        ]
    };
    let database = &PgPool::connect(&shop.stack.database_urls[&ServiceName::Web]).await?;
    for (name, data) in [news("LATE", 7), news("LATE", 6)].concat() {
        let id = Uuid::new_v4();
        let event =
            json!({"specversion": "1.0", "id": id, "source": "test", "type": name, "data": data});
        shop.deliver(ServiceName::Web, event.to_string().as_bytes()).await?;
        let handled = "SELECT EXISTS (SELECT FROM sagabus.journal WHERE correlation_id = $1)";
        until(|| async { Ok(sqlx::query_scalar(handled).bind(id).fetch_one(database).await?) })
            .await?;
    }
    let listing = &search(&shop, "late").await?[0];
    assert_eq!((listing.price.get(), listing.available), (7, 7));
    Ok(())
}

#[tokio::test]
async fn many_sales_reach_the_catalogue_in_few_events() -> Result<()> {
    const SALES: i64 = 60;
    let shop = TestShop::start().await?;
    let started = std::time::Instant::now();
    let sku = shop.product(100).await?;
    listed(&shop, sku.as_str(), |listing| listing.available == 100).await?;
    let before = search(&shop, sku.as_str()).await?[0].as_of;

    let order = one(&sku, GOOD_CARD, Style::Choreography);
    try_join_all((0..SALES).map(|_| shop.buy(&order))).await?;
    listed(&shop, sku.as_str(), |now| now.available == 100 - SALES && now.as_of > before).await?;

    let events: i64 = sqlx::query_scalar(
        "SELECT count(*) FROM sagabus.history WHERE type = 'StockChanged' AND strpos(detail, $1) > 0",
    )
    .bind(sku.as_str())
    .fetch_one(&mut shop.database(ServiceName::Inventory).await?)
    .await?;
    let most = started.elapsed().as_secs() as i64 + 1;
    assert!((2..=most).contains(&events), "{events} events in {most} s");
    Ok(())
}

#[tokio::test]
async fn it_answers_while_its_owners_are_down() -> Result<()> {
    let shop = TestShop::start().await?;
    listed(&shop, "mug", |listing| listing.available == 1000).await?;
    for owner in [ServiceName::Order, ServiceName::Inventory] {
        shop.process(owner).stop().await;
    }
    assert_eq!(search(&shop, "mug").await?[0].available, 1000);
    assert!(text(&shop, "/?q=mug").await?.contains("Exactly-once mug"));
    let rebuild = shop.post::<Affected>("/api/catalogue/rebuild", &()).await;
    assert!(rebuild.unwrap_err().to_string().starts_with("503"));
    Ok(())
}

#[tokio::test]
async fn it_refills_itself_when_emptied_and_an_operator_can_mend_it() -> Result<()> {
    let shop = TestShop::start().await?;
    let is_whole = |mug: &Listing| (mug.price.get(), mug.available) == (1200, 1000);
    let mut database = shop.database(ServiceName::Web).await?;
    listed(&shop, "mug", is_whole).await?;

    sqlx::query("TRUNCATE product, availability").execute(&mut database).await?;
    listed(&shop, "mug", is_whole).await?;

    sqlx::raw_sql("UPDATE product SET price = 1; UPDATE availability SET available = 1")
        .execute(&mut database)
        .await?;
    assert_eq!(shop.post::<Affected>("/api/catalogue/rebuild", &()).await?.count, 14);
    listed(&shop, "mug", is_whole).await
}

#[tokio::test]
async fn it_notices_events_that_the_broker_lost() -> Result<()> {
    let shop = TestShop::in_lab_mode().await?;
    listed(&shop, "mug", |listing| listing.available == 1000).await?;
    let pause = Fault::PausedConsumer { service: ServiceName::Web };
    shop.start_fault(&pause).await?;
    let mug: Sku = "MUG".parse().map_err(anyhow::Error::msg)?;
    shop.put_product(&mug, "Renamed mug", PRICE, false).await?;
    shop.receive(&mug, 1, &unique()).await?;

    let broker = Connection::connect(&shop.stack.amqp_url, Default::default()).await?;
    let channel = broker.create_channel().await?;
    let lost = std::cell::Cell::new(0);
    until(|| async {
        let purged = channel.queue_purge("web".into(), Default::default()).await?;
        lost.set(lost.get() + purged);
        Ok(lost.get() >= 2)
    })
    .await?;
    broker.close(200, "done".into()).await?;
    shop.stop_fault(&pause).await?;
    listed(&shop, "renamed", |listing| listing.available == 1001).await
}
