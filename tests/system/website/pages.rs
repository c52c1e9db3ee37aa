//! What the server renders.

use anyhow::Result;
use contracts::{OrderId, Style};
use reqwest::Method;

use super::{DECLINED_CARD, GOOD_CARD, feed_until, listed, text};
use crate::harness::{PRICE, TestShop, one};

#[tokio::test]
async fn every_page_has_the_policy_and_loads_only_files_that_we_serve() -> Result<()> {
    let shop = TestShop::start().await?;
    let order = shop.buy(&one(&shop.product(1).await?, GOOD_CARD, Style::Parallel)).await?;
    let pages = "/ /compare /sign-in /operations /operations/products /docs /orders/";
    for path in format!("{pages}{}", order.id).split(' ') {
        let response = shop.guest(Method::GET, path).send().await?.error_for_status()?;
        let policy = response.headers()["content-security-policy"].to_str()?;
        assert!(policy.starts_with("default-src 'self';") && !policy.contains("unsafe"), "{path}");
        assert!(policy.contains("frame-ancestors 'none'"), "{path}");
        assert_eq!(response.headers()["referrer-policy"], "no-referrer");

        let page = response.text().await?;
        let starts = [" src=\"", "<link rel=\"stylesheet\" href=\""];
        for rest in starts.iter().flat_map(|start| page.split(start).skip(1)) {
            let file: String = rest.split('"').take(1).collect();
            assert!(file.starts_with('/') && !file.starts_with("//"), "{path} loads {file}");
            assert!(!text(&shop, &file).await?.is_empty(), "{file}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn product_names_and_searches_stay_text() -> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(1).await?;
    shop.put_product(&sku, "\"><b>Bold\r\n\r\nevent: end", PRICE, false).await?;
    listed(&shop, "bold", |_| true).await?;

    let escaped = "&quot;&gt;&lt;b&gt;Bold";
    let feed = feed_until(&shop, "/operations/products/live?q=bold", "</footer>").await?;
    assert!(!feed.contains("\nevent:"), "{feed}");
    for shown in [
        feed,
        text(&shop, "/?q=bold").await?,
        text(&shop, "/?q=%22%3E%3Cb%3EBoldest").await?,
        text(&shop, "/operations/products?q=%22%3E%3Cb%3EBold").await?,
    ] {
        assert!(shown.contains(escaped) && !shown.contains("<b>Bold"), "{shown}");
    }
    Ok(())
}

#[tokio::test]
async fn the_order_page_tells_a_compensation_in_every_style() -> Result<()> {
    let shop = TestShop::start().await?;
    let sku = shop.product(5).await?;
    for style in Style::SAGAS {
        let id = shop.buy(&one(&sku, DECLINED_CARD, style)).await?.id;
        // The feed ends by itself once everything is handled.
        let feed = text(&shop, &format!("/orders/{id}/live")).await?;
        assert!(feed.contains("event: end"));

        let page = text(&shop, &format!("/orders/{id}")).await?;
        for told in ["Cancelled: card declined", "step failure", "step compensation", "None taken"]
        {
            assert!(page.contains(told), "{style}: {told}");
        }
        assert_eq!(page.contains(">orchestrator</text>"), style != Style::Choreography);
        assert!(!page.contains(DECLINED_CARD) && !page.contains("Cancel order"));

        let export =
            async |format| text(&shop, &format!("/api/orders/{id}/history?format={format}")).await;
        assert!(export("mermaid").await?.contains("inventory->>order: StockReleased"));
        let picture = export("svg").await?;
        assert!(picture.starts_with("<svg") && picture.contains("<style>"));
        assert!(picture.contains(">StockReleased</text>"));
    }
    Ok(())
}

#[tokio::test]
async fn an_unknown_order_gets_a_page_that_says_so() -> Result<()> {
    let shop = TestShop::start().await?;
    for id in [OrderId::generate().to_string(), "nonsense".to_owned()] {
        let response = shop.guest(Method::GET, &format!("/orders/{id}")).send().await?;
        assert_eq!(response.status(), 404);
        assert!(response.text().await?.contains("there is no such order.</p>"));
    }
    Ok(())
}
