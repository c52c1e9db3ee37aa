//! What a guest, or another site, cannot do or see.

use anyhow::Result;
use contracts::Style;
use reqwest::Method;

use super::specs::operations;
use super::{GOOD_CARD, status, text};
use crate::harness::{TestShop, one};

/// A new route must be added here, or else need the token.
const FOR_GUESTS: [&str; 8] = [
    "POST /api/orders",
    "GET /api/orders/{id}",
    "POST /api/orders/{id}/cancel",
    "GET /api/orders/{id}/history",
    "GET /api/products",
    "GET /api/products/{sku}",
    "GET /api/stock/{sku}",
    "GET /readyz",
];

#[tokio::test]
async fn only_the_bearer_token_opens_the_operators_routes() -> Result<()> {
    let shop = TestShop::in_lab_mode().await?;
    let token = &shop.stack.operator_token;
    let mut closed = Vec::from(
        ["/operations/live", "/operations/products/live", "/internal/status"]
            .map(|path| (Method::GET, path.to_owned())),
    );
    for (method, path, operation) in operations(&shop).await? {
        let is_open = FOR_GUESTS.contains(&format!("{method} {path}").as_str());
        assert_eq!(operation["security"].is_null(), is_open, "{method} {path}");
        closed.extend((!is_open).then(|| (method, path.replace(['{', '}'], ""))));
    }
    assert!(closed.len() > 20);
    for (method, path) in closed {
        let guest = || shop.guest(method.clone(), &path);
        for request in [
            guest(),
            guest().bearer_auth("wrong"),
            guest().header("cookie", format!("operator-token={token}")),
            guest().query(&[("token", token)]),
        ] {
            assert_eq!(status(request).await?, 401, "{method} {path}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn another_site_is_given_no_cookie_to_ride_on_and_no_leave_to_read() -> Result<()> {
    let shop = TestShop::start().await?;
    for (method, path) in [
        (Method::GET, "/sign-in"),
        (Method::GET, "/operations"),
        (Method::GET, "/api/audit"),
        (Method::OPTIONS, "/api/audit"),
    ] {
        let request = shop.operator(method, path).header("origin", "http://elsewhere.example");
        let response = request.header("access-control-request-method", "POST").send().await?;
        let grants = |name: &str| name == "set-cookie" || name.starts_with("access-control");
        assert!(!response.headers().keys().any(|name| grants(name.as_str())), "{response:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_guest_never_sees_the_id_of_another_order() -> Result<()> {
    let shop = TestShop::start().await?;
    let order = one(&shop.product(5).await?, GOOD_CARD, Style::Choreography);
    let (theirs, mine) = tokio::try_join!(shop.buy(&order), shop.buy(&order))?;
    let (theirs, mine) = (theirs.id.to_string(), mine.id);

    let public = "/ /compare /operations /operations/products /metrics /readyz /api/products";
    let own = format!(
        "/orders/{mine} /orders/{mine}/live /compare?parallel={mine} /compare/{mine}/live \
         /api/orders/{mine} /api/orders/{mine}/history"
    );
    for path in public.split(' ').chain(own.split(' ')) {
        let seen = text(&shop, path).await?;
        assert!(!seen.contains(&theirs), "{path}");
        assert_eq!(seen.contains(&mine.to_string()), path.contains(&mine.to_string()), "{path}");
    }
    Ok(())
}
