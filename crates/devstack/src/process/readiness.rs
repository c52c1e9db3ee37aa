//! Waits for a server to answer, and explains why when it does not.

use std::fs;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use tokio::time::sleep;

use super::Process;

const PATIENCE: Duration = Duration::from_secs(120);
const PROBE_INTERVAL: Duration = Duration::from_millis(100);
/// One death proves little: what is left of an earlier run may still hold the server's folder.
const DEATHS_ALLOWED: u32 = 3;
const LOG_LINES_SHOWN: usize = 25;

impl Process {
    /// Repeats `probe` until it succeeds. Fails, with the end of the log, if the server keeps dying or never answers.
    pub async fn wait_until<Probe>(&self, probe: impl Fn() -> Probe) -> Result<()>
    where
        Probe: Future<Output = Result<()>>,
    {
        let mut deaths = self.deaths.clone();
        let limit = *deaths.borrow() + DEATHS_ALLOWED;
        let mut last_error = anyhow!("no answer");
        let answered = async {
            while let Err(error) = probe().await {
                last_error = error;
                sleep(PROBE_INTERVAL).await;
            }
        };
        let problem = tokio::select! {
            () = answered => return Ok(()),
            _ = deaths.wait_for(|&deaths| deaths > limit) => "keeps exiting".to_owned(),
            () = sleep(PATIENCE) => format!("is not ready after {PATIENCE:?} ({last_error:#})"),
        };
        bail!("{} {problem}{}", self.name, self.log_tail().unwrap_or_default())
    }

    fn log_tail(&self) -> Option<String> {
        let path = self.log.as_ref()?;
        let bytes = fs::read(path).ok()?;
        let log = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n");
        Some(format!(". {} ends with:\n{tail}", path.display()))
    }
}
