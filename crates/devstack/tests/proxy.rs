//! The proxy's faults, in front of a server that echoes.

use std::io;
use std::time::{Duration, Instant};

use anyhow::Result;
use devstack::{Mode, Proxy};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

async fn proxy_to_echo() -> Result<Proxy> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let proxy = Proxy::start(listener.local_addr()?.port()).await?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (mut from, mut to) = stream.into_split();
            tokio::spawn(async move { tokio::io::copy(&mut from, &mut to).await });
        }
    });
    Ok(proxy)
}

async fn connect(proxy: &Proxy) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect(("127.0.0.1", proxy.port)).await?;
    echo(&mut stream, b"hello").await?;
    Ok(stream)
}

async fn echo(stream: &mut TcpStream, message: &[u8]) -> io::Result<()> {
    let (mut from, mut to) = stream.split();
    let mut answer = vec![0; message.len()];
    tokio::try_join!(to.write_all(message), from.read_exact(&mut answer))?;
    assert!(answer == message);
    Ok(())
}

#[tokio::test]
async fn a_cut_ends_old_connections_and_allows_new_ones() -> Result<()> {
    let proxy = proxy_to_echo().await?;
    let mut old = connect(&proxy).await?;
    proxy.cut();
    assert!(echo(&mut old, b"anyone?").await.is_err());
    connect(&proxy).await?;
    Ok(())
}

#[tokio::test]
async fn nothing_connects_while_it_refuses() -> Result<()> {
    let proxy = proxy_to_echo().await?;
    let mut old = connect(&proxy).await?;
    proxy.set(Mode::Refuse);
    assert!(echo(&mut old, b"anyone?").await.is_err());
    assert!(connect(&proxy).await.is_err());
    proxy.set(Mode::Open);
    connect(&proxy).await?;
    Ok(())
}

#[tokio::test]
async fn a_delay_is_not_paid_again_for_each_chunk() -> Result<()> {
    let delay = Duration::from_millis(200);
    let proxy = proxy_to_echo().await?;
    let mut stream = connect(&proxy).await?;
    proxy.set(Mode::Delay(delay));
    let started = Instant::now();
    echo(&mut stream, &vec![7; 8 << 20]).await?;
    assert!((delay * 2..delay * 50).contains(&started.elapsed()), "{:?}", started.elapsed());
    Ok(())
}

#[tokio::test]
async fn a_black_hole_is_silent_and_then_resets() -> Result<()> {
    let silence = Duration::from_millis(200);
    let proxy = proxy_to_echo().await?;
    let mut old = connect(&proxy).await?;
    proxy.set(Mode::BlackHole);
    assert!(timeout(silence, echo(&mut old, b"anyone?")).await.is_err());
    assert!(timeout(silence, connect(&proxy)).await.is_err());
    proxy.set(Mode::Open);
    assert!(old.read_u8().await.is_err());
    connect(&proxy).await?;
    Ok(())
}

#[tokio::test]
async fn only_the_answer_to_the_next_commit_is_lost() -> Result<()> {
    // A row of a transaction id and an empty `uuid[]`, and then "idle".
    let commit = b"\0\x02\0\0\0\x0812345678\0\0\0\x0c\0\0\0\0\0\0\0\0\0\0\x0b\x86Z\0\0\0\x05I";
    let proxy = proxy_to_echo().await?;
    let lost = proxy.lose_next_commit();
    assert!(echo(&mut connect(&proxy).await?, commit).await.is_err());
    lost.await?;
    echo(&mut connect(&proxy).await?, commit).await?;
    Ok(())
}
