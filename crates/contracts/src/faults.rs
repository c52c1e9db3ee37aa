//! Faults that a stack in lab mode can be told to suffer.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;
use utoipa::ToSchema;

use crate::{ServiceName, Sku};

/// A fault that lasts until someone stops it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema, IntoStaticStr)]
#[serde(tag = "kind", rename_all = "kebab-case", deny_unknown_fields)]
#[strum(serialize_all = "kebab-case")]
pub enum Fault {
    /// The provider answers this much later.
    SlowProvider {
        #[schema(maximum = 65535)]
        delay_ms: u16,
    },
    /// The provider answers this share of requests with a 500, half of them after doing the work.
    FailingProvider {
        #[schema(maximum = 100)]
        percent: u8,
    },
    /// The service takes no messages from its queue.
    PausedConsumer { service: ServiceName },
    /// A transaction holds the lock on this product's stock row.
    RowLock { sku: Sku },
    /// Every second, a message that nobody can read is put in the service's queue.
    PoisonMessage { service: ServiceName },
}

impl Fault {
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    pub fn target(&self) -> String {
        match self {
            Self::SlowProvider { .. } | Self::FailingProvider { .. } => {
                ServiceName::Provider.to_string()
            }
            Self::PausedConsumer { service } | Self::PoisonMessage { service } => {
                service.to_string()
            }
            Self::RowLock { sku } => sku.to_string(),
        }
    }

    pub fn symptom(&self) -> &'static str {
        match self {
            Self::SlowProvider { .. } => {
                "provider latency and the time to decide rise; nothing fails"
            }
            Self::FailingProvider { .. } => {
                "provider calls fail and are postponed; the time to decide rises"
            }
            Self::PausedConsumer { .. } => {
                "the service's queue grows and has no consumer; orders wait"
            }
            Self::RowLock { .. } => "inventory's transactions time out on a lock; orders wait",
            Self::PoisonMessage { .. } => {
                "failed messages pile up in the service; orders are unharmed"
            }
        }
    }
}

/// One line of the fault log.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct FaultRecord {
    pub kind: String,
    pub target: String,
    /// What an operator should expect to see.
    pub symptom: String,
    pub start: DateTime<Utc>,
    /// Null while it lasts.
    pub end: Option<DateTime<Utc>>,
    /// Null for a fault that comes from outside the services, such as a signal.
    pub fault: Option<Fault>,
}
