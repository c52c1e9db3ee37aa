//! Each fault, and how it is inflicted and healed. All but lab mode's come from outside the services.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use contracts::api::ProblemDocument;
use contracts::{Fault, ServiceName};
use devstack::{Mode, Process, Proxy, Signal};
use reqwest::Method;
use strum::{Display, IntoEnumIterator, IntoStaticStr};
use tokio::time::{sleep, timeout};

use super::meddler;
use super::rig::Rig;

#[derive(Clone, Copy)]
pub enum Part {
    Service(ServiceName),
    Postgres,
    RabbitMq,
}

#[derive(Clone, Copy, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Wire {
    Postgres,
    RabbitMq,
    Provider,
}

#[derive(Clone, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Trouble {
    Kill(Part),
    Freeze(Part),
    Cut(Wire),
    Delay(Wire),
    BlackHole(Wire),
    LostCommit,
    RepeatAndReorder,
    MemoryAlarm,
    DeletedQueue(ServiceName),
    WipedBroker,
    Lab(Fault),
}

impl Trouble {
    pub fn all() -> Vec<Self> {
        let parts = ServiceName::iter().map(Part::Service).chain([Part::Postgres, Part::RabbitMq]);
        let mut all: Vec<_> =
            parts.flat_map(|part| [Self::Kill(part), Self::Freeze(part)]).collect();
        all.extend(
            [Wire::Postgres, Wire::RabbitMq, Wire::Provider]
                .into_iter()
                .flat_map(|wire| [Self::Cut(wire), Self::Delay(wire), Self::BlackHole(wire)]),
        );
        all.extend([
            Self::LostCommit,
            Self::RepeatAndReorder,
            Self::MemoryAlarm,
            Self::WipedBroker,
        ]);
        all.extend(ServiceName::PARTICIPANTS.map(Self::DeletedQueue));
        all.extend(
            [ServiceName::Order, ServiceName::Payment]
                .map(|service| Self::Lab(Fault::PoisonMessage { service })),
        );
        all.extend(
            [Fault::FailingProvider { percent: 50 }, Fault::SlowProvider { delay_ms: 3000 }]
                .map(Self::Lab),
        );
        all
    }

    /// Returns once the part is back, with what `/readyz` said towards the end of the fault.
    pub async fn inflict(&self, rig: &Rig, hold: Duration) -> Result<Option<String>> {
        let (broker, holding) =
            (&rig.servers.rabbitmq, async { tokio::join!(sleep(hold), readiness(rig, hold)).1 });
        let said;
        match self {
            Self::Kill(part) => {
                part.process(rig).kill().await;
                said = holding.await;
                part.process(rig).start();
                part.back(rig).await?;
            }
            Self::Freeze(part) => {
                part.process(rig).signal(Signal::SIGSTOP);
                said = holding.await;
                part.process(rig).signal(Signal::SIGCONT);
            }
            Self::Cut(wire) | Self::Delay(wire) | Self::BlackHole(wire) => {
                wire.proxy(rig).set(match self {
                    Self::Cut(_) => Mode::Refuse,
                    Self::Delay(_) => Mode::Delay(Duration::from_millis(50)),
                    _ => Mode::BlackHole,
                });
                said = holding.await;
                wire.proxy(rig).set(Mode::Open);
            }
            Self::LostCommit => {
                let losing = async {
                    while rig.to_postgres.lose_next_commit().await.is_ok() {
                        sleep(Duration::from_millis(20)).await;
                    }
                };
                said = tokio::join!(holding, timeout(hold, losing)).0;
            }
            Self::RepeatAndReorder => {
                let url = broker.url();
                let (meddled, readiness) =
                    tokio::join!(meddler::repeat_and_reorder(&url, hold), holding);
                said = meddled.map(|()| readiness)?;
            }
            Self::MemoryAlarm => {
                broker.set_memory_alarm(true).await?;
                said = holding.await;
                broker.set_memory_alarm(false).await?;
            }
            Self::DeletedQueue(service) => {
                said = broker.delete_queue("/", &service.to_string()).await.map(|()| None)?
            }
            Self::WipedBroker => said = broker.wipe().await.map(|()| None)?,
            Self::Lab(fault) => {
                rig.client.start_fault(fault).await?;
                said = holding.await;
                rig.client.stop_fault(fault).await?;
            }
        }
        Ok(said)
    }

    pub fn kind(&self) -> &'static str {
        if let Self::Lab(fault) = self { fault.kind() } else { self.into() }
    }

    pub fn lab_fault(&self) -> Option<Fault> {
        if let Self::Lab(fault) = self { Some(fault.clone()) } else { None }
    }

    pub fn target(&self) -> String {
        match self {
            Self::Kill(Part::Service(service))
            | Self::Freeze(Part::Service(service))
            | Self::DeletedQueue(service) => service.to_string(),
            Self::Kill(Part::Postgres) | Self::Freeze(Part::Postgres) | Self::LostCommit => {
                Wire::Postgres.to_string()
            }
            Self::Kill(Part::RabbitMq)
            | Self::Freeze(Part::RabbitMq)
            | Self::RepeatAndReorder
            | Self::MemoryAlarm
            | Self::WipedBroker => Wire::RabbitMq.to_string(),
            Self::Cut(wire) | Self::Delay(wire) | Self::BlackHole(wire) => wire.to_string(),
            Self::Lab(fault) => fault.target(),
        }
    }

    pub fn symptom(&self) -> &'static str {
        match self {
            Self::Kill(_) | Self::Cut(_) => {
                "connections are refused; orders wait or get a 503; readiness names the part"
            }
            Self::Freeze(_) | Self::BlackHole(_) => {
                "calls hang with no error; orders wait, and may get a 504"
            }
            Self::Delay(_) => "the time to decide rises; nothing fails",
            Self::LostCommit => {
                "transactions run again and find their own work; duplicates are dropped"
            }
            Self::RepeatAndReorder => {
                "duplicates are dropped; some undos arrive before their actions"
            }
            Self::MemoryAlarm => {
                "publishers are blocked, and outboxes grow; orders are still accepted"
            }
            Self::DeletedQueue(_) | Self::WipedBroker => {
                "messages are lost; their orders end at the deadline, and settle by repeating"
            }
            Self::Lab(fault) => fault.symptom(),
        }
    }
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.kind(), self.target())
    }
}

impl Part {
    fn process(self, rig: &Rig) -> &Process {
        match self {
            Self::Service(service) => &rig.shop.replicas(service)[0],
            Self::Postgres => &rig.servers.postgres.process,
            Self::RabbitMq => &rig.servers.rabbitmq.process,
        }
    }

    async fn back(self, rig: &Rig) -> Result<()> {
        match self {
            Self::Service(service) => rig.shop.wait_for(service, "/healthz").await,
            Self::Postgres => rig.servers.postgres.ready().await,
            Self::RabbitMq => rig.servers.rabbitmq.ready().await,
        }
    }
}

impl Wire {
    fn proxy(self, rig: &Rig) -> &Proxy {
        match self {
            Self::Postgres => &rig.to_postgres,
            Self::RabbitMq => &rig.to_rabbitmq,
            Self::Provider => &rig.to_provider,
        }
    }
}

async fn readiness(rig: &Rig, hold: Duration) -> Option<String> {
    sleep(hold * 3 / 4).await;
    let response = rig.client.guest(Method::GET, "/readyz").timeout(hold / 4).send().await.ok()?;
    Some(response.json::<ProblemDocument>().await.ok()?.detail)
}
