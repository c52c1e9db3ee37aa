//! A trip booking in three programs: `trip trips`, `trip bookings` and `trip hotel`.

mod bookings;
mod hotel;
mod http;
mod saga;
#[cfg(test)]
mod saga_tests;

use std::env;
use std::time::Duration;

use axum::Router;
use sagabus::{Broker, Bus, Config, Failure, Topology};
use sqlx::PgPool;

#[tokio::main]
async fn main() -> Result<(), Failure> {
    tracing_subscriber::fmt::init();
    #[allow(deprecated, reason = "for its lack of post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let hotel = env::var("HOTEL").unwrap_or("127.0.0.1:3102".into());
    match env::args().nth(1).as_deref() {
        Some("trips") => {
            let seconds =
                env::var("DEADLINE_SECONDS").map_or(Ok(2 * 24 * 60 * 60), |it| it.parse())?;
            let bus = start("trips").await?;
            bus.run(saga::trip(Duration::from_secs(seconds)));
            serve(env::var("LISTEN").unwrap_or("127.0.0.1:3100".into()), http::routes(bus)).await
        }
        Some("bookings") => {
            let bus = start("bookings").await?;
            bookings::start(&bus, format!("http://{hotel}")).await?;
            let routes = Router::new().nest("/sagabus", sagabus::admin::router(bus));
            serve(env::var("LISTEN").unwrap_or("127.0.0.1:3101".into()), routes).await
        }
        Some("hotel") => serve(hotel, hotel::routes()).await,
        _ => Err("say which to run: trips, bookings or hotel".into()),
    }
}

async fn start(service: &str) -> Result<Bus, Failure> {
    let setting = |name| env::var(name).map_err(|_| format!("set {name}"));
    let pool = PgPool::connect(&setting("DATABASE_URL")?).await?;
    sagabus::migrate(&pool).await?;
    let topology = Topology::new("travel").queue("trips").queue("bookings");
    let broker = Broker::new(setting("AMQP_URL")?, topology);
    Ok(Bus::start(pool, Config::new(service).with_broker(broker)))
}

async fn serve(address: String, routes: Router) -> Result<(), Failure> {
    let listener = tokio::net::TcpListener::bind(&address).await?;
    println!("listening on http://{address}");
    Ok(axum::serve(listener, routes).await?)
}
