use std::time::Duration;

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Tasks that stop together.
#[derive(Default)]
pub(crate) struct Stage {
    pub stop: CancellationToken,
    give_up: CancellationToken,
    tasks: TaskTracker,
}

impl Stage {
    /// Runs a task that may be cut short at any point.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.stop.clone().run_until_cancelled_owned(task));
    }

    /// Runs a task that watches `stop`, and then finishes what it holds.
    pub fn spawn_graceful(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.give_up.clone().run_until_cancelled_owned(task));
    }

    pub async fn finish(&self, grace: Duration) {
        self.stop.cancel();
        self.tasks.close();
        if timeout(grace, self.tasks.wait()).await.is_err() {
            // What is unfinished is still in a table or a queue.
            self.give_up.cancel();
        }
    }
}
