//! Refuses new orders quickly when too many are unsettled, so that those accepted meet their deadlines.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use chassis::Chassis;
use chassis::http::{Overload, Problem};
use contracts::Style;
use contracts::api::Settlement;
use sqlx::PgPool;
use tokio::time::{sleep, timeout};

use crate::metrics::Backlog;
use crate::pricing::Placement;
use crate::store;

const RECOUNT_EVERY: Duration = Duration::from_millis(250);
/// An order with a shorter deadline than this joins only a queue that is shorter in proportion.
const FULL_QUEUE_SECONDS: i64 = 10;

pub struct Admission {
    pool: PgPool,
    limit: i64,
    /// By style, so that a stopped orchestrator does not shut out choreography.
    unsettled: BTreeMap<Style, AtomicI64>,
    overload: Overload,
    metrics: Backlog,
}

impl Admission {
    pub fn start(chassis: &Chassis) -> Arc<Self> {
        let unsettled = Style::SAGAS.map(|saga| (saga, AtomicI64::new(0))).into();
        let admission = Arc::new(Self {
            pool: chassis.bus.pool().clone(),
            limit: chassis.settings.max_unsettled,
            unsettled,
            overload: Overload::default(),
            metrics: Backlog::new(),
        });
        tokio::spawn(admission.clone().recount());
        admission
    }

    /// A repeat of an accepted order adds no work, and is let through.
    pub async fn admit(&self, placement: &Placement) -> Result<(), Problem> {
        let limit =
            self.limit * placement.deadline.get().min(FULL_QUEUE_SECONDS) / FULL_QUEUE_SECONDS;
        let joined = self.unsettled[&placement.saga]
            .fetch_update(Relaxed, Relaxed, |count| (count < limit.max(1)).then_some(count + 1));
        let Err(count) = joined else { return Ok(()) };
        match placement.came_with_a_key() && store::has_key(&self.pool, &placement.key).await? {
            true => Ok(()),
            false => Err(self.overload.refuse(format_args!("{count} orders"))),
        }
    }

    /// The database has the count for all replicas; between looks, each adds what it admits.
    async fn recount(self: Arc<Self>) {
        loop {
            if let Ok(Ok(groups)) =
                timeout(Duration::from_secs(2), store::unsettled(&self.pool)).await
            {
                for (saga, count) in &self.unsettled {
                    let group = groups.iter().find(|group| {
                        group.saga == *saga && group.settlement == Settlement::Pending
                    });
                    count.store(group.map_or(0, |group| group.count), Relaxed);
                }
                self.metrics.record(&groups);
            }
            sleep(RECOUNT_EVERY).await;
        }
    }
}
