//! What an administrator does to a running broker.

use std::net::Ipv4Addr;

use anyhow::Result;
use reqwest::{Method, RequestBuilder, StatusCode};
use tokio::net::TcpStream;
use urlencoding::encode;

use super::RabbitMq;
use crate::http::CLIENT;

const DEFAULT_MEMORY_WATERMARK: &str = "0.6";

impl RabbitMq {
    /// Waits until the broker accepts connections and knows its user.
    pub async fn ready(&self) -> Result<()> {
        let probe = || async {
            // The AMQP listener is the last thing to start.
            TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).await?;
            self.api(Method::GET, "whoami").send().await?.error_for_status()?;
            Ok(())
        };
        self.process.wait_until(probe).await
    }

    /// Makes sure of a virtual host, and returns its AMQP URL. Whoever creates one gets every permission on it.
    pub async fn virtual_host(&self, name: &str) -> Result<String> {
        self.api(Method::PUT, &format!("vhosts/{}", encode(name)))
            .send()
            .await?
            .error_for_status()?;
        Ok(self.url_of(name))
    }

    /// Deletes a queue and its messages, if it exists.
    pub async fn delete_queue(&self, vhost: &str, name: &str) -> Result<()> {
        let response = self
            .api(Method::DELETE, &format!("queues/{}/{}", encode(vhost), encode(name)))
            .send()
            .await?;
        if response.status() != StatusCode::NOT_FOUND {
            response.error_for_status()?;
        }
        Ok(())
    }

    /// While the alarm is on, the broker blocks every connection that publishes. A restart clears it.
    pub async fn set_memory_alarm(&self, on: bool) -> Result<()> {
        let watermark = if on { "0" } else { DEFAULT_MEMORY_WATERMARK };
        self.rabbitmqctl.clone().args(["set_vm_memory_high_watermark", watermark]).run().await
    }

    /// A request to the management API, for a path below `/api/`.
    pub fn api(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}/api/{path}", self.management_url);
        CLIENT.request(method, url).basic_auth(&self.user, Some(&self.password))
    }
}
