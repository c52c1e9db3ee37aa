//! Loopback ports for servers that will bind them a little later.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::net::{Ipv4Addr, UdpSocket};
use std::ops::Range;
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket};

use crate::background::RUNTIME;
use crate::files;

/// Below the ephemeral range, where an outgoing connection could take the port of a restarting server.
const PORTS: Range<u16> = 10_000..32_000;
const MAX_MARKERS: usize = 128;

/// A port that nothing listens on, and that this process has not handed out before.
pub fn free_port() -> Result<u16> {
    let first = rand::random_range(PORTS);
    let mut claims = Claims::lock();
    (first..PORTS.end)
        .chain(PORTS.start..first)
        .find(|&port| claims.claim(port))
        .context("no loopback port is free")
}

/// The port that `name` had on the last run in `dir` if that is still free, so that links keep working.
pub fn remembered_port(dir: &Path, name: &str) -> Result<u16> {
    let file = format!("{name}.port");
    let last = fs::read_to_string(dir.join(&file)).ok().and_then(|text| text.parse().ok());
    if let Some(port) = last.filter(|&port| is_free(port)) {
        Claims::lock().claim(port);
        return Ok(port);
    }
    let port = free_port()?;
    files::write_private(dir, &file, &port.to_string())?;
    Ok(port)
}

#[derive(Default)]
struct Claims {
    handed_out: HashSet<u16>,
    /// Holding the UDP port of the same number tells another stack that the TCP port is spoken for.
    markers: VecDeque<UdpSocket>,
}

impl Claims {
    fn lock() -> MutexGuard<'static, Self> {
        static CLAIMS: LazyLock<Mutex<Claims>> = LazyLock::new(Mutex::default);
        CLAIMS.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn claim(&mut self, port: u16) -> bool {
        if !self.handed_out.insert(port) {
            return false;
        }
        let Ok(marker) = UdpSocket::bind((Ipv4Addr::LOCALHOST, port)) else { return false };
        self.markers.push_front(marker);
        self.markers.truncate(MAX_MARKERS);
        is_free(port)
    }
}

fn is_free(port: u16) -> bool {
    // Bound but not listening: a child forked at this moment holds a copy, which must not block the port.
    let Ok(probe) = TcpSocket::new_v4() else { return false };
    probe.set_reuseaddr(true).is_ok() && probe.bind((Ipv4Addr::LOCALHOST, port).into()).is_ok()
}

/// Listens on the background runtime, so that the listener outlives the caller's.
pub async fn listen(port: u16) -> Result<TcpListener> {
    let listener = RUNTIME.spawn(TcpListener::bind((Ipv4Addr::LOCALHOST, port))).await?;
    listener.with_context(|| format!("cannot listen on port {port}"))
}
