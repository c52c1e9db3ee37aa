//! A child process that is restarted when it dies, and that never outlives its parent.

mod child;
mod launch;
mod readiness;
mod supervisor;
mod tree;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::channel::oneshot;
use nix::sys::signal::Signal;
use tokio::sync::{mpsc, watch};

use self::child::Child;
pub use self::launch::Launch;
use self::supervisor::{Request, Supervisor};
use crate::background::RUNTIME;

const GRACE_ON_STOP: Duration = Duration::from_secs(5);
const GRACE_ON_DROP: Duration = Duration::from_millis(500);

/// A handle on a supervised child. Dropping it ends the child.
#[derive(Debug)]
pub struct Process {
    name: String,
    log: Option<PathBuf>,
    requests: mpsc::UnboundedSender<Request>,
    pid: watch::Receiver<Option<u32>>,
    deaths: watch::Receiver<u32>,
}

impl Process {
    pub fn spawn(name: &str, launch: Launch) -> Result<Self> {
        let _runtime = RUNTIME.enter();
        let child = Child::spawn(&launch).with_context(|| format!("cannot start {name}"))?;
        let (requests, inbox) = mpsc::unbounded_channel();
        let (pid, deaths) = (watch::Sender::new(Some(child.pid)), watch::Sender::new(0));
        let log = launch.log.clone();
        let process = Self {
            name: name.into(),
            log,
            requests,
            pid: pid.subscribe(),
            deaths: deaths.subscribe(),
        };
        RUNTIME.spawn(
            Supervisor { name: name.into(), launch, child: Some(child), pid, deaths }.run(inbox),
        );
        Ok(process)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The pid of the server itself, or `None` while it is down.
    pub fn pid(&self) -> Option<u32> {
        *self.pid.borrow()
    }

    /// Follows the pid through restarts.
    pub fn pids(&self) -> watch::Receiver<Option<u32>> {
        self.pid.clone()
    }

    /// Signals the server and all its descendants. If that kills it, it is restarted.
    pub fn signal(&self, signal: Signal) {
        if let Some(pid) = self.pid() {
            tree::signal(pid, signal);
        }
    }

    /// Asks the server to stop, and kills it if it takes too long. It stays down until [`start`](Self::start).
    pub async fn stop(&self) {
        self.end(GRACE_ON_STOP).await;
    }

    /// Kills the server without warning. It stays down until [`start`](Self::start).
    pub async fn kill(&self) {
        self.end(Duration::ZERO).await;
    }

    /// Brings a stopped server back, without waiting for it.
    pub fn start(&self) {
        let _ = self.requests.send(Request::Start);
    }

    async fn end(&self, grace: Duration) {
        let (done, ended) = oneshot::channel();
        let _ = self.requests.send(Request::Stop { grace, done });
        let _ = ended.await;
    }
}

impl Drop for Process {
    /// Waits, because the owner's next step may be to delete the server's folder.
    fn drop(&mut self) {
        futures::executor::block_on(self.end(GRACE_ON_DROP));
    }
}
