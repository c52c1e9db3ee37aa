use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ServiceName;

/// `stack.json`: how to reach a stack that `sagashop up` runs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StackFile {
    pub url: String,
    pub operator_token: String,
    pub jaeger_url: String,
    pub amqp_url: String,
    pub provider_url: String,
    pub provider_key: String,
    pub database_urls: BTreeMap<ServiceName, String>,
    /// One for each replica, for `/readyz` and `/metrics`.
    pub service_urls: BTreeMap<ServiceName, Vec<String>>,
    pub pids: BTreeMap<String, Vec<u32>>,
}

impl StackFile {
    pub const NAME: &str = "stack.json";
}
