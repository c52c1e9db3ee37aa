//! One connection through the proxy.

use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::{Faults, Mode};

/// What Postgres sends last when no transaction is open any more.
const IDLE: &[u8] = b"Z\0\0\0\x05I";
const CHUNK_BYTES: usize = 64 * 1024;
const MAX_DELAYED_CHUNKS: usize = 1024;

pub async fn serve(mut client: TcpStream, upstream_port: u16, faults: Arc<Faults>) {
    let mut cuts = faults.cuts.subscribe();
    let mut server = None;
    let ended_cleanly = tokio::select! {
        biased;
        _ = cuts.changed() => false,
        outcome = relay_until_fault(&mut client, &mut server, upstream_port, &faults) => outcome.is_ok(),
    };
    if !ended_cleanly {
        // Makes the close a reset.
        let _ = client.set_zero_linger();
    }
}

/// The caller owns both sockets, so that neither side sees a close during a black hole.
async fn relay_until_fault(
    client: &mut TcpStream,
    server: &mut Option<TcpStream>,
    upstream_port: u16,
    faults: &Faults,
) -> io::Result<()> {
    let mut mode = faults.mode.subscribe();
    let relaying = async {
        let server = server.insert(TcpStream::connect((Ipv4Addr::LOCALHOST, upstream_port)).await?);
        relay(client, server, faults).await
    };
    tokio::select! {
        biased;
        _ = mode.wait_for(|mode| matches!(mode, Mode::Refuse | Mode::BlackHole)) => {}
        outcome = relaying => return outcome,
    }
    let _ = mode.wait_for(|&mode| mode != Mode::BlackHole).await;
    Err(ErrorKind::ConnectionReset.into())
}

async fn relay(client: &mut TcpStream, server: &mut TcpStream, faults: &Faults) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();

    let mut has_written = false;
    let answers = pump(from_server, to_client, faults, |chunk| {
        has_written |= chunk.windows(30).any(is_answer_to_a_write);
        let has_committed = chunk.ends_with(IDLE) && std::mem::take(&mut has_written);
        match has_committed.then(|| faults.commits_to_lose().pop_front()).flatten() {
            Some(report) => {
                let _ = report.send(());
                Err(ErrorKind::ConnectionReset.into())
            }
            None => Ok(()),
        }
    });
    tokio::try_join!(pump(from_client, to_server, faults, |_| Ok(())), answers).map(drop)
}

/// The statement with which sagabus writes returns a row of a `bigint` and a `uuid[]`.
fn is_answer_to_a_write(row: &[u8]) -> bool {
    const UUID_OID: u32 = 2950;
    row.starts_with(b"\0\x02\0\0\0\x08") && row.ends_with(&UUID_OID.to_be_bytes())
}

/// Copies one direction. Reading runs ahead of writing, so that the delays of two chunks overlap.
async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    faults: &Faults,
    mut inspect: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let (queue, mut queued) = mpsc::channel(MAX_DELAYED_CHUNKS);
    let read = async move {
        let mut buffer = vec![0; CHUNK_BYTES];
        while let length @ 1.. = from.read(&mut buffer).await? {
            inspect(&buffer[..length])?;
            let due = match *faults.mode.borrow() {
                Mode::Delay(delay) => Some(Instant::now() + delay),
                _ => None,
            };
            let _ = queue.send((due, buffer[..length].to_vec())).await;
        }
        Ok(())
    };
    let write = async {
        while let Some((due, chunk)) = queued.recv().await {
            if let Some(due) = due {
                sleep_until(due).await;
            }
            to.write_all(&chunk).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(read, write).map(drop)
}
