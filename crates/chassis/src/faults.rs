//! In lab mode, every replica follows web's list of the faults in force.

use std::time::Duration;

use contracts::api::Page;
use contracts::{Fault, FaultRecord, ServiceName};
use sagabus::Bus;
use tokio::sync::watch;

use crate::http::Upstream;

pub async fn follow(
    web: Upstream,
    service: ServiceName,
    bus: Bus,
    announce: watch::Sender<Vec<Fault>>,
) {
    loop {
        // While web is away, the last list stands.
        if let Ok(records) = web.get::<Page<FaultRecord>>("/api/lab/faults").await {
            let faults: Vec<_> =
                records.items.into_iter().filter_map(|record| record.fault).collect();
            bus.pause(faults.contains(&Fault::PausedConsumer { service }));
            if *announce.borrow() != faults {
                announce.send_replace(faults);
            }
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}
