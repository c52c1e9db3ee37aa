//! `sagashop up`.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Stdio;

use anyhow::Result;
use contracts::api::{Order, Status};
use contracts::{ServiceName, StackFile, Style};
use devstack::{Tools, free_port};
use lab::{Client, eventually};
use sqlx::{Connection, PgConnection};
use tokio::process::{Child, Command};

use crate::harness::{PATIENCE, command, one, sagashop, scratch, signal, until};

fn read_stack(dir: &Path) -> Result<StackFile> {
    Ok(serde_json::from_slice(&std::fs::read(dir.join(StackFile::NAME))?)?)
}

fn up(dir: &Path, port: u16) -> Command {
    let mut up = command(dir, &format!("up --lab --port {port}"));
    up.stdout(Stdio::piped()).stderr(Stdio::piped());
    up
}

async fn start(dir: &Path, up: &mut Command) -> Result<(Child, Client)> {
    devstack::install_tls_provider();
    let child = up.spawn()?;
    let stack = eventually(3 * PATIENCE, || async { read_stack(dir).map(Some) }).await?;
    Ok((child, Client::new(stack)?))
}

/// Presses Ctrl-C, and returns what it printed.
async fn stop(up: Child) -> Result<String> {
    signal("INT", up.id().unwrap()).await?;
    let output = up.wait_with_output().await?;
    assert!(output.status.success(), "{output:?}");
    Ok(String::from_utf8(output.stdout)?)
}

async fn buy_a_mug(client: &Client) -> Result<Order> {
    let order = one(&"MUG".parse().unwrap(), "pm_card_visa", Style::Choreography);
    client.settled(&client.place(&order, None, 0).await?).await
}

async fn order_database(client: &Client, query: &'static str) -> Result<String> {
    let mut database =
        PgConnection::connect(&client.stack.database_urls[&ServiceName::Order]).await?;
    Ok(sqlx::query_scalar(query).fetch_one(&mut database).await?)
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
    let (dir, port) = (scratch()?, free_port()?);
    let dir = dir.path();
    let (first, client) = start(dir, &mut up(dir, port)).await?;
    assert_eq!(std::fs::metadata(dir.join(StackFile::NAME))?.permissions().mode() & 0o777, 0o600);
    assert_eq!(client.stack.pids.len(), 8 + usize::from(!client.stack.jaeger_url.is_empty()));
    assert_eq!(order_database(&client, "SHOW wal_level").await?, "replica");
    // The one libc locale that every platform has.
    let locale =
        "SELECT concat_ws(' ', datctype, datlocale) FROM pg_database WHERE datname = 'order'";
    assert_eq!(order_database(&client, locale).await?, "C C.UTF-8");
    sagashop(dir, "health").await?.succeeded();
    assert!(sagashop(scratch()?.path(), "health").await?.failed().contains("no stack is ready"));
    let broker = &sagashop(dir, "token --json").await?.json()["rabbitmq"];
    assert!(client.stack.amqp_url.contains(&format!(":{}@", broker["password"].as_str().unwrap())));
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
    let order = buy_a_mug(&client).await?;

    // A paused service is not ready, which must not keep the stack from starting again.
    sagashop(dir, "fault start paused-consumer inventory").await?.succeeded();
    let stack = read_stack(dir)?;
    stop(first).await?;
    assert!(!any_is_running(&stack).await?);

    let (mut second, client) = start(dir, &mut up(dir, port)).await?;
    assert_eq!(client.stack.operator_token, stack.operator_token);
    assert_eq!(client.order(order.id).await?.status, Status::Confirmed);
    let stopped = sagashop(dir, "fault stop paused-consumer Inventory").await?.succeeded();
    assert!(stopped.starts_with("stopped: paused-consumer inventory"), "{stopped}");
    second.kill().await?;
    until(|| async { Ok(!any_is_running(&client.stack).await?) }).await
}

#[tokio::test]
async fn up_goes_on_supervising_when_it_can_write_neither_its_stack_file_nor_its_log() -> Result<()>
{
    let dir = scratch()?;
    let dir = dir.path();
    let (mut child, client) = start(dir, &mut up(dir, free_port()?)).await?;
    // Nothing can replace a folder, or write to a closed pipe.
    let stack_file = dir.join(StackFile::NAME);
    std::fs::remove_file(&stack_file)?;
    std::fs::create_dir(&stack_file)?;
    drop(child.stderr.take());

    let payment = client.stack.pids["payment"][0];
    signal("KILL", payment).await?;
    assert_eq!(buy_a_mug(&client).await?.status, Status::Confirmed);

    std::fs::remove_dir(&stack_file)?;
    until(|| async { Ok(read_stack(dir)?.pids["payment"].iter().any(|pid| *pid != payment)) })
        .await?;
    stop(child).await.map(drop)
}

#[tokio::test]
async fn up_works_without_jaeger_with_cdc_and_in_a_folder_with_an_odd_name() -> Result<()> {
    let scratch = scratch()?;
    let (tools, dir) = (scratch.path().join("tools"), scratch.path().join("my (é) data"));
    let installed = Tools::install().await?.bin("");
    link_all_but(installed.parent().unwrap(), "bin", &tools.join("servers"))?;
    link_all_but(&installed, "jaeger-all-in-one", &tools.join("servers/bin"))?;

    let mut up = up(&dir, free_port()?);
    up.env("SAGASHOP_TOOLS_DIR", tools).env("SAGASHOP_RELAY", "cdc");
    let (child, client) = start(&dir, &mut up).await?;
    let order = buy_a_mug(&client).await?;
    assert_eq!((order.status, order.links.trace), (Status::Confirmed, None));
    assert_eq!(order_database(&client, "SHOW wal_level").await?, "logical");
    assert!(stop(child).await?.contains("no Jaeger for this platform"));
    Ok(())
}

#[tokio::test]
async fn up_refuses_at_once_a_folder_that_rabbitmq_cannot_work_in() -> Result<()> {
    let scratch = scratch()?;
    for (data, tools) in [("it's-data", "tools"), ("data", "my tools")] {
        let mut up = up(&scratch.path().join(data), free_port()?);
        let output = up.env("SAGASHOP_TOOLS_DIR", scratch.path().join(tools)).output();
        let said = String::from_utf8(tokio::time::timeout(PATIENCE, output).await??.stderr)?;
        assert!(said.contains("RabbitMQ cannot work in a path that holds"), "{said}");
    }
    Ok(())
}

fn link_all_but(from: &Path, left_out: &str, to: &Path) -> Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in from.read_dir()?.flatten().filter(|entry| entry.file_name() != left_out) {
        symlink(entry.path(), to.join(entry.file_name()))?;
    }
    Ok(())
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
