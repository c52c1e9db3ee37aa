//! A front for the sandbox. It answers the POSTs that a script picks, and passes on all else.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::Result;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use contracts::ServiceName;
use serde_json::json;
use tokio::net::TcpListener;

use super::HTTP;
use crate::harness::{Site, TestShop};

pub type Headers = &'static [(&'static str, &'static str)];

#[derive(Clone)]
pub struct Post {
    pub headers: HeaderMap,
    pub at: Instant,
}

pub enum Reply {
    Honest,
    /// An error, and the sandbox never sees the request.
    Instead(u16, Headers),
    /// An error, after the sandbox has done the work.
    Afterwards(u16, Headers),
}

/// Gets the latest POST to the route, and those before it.
pub type Script = fn(&Post, &[Post]) -> Reply;

pub struct Front {
    sandbox_url: String,
    route: &'static str,
    script: Script,
    posts: Mutex<Vec<Post>>,
}

impl Front {
    /// Starts a shop whose POSTs to paths that end in `route` follow the script.
    pub async fn start(route: &'static str, script: Script) -> Result<(TestShop, Arc<Self>)> {
        let (site, listener) = (Site::new().await?, TcpListener::bind("127.0.0.1:0").await?);
        let sandbox_url = format!("http://{}", site.plan.address(ServiceName::Provider, 1)?);
        let site = site.set("SAGASHOP_PROVIDER_URL", format!("http://{}", listener.local_addr()?));
        let front = Arc::new(Self { sandbox_url, route, script, posts: Mutex::default() });
        let serving = front.clone();
        let routes = axum::Router::new().fallback(async move |method, uri, headers, body| {
            serving.answer(method, uri, headers, body).await.map_err(|_| StatusCode::BAD_GATEWAY)
        });
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok((site.set("SAGASHOP_LAB", true).start().await?, front))
    }

    pub fn posts(&self) -> Vec<Post> {
        self.posts.lock().unwrap().clone()
    }

    async fn answer(
        &self,
        method: Method,
        uri: Uri,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response> {
        let mut reply = Reply::Honest;
        if method == Method::POST && uri.path().ends_with(self.route) {
            let post = Post { headers: headers.clone(), at: Instant::now() };
            let mut posts = self.posts.lock().unwrap();
            reply = (self.script)(&post, &posts);
            posts.push(post);
        }
        let url = format!("{}{}", self.sandbox_url, uri.path_and_query().unwrap());
        let onward = HTTP.request(method, url).headers(headers).body(body);
        match reply {
            Reply::Honest => {
                let answer = onward.send().await?;
                let (status, headers) = (answer.status(), answer.headers().clone());
                Ok((status, headers, answer.bytes().await?).into_response())
            }
            Reply::Instead(status, headers) => Ok(error(status, headers)),
            Reply::Afterwards(status, headers) => {
                onward.send().await?;
                Ok(error(status, headers))
            }
        }
    }
}

pub fn error(status: u16, headers: Headers) -> Response {
    let body = axum::Json(json!({"error": {"code": "scripted"}}));
    let headers = AppendHeaders(headers.iter().copied());
    (StatusCode::from_u16(status).unwrap(), headers, body).into_response()
}
