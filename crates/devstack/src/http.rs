//! The HTTP client for the servers' own APIs.

use std::sync::LazyLock;
use std::time::Duration;

use reqwest::Client;

pub static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    Client::builder()
        .no_proxy()
        .tls_certs_only([])
        // A pooled connection would die with the runtime of the test that opened it.
        .pool_max_idle_per_host(0)
        .timeout(Duration::from_secs(30))
        .build()
        .expect("a client without certificates has nothing to load")
});
