//! The one write path. The dispatcher, the scheduler and callers queue jobs; workers commit them.

mod committed;
mod decide;
pub mod dispatch;
mod failure;
pub mod housekeeping;
mod job;
mod leases;
mod limits;
pub mod mounted;
pub mod requests;
mod scheduler;
mod worker;

use std::sync::Arc;

use self::mounted::Mounted;
use crate::broker::relay::Relay;
use crate::service::Service;
use crate::stage::Stage;
use crate::store::database::Database;

/// Starts a service's workers and its scheduler.
pub fn mount<S: Service>(
    db: &Arc<Database>,
    relay: &Arc<Relay>,
    work: &Stage,
    service: S,
) -> Arc<Mounted<S>> {
    let (mounted, queues) = Mounted::new(db.clone(), relay.clone(), service);
    for queue in queues {
        worker::start(&mounted, work, queue);
    }
    work.spawn(mounted.clone().schedule());
    mounted
}
