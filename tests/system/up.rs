//! `sagashop up`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use contracts::api::Status;
use contracts::{StackFile, Style};
use lab::{Client, eventually};
use tokio::process::{Child, Command};

use crate::harness::{PATIENCE, command, one, sagashop, scratch, signal, until};

fn read_stack(dir: &Path) -> Result<StackFile> {
    Ok(serde_json::from_slice(&std::fs::read(dir.join(StackFile::NAME))?)?)
}

async fn up(dir: &Path, port: u16) -> Result<(Child, Client)> {
    let child = command(dir, &format!("up --lab --port {port}"))
        .stdout(std::process::Stdio::null())
        .spawn()?;
    let stack = eventually(3 * PATIENCE, || async { read_stack(dir).map(Some) }).await?;
    Ok((child, Client::new(stack)?))
}

/// A zombie that nobody has reaped is not running.
async fn any_is_running(stack: &StackFile) -> Result<bool> {
    let pids: Vec<_> = stack.pids.values().flatten().map(u32::to_string).collect();
    let states =
        Command::new("ps").args(["-o", "stat=", "-p", &pids.join(",")]).output().await?.stdout;
    Ok(String::from_utf8(states)?.lines().any(|state| !state.trim().starts_with('Z')))
}

#[tokio::test]
async fn up_restarts_what_dies_keeps_its_data_and_leaves_nothing_running() -> Result<()> {
    let (dir, port) = (scratch()?, devstack::free_port()?);
    let dir = dir.path();
    let (mut first, client) = up(dir, port).await?;
    assert_eq!(std::fs::metadata(dir.join(StackFile::NAME))?.permissions().mode() & 0o777, 0o600);
    assert_eq!(client.stack.pids.len(), 9);
    assert!(any_is_running(&client.stack).await?);
    assert!(sagashop(dir, "up").await?.failed().contains("already running"));
    assert!(
        sagashop(scratch()?.path(), &format!("up --port {port}"))
            .await?
            .failed()
            .contains("pass another with --port")
    );

    let payment = client.stack.pids["payment"][0];
    signal("KILL", payment).await?;
    until(|| async { Ok(read_stack(dir)?.pids["payment"].iter().any(|pid| *pid != payment)) })
        .await?;
    let order = client
        .settled(
            &client
                .place(&one(&"MUG".parse().unwrap(), "pm_card_visa", Style::Choreography), None, 0)
                .await?,
        )
        .await?;

    // A paused service is not ready, which must not keep the stack from starting again.
    sagashop(dir, "fault start paused-consumer inventory").await?.succeeded();
    let stack = read_stack(dir)?;
    signal("INT", first.id().unwrap()).await?;
    assert!(first.wait().await?.success());
    assert!(!any_is_running(&stack).await?);

    let (mut second, client) = up(dir, port).await?;
    assert_eq!(client.stack.operator_token, stack.operator_token);
    assert_eq!(client.order(order.id).await?.status, Status::Confirmed);
    let stopped = sagashop(dir, "fault stop paused-consumer Inventory").await?.succeeded();
    assert!(stopped.starts_with("stopped: paused-consumer inventory"), "{stopped}");
    second.kill().await?;
    until(|| async { Ok(!any_is_running(&client.stack).await?) }).await
}

#[tokio::test]
async fn every_command_has_help() -> Result<()> {
    let dir = scratch()?;
    for name in [
        "up",
        "order",
        "demo",
        "load",
        "audit",
        "chaos",
        "fault",
        "fault start",
        "token",
        "serve",
        "health",
    ] {
        let help = sagashop(dir.path(), &format!("{name} --help")).await?.succeeded();
        assert!(
            help.split_once("\n\nUsage: sagashop").is_some_and(|(summary, _)| summary.len() > 20),
            "{help}"
        );
    }
    Ok(())
}
