//! A TCP proxy that fails on request, to stand between a service and a server.

mod connection;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use tokio::net::TcpListener;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::background::RUNTIME;
use crate::ports::{free_port, listen};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Open,
    /// Resets every connection, old or new, as a server that is down would.
    Refuse,
    /// Adds latency in each direction, without limiting throughput.
    Delay(Duration),
    /// Passes nothing and says nothing. When it ends, the connections that it swallowed are reset.
    BlackHole,
}

/// Dropping it closes the port and every connection.
#[derive(Debug)]
pub struct Proxy {
    pub port: u16,
    faults: Arc<Faults>,
    _listener: AbortOnDropHandle<()>,
}

#[derive(Debug, Default)]
struct Faults {
    mode: watch::Sender<Mode>,
    cuts: watch::Sender<()>,
    commits_to_lose: Mutex<VecDeque<oneshot::Sender<()>>>,
}

impl Faults {
    fn commits_to_lose(&self) -> MutexGuard<'_, VecDeque<oneshot::Sender<()>>> {
        self.commits_to_lose.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Proxy {
    /// Listens on a free loopback port, and forwards to `upstream_port` on loopback.
    pub async fn start(upstream_port: u16) -> Result<Self> {
        let port = free_port()?;
        let faults = Arc::<Faults>::default();
        let accepting = RUNTIME.spawn(accept(listen(port).await?, upstream_port, faults.clone()));
        Ok(Self { port, faults, _listener: AbortOnDropHandle::new(accepting) })
    }

    /// The same URL, by way of this proxy.
    ///
    /// # Panics
    /// If `url` is not a URL with a host.
    pub fn reroute(&self, url: &str) -> String {
        let mut url = Url::parse(url).expect("a URL");
        url.set_port(Some(self.port)).expect("a URL with a host");
        url.into()
    }

    pub fn set(&self, mode: Mode) {
        self.faults.mode.send_replace(mode);
        if mode == Mode::Refuse {
            self.cut();
        }
    }

    /// Resets the connections that are open now.
    pub fn cut(&self) {
        self.faults.cuts.send_replace(());
    }

    /// Lets the next transaction in which sagabus writes commit, then resets its connection in place of the answer.
    ///
    /// It takes effect at once. The future need not be awaited; it tells when the answer has been lost.
    pub fn lose_next_commit(&self) -> oneshot::Receiver<()> {
        let (report, lost) = oneshot::channel();
        self.faults.commits_to_lose().push_back(report);
        lost
    }
}

async fn accept(listener: TcpListener, upstream_port: u16, faults: Arc<Faults>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => if let Ok((client, _)) = accepted {
                connections.spawn(connection::serve(client, upstream_port, faults.clone()));
            },
            Some(_) = connections.join_next() => {}
        }
    }
}
