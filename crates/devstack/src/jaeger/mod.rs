//! Jaeger with its UI. conda-forge's version predates OTLP, so a bridge in this process translates for it.

mod bridge;
mod model;
mod translate;

use std::path::Path;

use anyhow::Result;
use tokio_util::task::AbortOnDropHandle;

use crate::http::CLIENT;
use crate::ports::remembered_port;
use crate::tools::JAEGER;
use crate::{Launch, Process, Tools, files};

const SETTINGS: &[&str] =
    &["--memory.max-traces=5000", "--collector.queue-size=20000", "--metrics-backend=none"];

/// These cannot be turned off, and would listen on every interface.
const UNUSED_LISTENERS: &[&str] = &[
    "admin.http.host-port",
    "collector.http-server.host-port",
    "http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
    "query.grpc-server.host-port",
];

#[derive(Debug)]
pub struct Jaeger {
    pub process: Process,
    /// The UI, and the query API below `/api`.
    pub url: String,
    /// Where to export traces, as OTLP over HTTP with protobuf bodies.
    pub otlp_url: String,
    _bridge: AbortOnDropHandle<()>,
}

impl Jaeger {
    /// Starts Jaeger, if it is installed. Its traces are in memory; `dir` holds only its log and its port numbers.
    pub async fn start(tools: &Tools, dir: &Path) -> Result<Option<Self>> {
        let program = tools.bin(JAEGER);
        if !program.exists() {
            return Ok(None);
        }
        let dir = files::private_dir(dir)?;
        let ui_port = remembered_port(&dir, "ui")?;
        let collector_port = remembered_port(&dir, "collector")?;
        let otlp_port = remembered_port(&dir, "otlp")?;
        let launch = Launch::new(program)
            .isolated()
            .args(SETTINGS)
            .arg(format!("--query.http-server.host-port=127.0.0.1:{ui_port}"))
            .arg(format!("--collector.grpc-server.host-port=127.0.0.1:{collector_port}"))
            .args(UNUSED_LISTENERS.iter().map(|listener| format!("--{listener}=127.0.0.1:0")))
            // Or it would trace its own queries, and list itself among our services.
            .env("JAEGER_DISABLED", "true")
            .log(dir.join("jaeger.log"));

        let jaeger = Self {
            process: Process::spawn("jaeger", launch)?,
            url: format!("http://127.0.0.1:{ui_port}"),
            otlp_url: format!("http://127.0.0.1:{otlp_port}{}", bridge::PATH),
            _bridge: bridge::start(otlp_port, collector_port).await?,
        };
        jaeger.ready().await?;
        Ok(Some(jaeger))
    }

    /// Waits until Jaeger answers queries. Its collector starts before that.
    pub async fn ready(&self) -> Result<()> {
        let probe = || async {
            CLIENT.get(format!("{}/api/services", self.url)).send().await?.error_for_status()?;
            Ok(())
        };
        self.process.wait_until(probe).await
    }
}
