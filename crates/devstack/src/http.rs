//! The HTTP client for the servers' own APIs.

use std::sync::LazyLock;
use std::time::Duration;

use reqwest::Client;

pub static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    install_tls_provider();
    Client::builder()
        .no_proxy()
        .tls_certs_only([])
        // A pooled connection would die with the runtime of the test that opened it.
        .pool_max_idle_per_host(0)
        .timeout(Duration::from_secs(30))
        .build()
        .expect("a client without certificates has nothing to load")
});

/// reqwest builds no client until the process has a provider, and a test has no `main` to install one.
pub fn install_tls_provider() {
    #[allow(deprecated, reason = "for its lack of post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
