//! Supervision, with small shell programs for servers.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use devstack::{Launch, Process, Signal};
use sysinfo::{Pid, ProcessStatus, ProcessesToUpdate, System};
use tempfile::tempdir;
use tokio::process::Command;
use tokio::time::{sleep, timeout};

/// Like Postgres, it has a child outside its process group. It logs both pids.
const FAMILY: &str = "set -m; sleep 600 & echo $$ $!; set +m; exec sleep 600";

fn family(log: &Path) -> Process {
    Process::spawn("family", Launch::new("bash").args(["-c", FAMILY]).log(log)).unwrap()
}

async fn members(log: &Path) -> Vec<u32> {
    let read = || fs::read_to_string(log).unwrap_or_default();
    eventually(|| read().ends_with('\n')).await;
    read().split_whitespace().map(|pid| pid.parse().unwrap()).collect()
}

fn status(pid: u32) -> Option<ProcessStatus> {
    let (mut system, pid) = (System::new(), Pid::from_u32(pid));
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
    system
        .process(pid)
        .map(|process| process.status())
        .filter(|&status| status != ProcessStatus::Zombie)
}

async fn all_reach(pids: &[u32], wanted: Option<ProcessStatus>) {
    eventually(|| pids.iter().all(|&pid| status(pid) == wanted)).await;
}

async fn eventually(holds: impl Fn() -> bool) {
    let polling = async {
        while !holds() {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(Duration::from_secs(20), polling).await.expect("it never happened");
}

#[tokio::test]
async fn a_process_that_dies_comes_back() -> Result<()> {
    let process = Process::spawn("sleep", Launch::new("sleep").arg("600"))?;
    let first = process.pid();
    process.signal(Signal::SIGKILL);
    process.pids().wait_for(|&pid| pid.is_some() && pid != first).await?;
    Ok(())
}

#[tokio::test]
async fn a_frozen_process_can_be_stopped_and_started() -> Result<()> {
    let process = Process::spawn("sleep", Launch::new("sleep").arg("600"))?;
    let first = process.pid().unwrap();
    process.signal(Signal::SIGSTOP);
    process.stop().await;
    assert_eq!((process.pid(), status(first)), (None, None));

    process.start();
    let second = process.pids().wait_for(Option::is_some).await?.unwrap();
    drop(process);
    assert_eq!(status(second), None);
    Ok(())
}

#[tokio::test]
async fn signals_reach_children_outside_the_process_group() -> Result<()> {
    let dir = tempdir()?;
    let log = dir.path().join("log");
    let process = family(&log);
    let pids = members(&log).await;
    process.signal(Signal::SIGSTOP);
    all_reach(&pids, Some(ProcessStatus::Stop)).await;
    process.kill().await;
    all_reach(&pids, None).await;
    Ok(())
}

#[tokio::test]
async fn a_server_that_cannot_start_is_explained_by_its_log() -> Result<()> {
    let dir = tempdir()?;
    let launch =
        Launch::new("sh").args(["-c", "echo disk is full; exit 1"]).log(dir.path().join("log"));
    let error = Process::spawn("broken", launch)?
        .wait_until(|| async { bail!("no answer") })
        .await
        .unwrap_err();
    assert!(error.to_string().contains("disk is full"), "{error}");
    Ok(())
}

#[tokio::test]
async fn nothing_outlives_a_parent_that_is_killed() -> Result<()> {
    const NAME: &str = "nothing_outlives_a_parent_that_is_killed";
    // The parent is a second copy of this test.
    if let Some(log) = std::env::var_os("FAMILY_LOG") {
        let _process = family(log.as_ref());
        return std::future::pending().await;
    }
    let dir = tempdir()?;
    let log = dir.path().join("log");
    let mut parent = Command::new(std::env::current_exe()?)
        .arg(NAME)
        .env("FAMILY_LOG", &log)
        .kill_on_drop(true)
        .spawn()?;
    let pids = members(&log).await;
    parent.kill().await?;
    all_reach(&pids, None).await;
    Ok(())
}
