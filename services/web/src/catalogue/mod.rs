//! The catalogue: a read model in web's own database, fed only by events.
//!
//! Names and prices come from order, and availability from inventory. It answers while both are down.

mod projection;
mod repair;
mod search;

use std::sync::Arc;

pub use self::repair::rebuild;
pub use self::search::search;
use crate::Site;

pub fn start(site: &Arc<Site>) {
    site.chassis.bus.consume(projection::Projection);
    for mirror in repair::mirrors(site) {
        tokio::spawn(mirror.keep_whole());
    }
}
