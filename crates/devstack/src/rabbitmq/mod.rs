//! A RabbitMQ broker with its management UI, alone or in a cluster.

mod admin;
mod node;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::try_join_all;

use self::node::{Node, USER, erlang_program};
use crate::ports::remembered_port;
use crate::{Launch, Process, Tools, files};

#[derive(Debug)]
pub struct RabbitMq {
    pub process: Process,
    pub port: u16,
    pub management_url: String,
    pub user: String,
    pub password: String,
    data_dir: PathBuf,
    rabbitmqctl: Launch,
    /// Erlang's port mapper. One for each cluster, so that two stacks never see each other's nodes.
    _epmd: Arc<Process>,
}

impl RabbitMq {
    /// Starts the broker that lives in `dir`, a folder of its own, creating it on first use.
    pub async fn start(tools: &Tools, dir: &Path) -> Result<Self> {
        Self::cluster(tools, dir, 1).await?.pop().context("a cluster of one has a node")
    }

    /// Starts brokers that form one cluster, with the same user on each.
    pub async fn cluster(tools: &Tools, dir: &Path, nodes: usize) -> Result<Vec<Self>> {
        let home = files::private_dir(dir)?;
        let password = files::secret(&home, "password")?;
        files::secret(&home, ".erlang.cookie")?;
        let epmd_port = remembered_port(&home, "epmd")?;
        let program = |name| erlang_program(tools, name, &home, epmd_port);
        let epmd = Arc::new(Process::spawn("epmd", program("epmd").log(home.join("epmd.log")))?);

        let nodes =
            (1..=nodes).map(|number| Node::new(&home, number)).collect::<Result<Vec<_>>>()?;
        let names: Vec<_> = nodes.iter().map(|node| node.name.clone()).collect();
        let mut brokers = Vec::new();
        for node in nodes {
            let launch = node.configure(program("rabbitmq-server"), &password, &names)?;
            brokers.push(Self {
                process: Process::spawn("rabbitmq", launch)?,
                port: node.amqp_port,
                management_url: format!("http://127.0.0.1:{}", node.management_port),
                user: USER.into(),
                password: password.clone(),
                data_dir: node.data_dir(),
                rabbitmqctl: program("rabbitmqctl").args(["--node", &node.name]),
                _epmd: epmd.clone(),
            });
        }
        try_join_all(brokers.iter().map(Self::ready)).await?;
        Ok(brokers)
    }

    /// The AMQP URL of the default virtual host.
    pub fn url(&self) -> String {
        self.url_of("/")
    }

    /// Loses every message, queue and virtual host, as a dead disk would, and comes back as new.
    pub async fn wipe(&self) -> Result<()> {
        self.process.kill().await;
        files::remove_dir_if_present(&self.data_dir)?;
        self.process.start();
        self.ready().await
    }

    /// Restarts the broker as a kill just after a declaration can leave it: its quorum queues are
    /// still listed, but it has forgotten which Raft logs are theirs, and they never answer again.
    pub async fn orphan_queues(&self) -> Result<()> {
        self.process.kill().await;
        for node in std::fs::read_dir(&self.data_dir)?.flatten() {
            let _ = std::fs::remove_file(
                node.path().join("quorum").join(node.file_name()).join("names.dets"),
            );
        }
        self.process.start();
        self.ready().await
    }

    fn url_of(&self, vhost: &str) -> String {
        format!(
            "amqp://{}:{}@127.0.0.1:{}/{}",
            self.user,
            self.password,
            self.port,
            urlencoding::encode(vhost)
        )
    }
}
