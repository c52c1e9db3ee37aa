//! How to start a program, and how to ask it to stop.

use std::ffi::OsString;
use std::fs::OpenOptions;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::Signal;
use tokio::process::Command;

/// A command line that can be run again and again.
#[derive(Clone, Debug)]
pub struct Launch {
    pub program: PathBuf,
    pub args: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub inherits_env: bool,
    /// The file to which stdout and stderr are appended. Without one, they go where ours do.
    pub log: Option<PathBuf>,
    pub stop_signal: Signal,
}

impl Launch {
    pub fn new(program: impl Into<PathBuf>) -> Self {
        let program = program.into();
        Self {
            program,
            args: vec![],
            env: vec![],
            inherits_env: true,
            log: None,
            stop_signal: Signal::SIGTERM,
        }
    }

    pub fn arg(self, arg: impl Into<OsString>) -> Self {
        self.args([arg])
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.envs([(name, value)])
    }

    pub fn envs(
        mut self,
        env: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        self.env.extend(env.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Hides our own environment, where a `PGPORT` or `RABBITMQ_NODENAME` may be meant for another server.
    pub fn isolated(self) -> Self {
        Self { inherits_env: false, ..self }
    }

    pub fn log(self, file: impl Into<PathBuf>) -> Self {
        Self { log: Some(file.into()), ..self }
    }

    pub fn stop_signal(self, stop_signal: Signal) -> Self {
        Self { stop_signal, ..self }
    }

    /// Runs a short command to its end. If it fails, the error holds what it said.
    pub(crate) async fn run(&self) -> Result<()> {
        let program = self.program.display();
        let output =
            self.command()?.output().await.with_context(|| format!("cannot run {program}"))?;
        ensure!(
            output.status.success(),
            "{program} failed: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(())
    }

    pub(super) fn command(&self) -> Result<Command> {
        let mut command = Command::new(&self.program);
        if !self.inherits_env {
            command.env_clear();
        }
        command
            .args(&self.args)
            .envs(self.env.iter().cloned())
            .stdin(Stdio::null())
            .kill_on_drop(true);
        if let Some(path) = &self.log {
            let log = OpenOptions::new().create(true).append(true).open(path);
            let log = log.with_context(|| format!("cannot open {}", path.display()))?;
            command.stdout(log.try_clone()?).stderr(log);
        }
        Ok(command)
    }
}
