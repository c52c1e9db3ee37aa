//! Rebuilds the catalogue from its owners: when asked, when it is empty, and after lost events.

use std::time::Duration;

use axum::http::Method;
use chassis::Chassis;
use chassis::http::{Problem, Upstream};
use contracts::api::{Affected, ServiceStatus};
use tokio::time::sleep;

use crate::Site;

const CHECK_EVERY: Duration = Duration::from_secs(5);
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// An owner answers once it has announced its last row.
const ANNOUNCING: Duration = Duration::from_secs(600);

/// One of the catalogue's tables, and the service whose rows it copies.
pub struct Mirror {
    chassis: Chassis,
    owner: Upstream,
    sum_of_revisions: &'static str,
}

/// Revisions only grow, so equal sums mean equal rows.
#[derive(Clone, Copy)]
struct Sums {
    ours: i64,
    owners: i64,
}

pub fn mirrors(site: &Site) -> [Mirror; 2] {
    [
        (&site.order, "SELECT coalesce(sum(revision), 0)::bigint FROM product"),
        (&site.inventory, "SELECT coalesce(sum(revision), 0)::bigint FROM availability"),
    ]
    .map(|(owner, sum_of_revisions)| Mirror {
        chassis: site.chassis.clone(),
        owner: owner.clone(),
        sum_of_revisions,
    })
}

/// Has both owners announce everything again. Searches go on meanwhile.
pub async fn rebuild(site: &Site) -> Result<Affected, Problem> {
    let [products, stock] = mirrors(site);
    let (products, stock) = tokio::try_join!(products.refill(), stock.refill())?;
    Ok(Affected { count: products.count + stock.count })
}

impl Mirror {
    pub async fn keep_whole(self) {
        let mut last = None;
        loop {
            self.chassis.bus.health().ready().await;
            let checked = self.check(last).await;
            sleep(if checked.is_ok() { CHECK_EVERY } else { RETRY_AFTER }).await;
            last = checked.unwrap_or_default();
        }
    }

    /// An event is lost, not late, if we were behind at the last check and have heard nothing since.
    async fn check(&self, last: Option<Sums>) -> Result<Option<Sums>, Problem> {
        let pool = self.chassis.bus.pool();
        let ours = sqlx::query_scalar(self.sum_of_revisions).fetch_one(pool).await?;
        let is_stuck = last.is_some_and(|last| last.ours < last.owners && last.ours == ours);
        if (ours == 0 || is_stuck) && self.nothing_is_on_its_way().await? {
            let Affected { count } = self.refill().await?;
            tracing::info!(owner = %self.owner.service, count, "rebuilding the catalogue");
            return Ok(None);
        }
        Ok(Some(Sums { ours, owners: self.owner.get("/internal/revisions").await? }))
    }

    /// Announcing behind a relay that is held up would only fill the owner's outbox.
    async fn nothing_is_on_its_way(&self) -> Result<bool, Problem> {
        let ServiceStatus { backlog, .. } = self.owner.get("/internal/status").await?;
        let is_sending =
            backlog.is_some_and(|owners| owners.outbox_age_seconds < CHECK_EVERY.as_secs_f64());
        Ok(is_sending && self.chassis.bus.backlog().await?.queue_depth == 0)
    }

    async fn refill(&self) -> Result<Affected, Problem> {
        let answer =
            self.owner.send(Method::POST, "/internal/announce", |post| post.timeout(ANNOUNCING));
        answer.await?.json().await.map_err(|_| self.owner.broke_off(&Method::POST))
    }
}
