//! The style sheets and scripts, compiled into the binary.

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use chassis::http::{Path, Problem};

macro_rules! embed {
    ($($media_type:literal: $($name:literal),+;)+) => {
        &[$($(($name, $media_type, include_str!(concat!("../../assets/", $name)))),+),+]
    };
}

const ASSETS: &[(&str, &str, &str)] = embed! {
    "image/svg+xml": "logo.svg";
    "text/css": "theme.css", "site.css", "pages.css", "diagram.css";
    "text/javascript": "api.js", "dom.js", "live.js", "basket.js", "shop.js", "order.js", "compare.js",
        "sign-in.js", "operator.js", "operations.js", "products.js", "docs.js";
};

pub async fn serve(Path(wanted): Path<String>) -> Result<impl IntoResponse, Problem> {
    let asset = ASSETS.iter().find(|(name, ..)| *name == wanted);
    let (_, media_type, text) = asset.ok_or_else(|| Problem::not_found("file"))?;
    Ok(([(CONTENT_TYPE, format!("{media_type}; charset=utf-8"))], *text))
}
