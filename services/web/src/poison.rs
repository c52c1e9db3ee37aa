//! Lab mode's poison messages, sent straight to a queue as a faulty publisher would.

use std::time::Duration;

use chassis::Chassis;
use contracts::{Fault, ServiceName};
use lapin::{BasicProperties, Connection, ConnectionProperties};
use tokio::time::{sleep, timeout};

const EVERY: Duration = Duration::from_secs(1);
const POISON: &[u8] = b"{\"type\": \"Poison\", \"cut off in the mid";

pub async fn send_while_asked(mut chassis: Chassis) {
    let target = |fault: &Fault| {
        if let Fault::PoisonMessage { service } = fault { Some(*service) } else { None }
    };
    while let Ok(faults) = chassis
        .faults
        .wait_for(|faults| faults.iter().any(|fault| target(fault).is_some()))
        .await
        .map(|faults| faults.clone())
    {
        // While the broker is away there is nobody to poison.
        let _ = timeout(
            EVERY,
            send(&chassis.settings.amqp_url[0], faults.iter().filter_map(target).collect()),
        )
        .await;
        sleep(EVERY).await;
    }
}

async fn send(url: &str, queues: Vec<ServiceName>) -> lapin::Result<()> {
    let connection = Connection::connect(url, ConnectionProperties::default()).await?;
    let channel = connection.create_channel().await?;
    for queue in queues {
        channel
            .basic_publish(
                "".into(),
                queue.to_string().into(),
                Default::default(),
                POISON,
                BasicProperties::default(),
            )
            .await?;
    }
    channel.close(200, "done".into()).await?;
    connection.close(200, "done".into()).await
}
