//! The task that restarts a program when it dies, and stops and starts it on request.

use std::future::pending;
use std::io;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;

use super::Launch;
use super::child::Child;

const RESTART_DELAY: Duration = Duration::from_millis(300);
/// A program that keeps dying this soon after its start is restarted more and more slowly.
const SHORT_LIFE: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(10);

pub enum Request {
    Start,
    Stop { grace: Duration, done: oneshot::Sender<()> },
}

pub struct Supervisor {
    pub name: String,
    pub launch: Launch,
    pub child: Option<Child>,
    pub pid: watch::Sender<Option<u32>>,
    pub deaths: watch::Sender<u32>,
}

impl Supervisor {
    pub async fn run(mut self, mut requests: mpsc::UnboundedReceiver<Request>) {
        let (mut wanted, mut delay, mut restarted) = (true, RESTART_DELAY, None::<Instant>);
        loop {
            tokio::select! {
                request = requests.recv() => match request {
                    Some(Request::Start) => {
                        wanted = true;
                        self.start();
                    }
                    Some(Request::Stop { grace, done }) => {
                        wanted = false;
                        self.end(grace).await;
                        let _ = done.send(());
                    }
                    None => return,
                },
                Ok(status) = exited(&mut self.child) => {
                    tracing::warn!("{} ended ({status}); starting it again", self.name);
                    self.end(Duration::ZERO).await;
                    let keeps_dying = restarted.is_some_and(|at| at.elapsed() < SHORT_LIFE);
                    delay = if keeps_dying { LONGEST_DELAY.min(2 * delay) } else { RESTART_DELAY };
                    self.deaths.send_modify(|deaths| *deaths += 1);
                }
                () = sleep(delay), if wanted && self.pid.borrow().is_none() => {
                    restarted = Some(Instant::now());
                    self.start();
                }
            }
        }
    }

    fn start(&mut self) {
        if self.child.is_some() {
            return;
        }
        match Child::spawn(&self.launch) {
            Ok(child) => {
                self.pid.send_replace(Some(child.pid));
                self.child = Some(child);
            }
            Err(error) => tracing::warn!("cannot start {}: {error:#}", self.name),
        }
    }

    async fn end(&mut self, grace: Duration) {
        if let Some(child) = self.child.take() {
            child.end(grace).await;
            self.pid.send_replace(None);
        }
    }
}

async fn exited(child: &mut Option<Child>) -> io::Result<ExitStatus> {
    match child {
        Some(child) => child.exited().await,
        None => pending().await,
    }
}
