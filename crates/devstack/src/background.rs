//! A runtime of our own. Each test has a runtime that ends with it, while the servers are shared by all.

use std::sync::LazyLock;

use tokio::runtime::{Builder, Runtime};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let runtime =
        Builder::new_multi_thread().worker_threads(2).thread_name("devstack").enable_all().build();
    runtime.expect("the system can start two threads")
});
