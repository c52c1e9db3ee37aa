//! The files and the environment of one RabbitMQ node.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::ports::remembered_port;
use crate::{Launch, Tools, files};

pub const USER: &str = "sagashop";

/// Read by every Erlang VM, including the CLI and the helpers that the broker starts. Left to itself,
/// each would listen on all interfaces, and start an epmd daemon that outlives us.
const EVERY_VM: &str = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}";

const BROKER_VM: &[&str] = &[
    "-noinput +pc unicode +zdbbl 128000",
    // Idle schedulers sleep instead of spinning, since they share their cores with the rest of the stack.
    "+sbwt none +sbwtdcpu none +sbwtdio none",
    // These tables are allocated up front, and the defaults are sized for a million connections.
    "+P 65536 +Q 16384",
];

#[derive(Debug)]
pub struct Node {
    pub name: String,
    pub dir: PathBuf,
    pub amqp_port: u16,
    pub management_port: u16,
    distribution_port: u16,
}

impl Node {
    pub fn new(home: &Path, number: usize) -> Result<Self> {
        let dir = files::private_dir(&home.join(format!("node-{number}")))?;
        Ok(Self {
            name: format!("rabbit-{number}@localhost"),
            amqp_port: remembered_port(&dir, "amqp")?,
            management_port: remembered_port(&dir, "management")?,
            distribution_port: remembered_port(&dir, "distribution")?,
            dir,
        })
    }

    pub fn data_dir(&self) -> PathBuf {
        self.dir.join("data")
    }

    /// Writes the node's configuration, and completes the launch of `rabbitmq-server`.
    pub fn configure(&self, server: Launch, password: &str, cluster: &[String]) -> Result<Launch> {
        let config =
            files::write_private(&self.dir, "rabbitmq.conf", &self.config(password, cluster))?;
        let plugins = files::write_private(&self.dir, "enabled_plugins", "[rabbitmq_management].")?;
        Ok(server
            .env("RABBITMQ_NODENAME", &self.name)
            .env("RABBITMQ_DIST_PORT", self.distribution_port.to_string())
            .env("RABBITMQ_CONFIG_FILE", config)
            // Further settings for every node, such as TLS. The folder need not exist.
            .env("RABBITMQ_CONFIG_FILES", self.dir.with_file_name("conf.d"))
            .env("RABBITMQ_ENABLED_PLUGINS_FILE", plugins)
            .env("RABBITMQ_MNESIA_BASE", self.data_dir())
            .env("RABBITMQ_LOG_BASE", &self.dir)
            .env("RABBITMQ_SERVER_ERL_ARGS", BROKER_VM.join(" "))
            .env("ERL_CRASH_DUMP_SECONDS", "0")
            // Makes the start script `exec` the VM, so that our child is the broker itself.
            .env("RABBITMQ_ALLOW_INPUT", "true")
            .log(self.dir.join("rabbitmq.log")))
    }

    fn config(&self, password: &str, cluster: &[String]) -> String {
        let mut lines = vec![
            format!("listeners.tcp.default = 127.0.0.1:{}", self.amqp_port),
            format!("management.tcp.port = {}", self.management_port),
            "management.tcp.ip = 127.0.0.1".into(),
            format!("default_user = {USER}"),
            format!("default_pass = {password}"),
            "log.console = true".into(),
            "log.console.use_colors = off".into(),
            "log.file = false".into(),
            // Quorum queues hold this log in memory too, and replay it after a crash.
            "raft.wal_max_size_bytes = 64000000".into(),
        ];
        let peers = cluster.iter().enumerate();
        lines.extend(peers.map(|(index, name)| {
            format!("cluster_formation.classic_config.nodes.{index} = {name}")
        }));
        lines.join("\n") + "\n"
    }
}

/// Launches a program so that it finds the cookie in `home`, and the port mapper on `epmd_port`.
pub fn erlang_program(tools: &Tools, program: &str, home: &Path, epmd_port: u16) -> Launch {
    Launch::new(tools.bin(program))
        .isolated()
        .env("PATH", tools.search_path())
        .env("HOME", home)
        .env("LANG", "C.UTF-8")
        .env("ERL_FLAGS", EVERY_VM)
        .env("ERL_EPMD_ADDRESS", "127.0.0.1")
        .env("ERL_EPMD_PORT", epmd_port.to_string())
}
