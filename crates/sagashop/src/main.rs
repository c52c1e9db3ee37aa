//! The one binary: the services, the stack that runs them, and the tools that use it.

mod commands;
mod locate;
mod output;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A shop that runs checkout as a saga, on Postgres and RabbitMQ.
///
/// Start it with `sagashop up`. Then, in another terminal, try `sagashop order` and `sagashop demo`.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let Cli { command } = Cli::parse();
    // reqwest is built without a provider, since its own choice, aws-lc, takes minutes to compile.
    #[allow(deprecated, reason = "for its lack of post-quantum key exchange")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // Each waiting customer is a socket, and the usual limit is 1,024 or less.
    let _ = rlimit::increase_nofile_limit(65_536);
    match runtime().map_err(Into::into).and_then(|runtime| runtime.block_on(command.run())) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("sagashop: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    use tokio::runtime::Builder;

    if chassis::telemetry::variable("TOKIO_WORKER_THREADS").is_some() {
        return Builder::new_multi_thread().enable_all().build();
    }
    // Nine processes share the machine. A thread for each core in each of them only adds wake-ups.
    match std::thread::available_parallelism()?.get().div_ceil(4) {
        1 => Builder::new_current_thread().enable_all().build(),
        threads => Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
    }
}
