//! One run of a program, tied to the life of this process.

use std::io::{self, PipeWriter, Write};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tokio::process::{self, Command};
use tokio::time::timeout;

use super::{Launch, tree};

pub struct Child {
    pub pid: u32,
    server: process::Child,
    stop_signal: Signal,
    guard: process::Child,
    /// The guard acts when this closes.
    _lifeline: PipeWriter,
}

impl Child {
    /// The guard starts first, so that the server is never without one. Their process group is
    /// not ours, which keeps the terminal's Ctrl-C from them.
    pub fn spawn(launch: &Launch) -> Result<Self> {
        let (guard_input, mut lifeline) = io::pipe()?;
        let guard = Command::new("/bin/sh")
            // By way of the environment, so that the script does not fill the output of `ps`.
            .args(["-c", "eval \"$GUARD\"", "guard", &(launch.stop_signal as i32).to_string()])
            .env("GUARD", include_str!("guard.sh"))
            .stdin(guard_input)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .context("cannot run /bin/sh")?;
        let group = guard.id().context("the guard has no pid")?;

        let server = launch.command()?.process_group(group.cast_signed()).spawn();
        let server = server.with_context(|| format!("cannot run {}", launch.program.display()))?;
        let pid = server.id().context("the server has no pid")?;
        writeln!(lifeline, "{pid}")?;
        Ok(Self { pid, server, stop_signal: launch.stop_signal, guard, _lifeline: lifeline })
    }

    pub async fn exited(&mut self) -> io::Result<ExitStatus> {
        self.server.wait().await
    }

    /// Gives the server `grace` to stop by itself, then kills whatever is left of it.
    pub async fn end(mut self, grace: Duration) {
        if self.is_running() && !grace.is_zero() {
            // A frozen server would never see the request.
            tree::signal(self.pid, Signal::SIGCONT);
            let _ = kill(Pid::from_raw(self.pid.cast_signed()), self.stop_signal);
            let _ = timeout(grace, self.server.wait()).await;
        }
        if self.is_running() {
            tree::signal(self.pid, Signal::SIGKILL);
        }
        if let Some(group) = self.guard.id() {
            let _ = killpg(Pid::from_raw(group.cast_signed()), Signal::SIGKILL);
        }
        let _ = tokio::join!(self.server.wait(), self.guard.wait());
    }

    /// Once the server has been reaped, its pid may be somebody else's.
    fn is_running(&self) -> bool {
        self.server.id().is_some()
    }
}
