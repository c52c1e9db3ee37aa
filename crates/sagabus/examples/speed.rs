//! Times `publish`, a `Handler` and a declared saga, with small and large messages.
//!
//! It needs `DATABASE_URL` and `AMQP_URL`, and leaves its rows and a queue named `speed` behind.

use std::env;
use std::time::Instant;

use futures::future::try_join_all;
use sagabus::{Action, Broker, Bus, Command, Config, Context, Failure, Handler, Saga, Topology};
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgPool};
use tokio::sync::mpsc;
use uuid::Uuid;

const CLIENTS: usize = 8;
const FIRST: Command<String> = Command::new("First").compensate("UndoFirst");
const SECOND: Command<String> = Command::new("Second").compensate("UndoSecond");

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", content = "data")]
enum Done {
    Done(String),
}

#[derive(Serialize)]
#[serde(tag = "type", content = "data")]
enum Begin {
    Begin(String),
}

struct Counter(mpsc::UnboundedSender<()>);

impl Handler for Counter {
    type Message = Done;

    async fn handle(&self, _: &mut PgConnection, _: Done, _: &Context) -> Result<(), Failure> {
        Ok(self.0.send(())?)
    }
}

struct Idle<const IS_FIRST: bool>;

impl<const IS_FIRST: bool> Action for Idle<IS_FIRST> {
    type Request = String;
    type Response = ();

    const COMMAND: Command<String> = if IS_FIRST { FIRST } else { SECOND };

    async fn act(&self, _: &mut PgConnection, _: String, _: &Context) -> Result<(), Failure> {
        Ok(())
    }
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let pool = PgPool::connect(&env::var("DATABASE_URL")?).await?;
    sagabus::migrate(&pool).await?;
    let broker = Broker::new(env::var("AMQP_URL")?, Topology::new("speed").queue("speed"));
    let bus = Bus::start(pool, Config::new("speed").with_broker(broker));
    let (counter, mut done) = mpsc::unbounded_channel();
    let saga = Saga::new("two steps", "Begin")
        .step(FIRST.step(String::clone))
        .step(SECOND.step(String::clone));
    bus.run(saga.on_end(|_, _| Some(Done::Done(String::new()))));
    bus.participate(Idle::<true>);
    bus.participate(Idle::<false>);
    bus.consume(Counter(counter));
    bus.health().ready().await;

    for (bytes, count) in [(100, 2000), (100_000, 200)] {
        let text = String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(bytes));
        time(
            &format!("a handler, {bytes} bytes"),
            &bus,
            &Done::Done(text.clone()),
            count,
            &mut done,
        )
        .await?;
        time(
            &format!("a saga of two steps, {bytes} bytes"),
            &bus,
            &Begin::Begin(text),
            count / 2,
            &mut done,
        )
        .await?;
    }
    bus.shutdown().await;
    Ok(())
}

/// From the start of the caller's transaction until the handler has the last message.
async fn time(
    name: &str,
    bus: &Bus,
    message: &impl Serialize,
    count: usize,
    done: &mut mpsc::UnboundedReceiver<()>,
) -> Result<(), Failure> {
    let publish = async |count| {
        for _ in 0..count {
            let mut tx = bus.pool().begin().await?;
            bus.publish(&mut tx, message, &Context::new(Uuid::now_v7())).await?;
            tx.commit().await?;
        }
        Ok::<_, Failure>(())
    };
    let mut alone = Vec::new();
    for _ in 0..51 {
        let started = Instant::now();
        publish(1).await?;
        done.recv().await;
        alone.push(started.elapsed());
    }
    alone.sort();

    let (started, count) = (Instant::now(), count / CLIENTS * CLIENTS);
    let rate = || count as f64 / started.elapsed().as_secs_f64();
    try_join_all((0..CLIENTS).map(|_| publish(count / CLIENTS))).await?;
    let published = rate();
    for _ in 0..count {
        done.recv().await;
    }
    println!(
        "{name:<44} alone p50 {:.1?}; by {CLIENTS} callers, {published:.0} published/s, {:.0} finished/s",
        alone[25],
        rate()
    );
    Ok(())
}
